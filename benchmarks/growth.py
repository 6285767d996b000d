"""How `capture`, `feedback`, `report`, `migrate` and the API grow, in CPU time and memory."""

import time

import msgspec

from benchmarks.past_requests import past_request
from benchmarks.rows import Row
from benchmarks.usage import usage, usage_so_far
from benchmarks.workload import LITECANARY, controller_process, scratch_redis
from litecanary.client import Client
from litecanary.models.access import Role
from litecanary.models.actor import Actor
from litecanary.models.capture import Capture, CapturedRequest
from litecanary.models.request_id import RequestClaims, mint
from litecanary.services import status
from litecanary.services.tokens import create_token
from litecanary.store import connect
from litecanary.store.served_ids import KnownId, ServedId, ServedIds
from tests.support.controller_harness import ControllerHarness, FakeWorker, entry
from tests.support.controller_process import service

LISTS = 50


def run(url, *arguments):
    return usage(LITECANARY, *arguments, env={"LITECANARY_REDIS_URL": url}, cpu=True)


def capture(size):
    with scratch_redis() as (url, _):
        gateway, settings = FakeWorker(url).store, Capture(max_requests=size)
        for number in range(size):
            body, path = past_request(number), "/v1/chat/completions"
            request = CapturedRequest(custom_id=str(number), url=path, body=body, at=time.time())
            gateway.capture("support", settings, msgspec.json.encode(request))
        return {f"`capture` of {size:,} requests": run(url, "capture", "support")}


def feedback(size):
    with scratch_redis() as (url, folder):
        rig = ControllerHarness(url)
        rig.start()
        secret, route = rig.worker.store.secret(), rig.route()
        facts = {"alias": "support", "rollout": route.rollout, "weight": route.weight, "started": time.time()}
        ids = [f"chatcmpl-{number:029}" for number in range(size)]
        for first in range(0, size, 500):
            served = (
                ServedId(
                    KnownId("support", name),
                    "team a",
                    mint(RequestClaims(version="support", candidate=False, **facts), secret),
                )
                for name in ids[first : first + 500]
            )
            ServedIds(rig.store.redis, secret).add(served, in_rollout=True)
        lines = (
            f"{name},{number % 5 / 4},2031-05-04 12:00:{number % 60:02}\n" for number, name in enumerate(ids)
        )
        (folder / "scores.csv").write_text("response_id,score,timestamp\n" + "".join(lines))
        return {f"`feedback` of {size:,} scores": run(url, "feedback", "support", folder / "scores.csv")}


def report(size):
    with scratch_redis() as (url, _):
        rig = ControllerHarness(url)
        rig.start(min_stage_time="1h")
        rig.serve(2_000)
        for number in range(size):
            rig.queue("resume" if number % 2 else "pause")
        while len(rig.events()) < size:
            rig.step()
        return {f"`report` of {size:,} steps, as HTML": run(url, "report", "support", "--format", "html")}


def aliases(size):
    """Over HTTP, with a team's token. The API is a standby's, whose CPU goes to nothing else."""
    with (
        scratch_redis() as (url, folder),
        controller_process(url, folder) as leader,
        service(folder, LITECANARY_REDIS_URL=url) as standby,
    ):
        names, worker = [f"alias-{number}" for number in range(size)], FakeWorker(url)
        worker.models |= {name: entry("old") for name in names}
        token = create_token(connect(url), Actor("admin", True), "ci", Role.RELEASE_MANAGER, names).secret
        env = {"LITECANARY_URL": standby.url, "LITECANARY_TOKEN": token}

        def controllers_cpu():
            return usage_so_far(leader)[0] + usage_so_far(standby)[0]

        with worker.reporting(1):
            before = controllers_cpu()
            seconds, _ = usage(LITECANARY, "migrate", "old", "support-v2", env=env, cpu=True)
            migrating = seconds + controllers_cpu() - before, usage_so_far(leader)[1]
            before, _ = usage_so_far(standby)
            for _ in range(LISTS):
                assert (
                    sum(bool(one.state.live) for one in Client(standby.url, token).call(status.overview))
                    == size
                )
            after, megabytes = usage_so_far(standby)
    return {
        f"`migrate` of {size} aliases": migrating,
        f"The API's `status` of {size} aliases": ((after - before) / LISTS, megabytes),
    }


def rows():
    for measure, usual in ((capture, 2_000), (feedback, 10_000), (report, 100), (aliases, 50)):
        yield from Row.all_tenfold(measure, usual)
