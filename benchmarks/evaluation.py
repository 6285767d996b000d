"""How `eval` and admission grow with their input: python -m benchmarks.evaluation

The gateway is a stand-in that answers at once, so the CPU time is that of `eval` alone.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from litecanary.admission import admit
from litecanary.aliases import AliasSettings
from litecanary.records import Record, Subject, seal
from litecanary.store import Store, connect, releases
from litecanary.verdicts import CheckResult, Verdict
from litecanary.versions import Arm, Version
from tests.evaluation.standin import stand_in
from tests.servers import redis_server

SIZES = (1_000, 10_000)
LITECANARY = str(Path(sys.executable).with_name("litecanary"))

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


def usage(*command: object) -> tuple[float, float]:
    """The process's CPU seconds, and its peak megabytes."""
    environment = {**os.environ, "LITECANARY_ADMIN_KEY": "unused"}
    process = subprocess.Popen(list(map(str, command)), env=environment, stdout=subprocess.DEVNULL)
    _, status, used = os.wait4(process.pid, 0)
    assert status == 0, command
    return used.ru_utime + used.ru_stime, used.ru_maxrss / 1024


def time_eval(folder: Path) -> None:
    print("examples   eval CPU   peak memory   against a bare httpx loop   resuming a finished run")
    with stand_in() as gateway:
        for size in SIZES:
            dataset = folder / f"{size}.csv"
            rows = (f"q{n},What is {n} + 1?,{n + 1},contains\n" for n in range(size))
            dataset.write_text("id,input,expected,grader\n" + "".join(rows))
            command = (
                LITECANARY,
                "eval",
                dataset,
                "support",
                "v",
                "--url",
                gateway.url,
                "--out",
                folder / str(size),
            )
            (seconds, megabytes), (resumed, _) = usage(*command), usage(*command)
            bare, _ = usage(sys.executable, "-c", BARE_LOOP, gateway.url, size)
            own = f"{size:8,} {seconds:8.2f} s {megabytes:10.0f} MB"
            print(f"{own} {seconds / bare:21.2f} times {resumed:23.2f} s")


def publish(store: Store, baseline: Arm, number: int) -> Arm:
    candidate = Arm(Version.plain(f"v{number}"), str(number))
    record = Record(
        alias="support",
        baseline=Subject(baseline.name, baseline.hash),
        candidate=Subject(candidate.name, candidate.hash),
        dataset=None,
        judge=None,
        policy={},
        author="ci",
        created_at=0,
        checks=[CheckResult(name=f"slice {n}", verdict=Verdict.PASS) for n in range(10)],
        verdict=Verdict.PASS,
    )
    releases.publish(store, seal(record), 0)
    return candidate


def fastest(work: Callable[[], object]) -> float:
    def once() -> float:
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    return min(once() for _ in range(20))


def time_admission(store: Store) -> None:
    baseline = Arm(Version.plain("support"), "support")
    candidate = publish(store, baseline, 0)

    def admit_once() -> None:
        admission = admit(
            alias="support",
            settings=AliasSettings(),
            baseline=baseline,
            candidate=candidate,
            dossiers=releases.dossiers(store, "support", candidate.hash),
            emergency=False,
            now=0,
        )
        assert admission.basis == "passed"

    print("\nrecords of the alias   admission")
    for published, size in zip((1, *SIZES), SIZES, strict=False):
        for number in range(published, size):
            publish(store, baseline, number)
        print(f"{size:20,} {fastest(admit_once) * 1000:8.1f} ms")


def main() -> None:
    with TemporaryDirectory() as folder:
        time_eval(Path(folder))
        with redis_server(Path(folder)) as server:
            time_admission(connect(server.url))


if __name__ == "__main__":
    main()
