"""`compare` against a bare client, both on the real proxy with the plugin."""

import shutil
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.comparison import USUAL, compare_command, write_requests
from benchmarks.rows import Row
from benchmarks.usage import usage
from tests.support.gateway_stack import ADMIN_KEY, gateway_stack

ROUNDS = 3  # in turns: the proxy's own speed varies by several percent from one run to the next
# The same requests to the same two versions, eight at a time. It checks nothing and keeps nothing.
BARE_CLIENT = """
import asyncio, itertools, json, sys, httpx
url, key, file, count = sys.argv[1:]
async def work(calls):
    async with httpx.AsyncClient(base_url=url, verify=False, timeout=60) as client:
        for line, version in calls:
            headers = {"authorization": f"Bearer {key}", "x-litecanary-version": version}
            body = json.loads(line) | {"model": "support"}
            (await client.post("/v1/chat/completions", json=body, headers=headers)).raise_for_status().json()
async def main(calls):
    await asyncio.gather(*(work(calls) for _ in range(8)))
pairs = itertools.cycle(itertools.product(open(file), ("support", "support-v2")))
asyncio.run(main(itertools.islice(pairs, int(count))))
"""


def rate(stack, *command, **options):
    """Calls a second and their number, as the provider counts them."""
    before = stack.provider.calls().total()
    seconds, _ = usage(*command, **options)
    stack.provider_requests()  # or it would keep them all
    calls = stack.provider.calls().total() - before
    return calls / seconds, calls


def rows():
    with TemporaryDirectory() as name, gateway_stack(folder := Path(name)) as stack:
        stack.provider.script({"support-v2": {"wrong_rate": 0.01}})
        requests = write_requests(folder, USUAL)
        bare_client = (sys.executable, "-c", BARE_CLIENT, stack.url, ADMIN_KEY, requests)
        rate(stack, *bare_client, 100)  # the proxy's first calls are slow
        env = {"LITECANARY_ADMIN_KEY": ADMIN_KEY, "LITECANARY_REDIS_URL": stack.redis_url}
        rounds = []
        for _ in range(ROUNDS):
            ours, calls = rate(stack, *compare_command(requests, stack.url), env=env, codes=(1, 3))
            rounds.append((ours, rate(stack, *bare_client, calls)[0]))
            shutil.rmtree(folder / "out")  # or the next would resume it
    ours, bare = map(median, zip(*rounds, strict=True))
    measured = f"{ours:.1f} a second ({ours / bare:.2f})"
    yield Row("`compare`'s calls", measured, f"a bare client {bare:.1f}", "≥ 0.9", ours >= 0.9 * bare)
