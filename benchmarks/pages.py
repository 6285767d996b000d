"""The status page and /metrics, at a usual size and at ten times that."""

import gc
import json
import time
import timeit
import tracemalloc
from types import SimpleNamespace

import numpy as np

from benchmarks.rows import Row
from benchmarks.workload import EVERY_CHECK, outcomes, scratch_redis
from litecanary.store import keys
from litecanary_controller.metrics.counters import Counters
from litecanary_controller.metrics.exporter import Exporter
from litecanary_controller.web.page.views import page_views
from tests.support.controller_harness import ControllerHarness, entry
from tests.support.servers import eventually

USUAL_ALIASES = 50


def populate(rig, size):
    """`size` aliases in rollout with evidence. The first has as many history entries, and a long timeline."""
    aliases, random = [f"alias-{number}" for number in range(size)], np.random.default_rng()
    rig.worker.models |= {alias: entry(alias) for alias in aliases}
    rig.store.redis.call("PERSIST", keys.LEADER)
    rig.worker.report(reported_at=time.time() + 3600)
    for alias in aliases:
        rig.queue("start", alias, candidate="support-v2", policy=json.dumps(EVERY_CHECK))
    for number in range(size):
        rig.queue("resume" if number % 2 else "pause", aliases[0])
    while len(rig.worker.routes()) < size or rig.store.redis.call("XLEN", keys.REPLIES) < 2 * size:
        rig.step()
    routes = rig.worker.routes()
    for turn in range(size // 2):
        for alias in aliases[: 1 if turn else None]:
            rig.worker.emit(outcomes=outcomes(random, routes[alias], 400, rig.now() - 1, 400))
        rig.step()
    for alias in aliases:  # a tick describes only a few
        eventually(lambda alias=alias: rig.store.state(alias).live.checks[0].interval or rig.step(), 120)


def cost(render):
    """CPU seconds, with the garbage collector that timeit would turn off, and the most megabytes held."""
    seconds = min(timeit.repeat(render, gc.enable, timer=time.process_time, number=1, repeat=5))
    tracemalloc.start()
    render()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak / 1e6


def measure(size):
    with scratch_redis() as (url, _):
        rig = ControllerHarness(url)
        populate(rig, size)
        counters, page = Counters(rig.store), page_views(rig.store)["/"]
        for delta in rig.deltas:
            counters.count(delta)
        exporter = Exporter(rig.store, SimpleNamespace(leading=True, lag=0.0), counters, [])
        assert b"<polygon" in page({"alias": "alias-0"}).body
        return {
            f"`/metrics`, {size} aliases in rollout": cost(exporter.scrape),
            f"Status page, the list of {size} aliases": cost(lambda: page({})),
            f"Status page, an alias with {size} transitions": cost(lambda: page({"alias": "alias-0"})),
        }


def rows():
    return Row.all_tenfold(measure, USUAL_ALIASES)
