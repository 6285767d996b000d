"""Whole-process times of the commands that people type."""

import os
import statistics
import subprocess
import sys
import time

import numpy as np

from benchmarks.rows import Row
from benchmarks.workload import LITECANARY, controller_process, outcomes, scratch_redis, start
from litecanary.store import connect
from litecanary.store.commit import Commit
from tests.rig import FakeWorker


def run(url, *command):
    """Seconds and peak megabytes."""
    began = time.perf_counter()
    process = subprocess.Popen(command, env={"LITECANARY_REDIS_URL": url}, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def rows():
    with scratch_redis() as (url, folder), controller_process(url, folder):
        store, worker, rounds = connect(url), FakeWorker(url), []
        for _ in range(15):
            worker.report(revisions={"support": 2**62})  # this stand-in has always switched already
            start(store, "support")
            worker.emit(
                outcomes=outcomes(
                    np.random.default_rng(), worker.routes()["support"], 2000, time.time() - 1, 2000
                )
            )
            commands = (
                (sys.executable, "-c", "import redis"),
                (LITECANARY, "status"),
                (LITECANARY, "rollback", "support"),
            )
            rounds.append([run(url, *command)[0] for command in commands])
        bare, *ours = map(statistics.median, zip(*rounds, strict=True))
        for name, taken in zip(("status", "rollback"), ours, strict=True):
            measured = f"{taken * 1000:.0f} ms ({taken / bare:.1f})"
            yield Row(
                f"`litecanary {name}`",
                measured,
                f"`import redis` {bare * 1000:.0f} ms",
                "≤ 3",
                taken <= 3 * bare,
            )

        steps, sizes = list(store.history("support")), []
        for more in (1_000 - len(steps), 9_000):
            commit = Commit()
            for number in range(more):
                commit.record(steps[number % len(steps)])
            commit.apply(store.redis)
            sizes.append(run(url, LITECANARY, "history", "support"))
        yield Row.tenfold("`history` of 10,000 entries", *sizes)


if __name__ == "__main__":
    for row in rows():
        print(row, flush=True)
