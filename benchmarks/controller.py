"""One controller's throughput, and how its memory, checkpoint and decisions grow."""

import json
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import cache

import numpy as np

from benchmarks.rows import Row
from benchmarks.workload import EVERY_CHECK, outcomes, scratch_redis
from litecanary.analysis.canary import Canary
from litecanary.common.serialization import decode
from litecanary.models.events import Batch
from litecanary.store import command_queue, connect, keys
from litecanary.store.leadership import Leadership
from litecanary_controller.ingest.outcomes import OutcomeColumns
from litecanary_controller.metrics.counters import Counters
from litecanary_controller.reconcile.loop import LeaderLoop
from tests.support.controller_harness import FakeWorker

RATE = 2000  # requests a second in the events' own time


worker_at = cache(FakeWorker)


def send(url, route, count, batch, since, sessions):
    rows = outcomes(np.random.default_rng(), route, count, since, RATE, sessions=sessions)
    for start in range(0, count, batch):
        worker_at(url).emit(outcomes=rows[start : start + batch])


@contextmanager
def running_bench(*, sessions):
    """The traffic is made in another process, or its rows would count as the controller's memory."""
    with scratch_redis() as (url, _), ProcessPoolExecutor(1) as gateway:
        yield Bench(url, gateway, sessions)


class Bench:
    def __init__(self, url, gateway, sessions):
        self.url, self.gateway, self.sessions = url, gateway, sessions
        self.store, worker = connect(url), FakeWorker(url)
        self.counters, self.now = Counters(self.store), time.time()
        self.loop = LeaderLoop(
            self.store, Leadership.claim(self.store, "bench"), self._count, lambda: self.now
        )
        fields = {"action": "start", "alias": "support", "candidate": "support-v2"}
        command_queue.queue(self.store.redis, fields | {"policy": json.dumps(EVERY_CHECK)})
        self.loop.step()
        self.route = worker.routes()["support"]

    def _count(self, delta, lag):
        self.counters.count(delta)

    def fill(self, count, batch):
        """Queues outcomes, keeping the lease and the heartbeat as a running controller would."""
        self.gateway.submit(send, self.url, self.route, count, batch, self.now, self.sessions).result()
        self.now += count / RATE
        self.store.redis.call("SET", keys.LEADER, "bench")
        self.loop._cursor.heartbeat_at = self.now

    def drain(self):
        last = self.store.redis.last_id(keys.OUTCOMES)
        while self.loop._cursor.outcomes != last:
            self.loop.step()
        self.loop.commit()
        assert self.store.state("support").live

    def read_and_decode(self):
        position, last = self.loop._cursor.outcomes, self.store.redis.last_id(keys.OUTCOMES)
        while position != last:
            entries = self.store.redis.read({keys.OUTCOMES: position})[keys.OUTCOMES]
            for entry in entries:
                decode(entry.fields[b"batch"], Batch)
            position = entries[-1].id


def seconds(work):
    began = time.process_time()
    work()
    return time.process_time() - began


def throughput(batch, count, *, sessions=False):
    with running_bench(sessions=sessions) as bench:
        rounds = []
        for _ in range(5):
            bench.fill(count, batch)
            rounds.append((seconds(bench.read_and_decode), seconds(bench.drain)))
    bare, ours = (count / statistics.median(times) for times in zip(*rounds, strict=True))
    what = f"Outcomes a second, batches of {batch}" + (", in sessions" if sessions else "")
    measured, share = f"{ours:,.0f} ({ours / bare:.2f})", 4 if sessions else 3
    return Row(what, measured, f"bare loop {bare:,.0f}", f"≥ 1/{share}", ours >= bare / share)


def footprint(bench):
    """The controller's own Python memory, its checkpoint, and one decision on fresh rows."""
    checkpoint = bench.store.redis.call("HGET", keys.EVIDENCE, "support")
    canary, times, now = Canary.restore(checkpoint), [], bench.now
    for _ in range(200):
        rows = outcomes(np.random.default_rng(), bench.route, 20, now, 10, sessions=True)
        batch, now = OutcomeColumns.of(rows).outcomes(), now + 2
        times.append(seconds(lambda batch=batch, now=now: (canary.observe(batch), canary.decide(now))))
    return resident_megabytes(), len(checkpoint) / 1e3, statistics.median(times) * 1e3


def resident_megabytes():
    with open("/proc/self/statm") as status:  # noqa: PTH123
        return int(status.read().split()[1]) * 4096 / 1e6


def growth(small=100_000, large=10_000_000):
    with running_bench(sessions=True) as bench:
        figures = []
        for done in range(50_000, large + 1, 50_000):
            bench.fill(50_000, 500)
            bench.drain()
            if done in (small, large):
                figures.append(footprint(bench))
    names = (("Controller memory", "MB"), ("Checkpoint", "kB"), ("Time per decision", "ms"))
    for (name, unit), before, after in zip(names, *figures, strict=True):
        measured, compared = f"{after:.3g} {unit} ({after / before:.2f})", f"{before:.3g} {unit} at 100,000"
        yield Row(f"{name} at {large:,} outcomes", measured, compared, "≤ 1.2", after <= 1.2 * before)


def rows():
    yield throughput(100, 200_000)
    yield throughput(100, 200_000, sessions=True)
    yield throughput(1, 30_000)
    yield from growth()
