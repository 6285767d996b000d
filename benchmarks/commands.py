"""Whole-process times of the commands that people type."""

import statistics
import sys
import time
from collections import defaultdict
from itertools import product

import numpy as np

from benchmarks.rows import Row
from benchmarks.usage import usage
from benchmarks.workload import LITECANARY, controller_process, outcomes, scratch_redis, start
from litecanary.models.access import Role
from litecanary.models.actor import Actor
from litecanary.services.tokens import create_token
from litecanary.store import connect
from litecanary.store.commit import Commit
from tests.support.controller_harness import FakeWorker
from tests.support.controller_process import await_role, service

ROUNDS = 7


def run(url, *command):
    return usage(*command, env={"LITECANARY_REDIS_URL": url})


def plan():
    policy = '{"checks": {"quality": {"required": true}}}'
    command = (LITECANARY, "plan", "--labels", "100%", "--policy", policy)
    usual, large = (usage(*command, "--requests", rate, "--rollouts", 40) for rate in ("1/s", "10/s"))
    yield Row.tenfold("`plan` at ten times the traffic", usual, large)
    seconds, _ = usage(*command, "--requests", "10/s")
    yield Row("`plan` with its defaults", f"{seconds:.1f} s", "", "< 15 s", seconds < 15)


def over_http():
    """The two ways take turns, so that both meet the same load."""
    commands = (("start", "support", "support-v2"), ("status", "support"), ("rollback", "support"))
    with scratch_redis() as (url, folder), service(folder, LITECANARY_REDIS_URL=url) as controller:
        await_role(controller, "leading")
        token = create_token(connect(url), Actor("admin", True), "ci", Role.RELEASE_MANAGER, ["support"])
        ways = (
            {"LITECANARY_REDIS_URL": url},
            {"LITECANARY_URL": controller.url, "LITECANARY_TOKEN": token.secret},
        )
        worker, seconds = FakeWorker(url), defaultdict(list)
        for _, way, command in product(range(ROUNDS), range(2), commands):
            worker.report(revisions={"support": 2**62})
            seconds[command, way].append(usage(LITECANARY, *command, env=ways[way])[0])
    for command in commands:
        redis, http = (statistics.median(seconds[command, way]) for way in range(2))
        measured, compared = f"{http * 1000:.0f} ms ({http / redis:.2f})", f"over Redis {redis * 1000:.0f} ms"
        yield Row(f"`litecanary {command[0]}` over HTTP", measured, compared, "≤ 1.5", http <= 1.5 * redis)


def rows():
    yield from plan()
    yield from over_http()
    with scratch_redis() as (url, folder), controller_process(url, folder):
        store, worker, rounds = connect(url), FakeWorker(url), []
        for _ in range(ROUNDS):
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
