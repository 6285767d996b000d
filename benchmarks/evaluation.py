"""How `eval` grows with its set, against a stand-in gateway that answers at once."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.rows import Row
from benchmarks.usage import usage
from benchmarks.workload import LITECANARY
from tests.support.fake_gateway import stand_in

# The same calls, with no grading and no file.
BARE_LOOP = """
import asyncio, sys, httpx
async def work(numbers):
    headers = {"x-litecanary-version": "v"}
    async with httpx.AsyncClient(base_url=sys.argv[1], headers=headers, verify=False) as client:
        for n in numbers:
            request = {"model": "support", "messages": [{"role": "user", "content": f"What is {n} + 1?"}]}
            (await client.post("/v1/chat/completions", json=request)).json()
async def main(numbers):
    await asyncio.gather(*(work(numbers) for _ in range(8)))
asyncio.run(main(iter(range(int(sys.argv[2])))))
"""


def evaluate(folder, url, size):
    examples = (f"q{n},What is {n} + 1?,{n + 1},contains\n" for n in range(size))
    (folder / "set.csv").write_text("id,input,expected,grader\n" + "".join(examples))
    command = (LITECANARY, "eval", folder / "set.csv", "support", "v", "--url", url)
    return usage(*command, "--out", folder / str(size), env={"LITECANARY_ADMIN_KEY": "unused"})


def rows():
    with TemporaryDirectory() as folder, stand_in() as gateway:
        usual, large = (evaluate(Path(folder), gateway.url, size) for size in (1_000, 10_000))
        bare, _ = usage(sys.executable, "-c", BARE_LOOP, gateway.url, 10_000)
    row = Row.tenfold("`eval` of 10,000 examples", usual, large)
    yield row._replace(compared_with=f"{row.compared_with}; a bare httpx loop: {bare:.3g} s")
