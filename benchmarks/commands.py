"""Whole-process times of the commands that people type."""

import statistics
import sys
import time

import numpy as np

from benchmarks.rows import Row
from benchmarks.usage import usage
from benchmarks.workload import LITECANARY, controller_process, outcomes, scratch_redis, start
from litecanary.store import connect
from litecanary.store.commit import Commit
from tests.support.controller_harness import FakeWorker


def run(url, *command):
    return usage(*command, env={"LITECANARY_REDIS_URL": url})


def plan():
    policy = '{"checks": {"quality": {"required": true}}}'
    command = (LITECANARY, "plan", "--labels", "100%", "--policy", policy)
    usual, large = (usage(*command, "--requests", rate, "--rollouts", 40) for rate in ("1/s", "10/s"))
    yield Row.tenfold("`plan` at ten times the traffic", usual, large)
    seconds, _ = usage(*command, "--requests", "10/s")
    yield Row("`plan` with its defaults", f"{seconds:.1f} s", "", "< 15 s", seconds < 15)


def rows():
    yield from plan()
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
