"""How `capture`, `feedback`, `report`, `migrate` and the API grow, in CPU time and memory."""

import threading
import time
from contextlib import contextmanager

import msgspec

from benchmarks.past_requests import past_request
from benchmarks.rows import Row
from benchmarks.usage import usage, usage_so_far
from benchmarks.workload import LITECANARY, scratch_redis
from litecanary.client import Client
from litecanary.models.access import Role
from litecanary.models.actor import Actor
from litecanary.models.capture import Capture, CapturedRequest
from litecanary.models.request_id import RequestClaims, mint
from litecanary.services import migrations, status
from litecanary.services.tokens import create_token
from litecanary.store import connect
from litecanary.store.served_ids import KnownId, ServedId, ServedIds
from tests.support.controller_harness import ControllerHarness, FakeWorker, entry
from tests.support.controller_process import await_role, service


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


@contextmanager
def reporting(worker):
    done = threading.Event()

    def keep_reporting():
        while not done.wait(1):
            worker.report()

    worker.report()
    (thread := threading.Thread(target=keep_reporting)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def aliases(size):
    """Over HTTP, so that the controller does the work."""
    with scratch_redis() as (url, folder), service(folder, LITECANARY_REDIS_URL=url) as controller:
        await_role(controller, "leading")
        token = create_token(connect(url), Actor("admin", True), "ci", Role.RELEASE_MANAGER)
        client, worker = Client(controller.url, token.secret), FakeWorker(url)
        names = [f"alias-{number}" for number in range(size)]
        worker.models |= {name: entry("old") for name in names}

        def migrate():
            started = client.call(migrations.migrate, migrations.MigrationRequest("old", "support-v2"))
            assert [row.condition for row in started] == ["started"] * size

        def read():
            for _ in range(10):
                assert len(client.call(status.overview)) == size
            for name in names:
                client.status(name)

        def cost(work):
            before, _ = usage_so_far(controller)
            work()
            after, megabytes = usage_so_far(controller)
            return after - before, megabytes

        with reporting(worker):
            return {
                f"`migrate` of {size} aliases": cost(migrate),
                f"The API's `status` of {size} aliases, together and one by one": cost(read),
            }


def rows():
    for measure, usual in ((capture, 2_000), (feedback, 10_000), (report, 100), (aliases, 50)):
        yield from Row.all_tenfold(measure, usual)
