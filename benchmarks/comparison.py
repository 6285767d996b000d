"""How `compare`, its report and `review` grow, against a stand-in gateway that answers at once."""

import json
import re
from random import Random

from benchmarks.past_requests import past_request, prose
from benchmarks.rows import Row
from benchmarks.usage import usage, usage_so_far
from benchmarks.workload import LITECANARY, scratch_redis
from litecanary.client import RedisClient
from litecanary.services import publishing
from litecanary.store import connect
from litecanary_cli.local.processes import running
from tests.support.controller_harness import FakeWorker
from tests.support.controller_process import http
from tests.support.fake_gateway import stand_in

USUAL = 500  # requests, which is about what the default policy needs
CHOICES = 20
# Every request is replayed, and only once: with `latency` enforced, an open verdict would time them again.
NEVER_SETTLED = json.dumps({"checks": {"errors": {"margin": 1e-5}, "latency": "watch"}})


def write_requests(folder, size):
    path = folder / "requests.jsonl"
    path.write_text("".join(json.dumps(past_request(number)) + "\n" for number in range(size)))
    return path


def compare_command(requests, url):
    options = ("--url", url, "--out", requests.with_name("out"), "--policy", NEVER_SETTLED)
    return LITECANARY, "compare", "support", "support-v2", "--requests", requests, *options


def answer(question):
    return prose(Random(question), 150)


def other_answer(question):
    """One in five ends differently."""
    return answer(question) + (prose(Random(0), 20) if Random(question).random() < 0.2 else "")


def review(folder):
    log = folder / "review.log"

    def address():
        return log.exists() and re.search(r"http://\S+", log.read_text())

    with running("review", [LITECANARY, "review", str(folder / "out")], ready=address, log=log) as process:
        url = address()[0]
        for _ in range(CHOICES):
            pair = re.search(r'name="pair" value="(\w+)"', http.get(url).text)[1]
            assert http.post(url, data={"pair": pair, "choice": "tie"}).is_redirect
        return usage_so_far(process)


def measure(size):
    with scratch_redis() as (url, folder), stand_in() as gateway:
        command, worker = compare_command(write_requests(folder, size), gateway.url), FakeWorker(url)
        gateway.answers = {"support": answer, "support-v2": other_answer}
        for name in gateway.answers:
            gateway.hashes[name] = RedisClient(connect(url)).call(publishing.subject, "support", name).hash

        def compare():
            worker.report()
            env = {"LITECANARY_ADMIN_KEY": "unused", "LITECANARY_REDIS_URL": url}
            return usage(*command, env=env, codes=(3,), cpu=True)

        costs = {
            f"`compare` of {size:,} requests": compare(),
            f"`compare`'s report on {size:,} pairs": compare(),
            f"`review` of {size:,} pairs, with {CHOICES} choices": review(folder),
        }
        assert gateway.calls["support-v2"] == size
        return costs


def rows():
    return Row.all_tenfold(measure, USUAL)
