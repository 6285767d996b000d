"""How `compare` keeps up with a bare client, and how it grows, against a stand-in gateway."""

import json
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.evaluation import BARE_LOOP
from benchmarks.rows import Row
from benchmarks.usage import usage
from benchmarks.workload import LITECANARY
from litecanary.client import RedisClient
from litecanary.services import publishing
from litecanary.store import connect
from tests.support.controller_harness import FakeWorker
from tests.support.fake_gateway import add, stand_in
from tests.support.servers import redis_server

NEVER_SETTLED = json.dumps({"checks": {"errors": {"margin": 1e-5}}})
DELAY = 0.05  # seconds: about what LiteLLM adds under this load, with a model that answers at once


def compare(folder, gateway, redis_url, size):
    """Seconds, megabytes and calls."""
    lines = ({"messages": [{"role": "user", "content": f"What is {n} + 1?"}]} for n in range(size))
    (folder / "requests.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    FakeWorker(redis_url).report()
    for name in ("support", "support-v2"):
        gateway.hashes[name] = RedisClient(connect(redis_url)).call(publishing.subject, "support", name).hash
    gateway.calls.clear()
    command = (LITECANARY, "compare", "support", "support-v2", "--requests", folder / "requests.jsonl")
    options = ("--url", gateway.url, "--out", folder / str(time.time()), "--policy", NEVER_SETTLED)
    env = {"LITECANARY_ADMIN_KEY": "unused", "LITECANARY_REDIS_URL": redis_url}
    return *usage(*command, *options, env=env, codes=(3,)), gateway.calls.total()


def rows():
    with TemporaryDirectory() as name, stand_in() as gateway, redis_server(folder := Path(name)) as redis:
        usual, large = (compare(folder, gateway, redis.url, size) for size in (500, 5_000))
        yield Row.tenfold("`compare` of 5,000 requests", usual[:2], large[:2])

        def slowly(question):
            time.sleep(DELAY)
            return add(question)

        gateway.answers = dict.fromkeys(("support", "support-v2", "v"), slowly)
        seconds, _, calls = compare(folder, gateway, redis.url, 2_000)
        bare, _ = usage(sys.executable, "-c", BARE_LOOP, gateway.url, calls)
        measured = f"{calls / seconds:.0f} a second ({bare / seconds:.2f})"
        against = f"a bare httpx loop: {calls / bare:.0f}"
        yield Row("`compare`'s calls, of 50 ms each", measured, against, "≥ 0.9", bare / seconds >= 0.9)
