"""How long it takes every gateway worker to switch, with one alias and with 500."""

import itertools
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.rows import Row
from benchmarks.workload import controller_process, outcomes, scratch_redis, start
from litecanary import Canary, Policy
from litecanary.common.serialization import decode
from litecanary.models.events import Batch
from litecanary.store import command_queue, connect, keys
from litecanary_controller.ingest.outcomes import OutcomeColumns
from tests.support.controller_harness import FakeWorker, entry
from tests.support.gateway_stack import gateway_stack
from tests.support.servers import eventually

TRIALS = int(os.environ.get("TRIALS", "200"))
BREAKS_FAST = {"stages": [50, 100], "sticky": "none"}
BAD_CANDIDATES = {"failures": {"error_rate": 1}, "refusals in words": {"answer": "I can't help with that."}}
QUESTION = {"model": "support", "messages": [{"role": "user", "content": "Hi"}]}


def switched(store, alias, revision):
    """Whether every worker has reported a route newer than `revision`."""
    fleet = store.fleet()
    return fleet.workers and not fleet.behind(alias, revision + 1)


def time_of(probe):
    while not probe():
        time.sleep(0.001)
    return time.time()


def started(store):
    start(store, "support", policy=BREAKS_FAST)
    revision = store.state("support").revision
    eventually(lambda: switched(store, "support", revision - 1))
    return revision


def after_a_command(store):
    revision = started(store)
    sent = time.time()
    command_queue.queue(store.redis, {"action": "rollback", "alias": "support"})
    return time_of(lambda: switched(store, "support", revision)) - sent


def after_the_decisive_outcome(store, stack):
    revision = started(store)
    with ThreadPoolExecutor(1) as watcher:
        done = watcher.submit(time_of, lambda: switched(store, "support", revision))
        while not done.done():
            # A new connection each time spreads the requests over the workers.
            stack.http.post("/chat/completions", json=QUESTION, headers={"connection": "close"})
            time.sleep(0.02)
    rollout, entries = store.state("support").rollout, store.redis.newest(keys.OUTCOMES, 200)
    rows = [row for entry in entries for row in decode(entry.fields[b"batch"], Batch).outcomes]
    ended = [row for row in rows if row.rollout == rollout.id and row.started + row.latency < done.result()]
    return done.result() - first_blocked_at(ended)


def first_blocked_at(rows):
    """When the call ended after which a check is at BLOCK, if every outcome is read as its call ends.

    As in the controller, time passes during a call, so the checks allow for answers still on their way.
    """
    canary = Canary(Policy.parse(BREAKS_FAST), min(row.started for row in rows))
    for row in sorted(rows, key=lambda row: row.started + row.latency):
        canary.decide(ended := row.started + row.latency)
        canary.observe(OutcomeColumns.of([row]).outcomes())
        canary.decide(ended)
        if any(check.verdict == "BLOCK" for check in canary.checks):
            break
    return ended  # the last call's, if the controller needed less evidence than this replay


def through_real_workers():
    with (
        scratch_redis() as (url, folder),
        controller_process(url, folder),
        gateway_stack(folder, workers=2, redis_url=url) as stack,
    ):
        store = connect(url)
        commanded = [after_a_command(store) for _ in range(TRIALS)]
        yield row_of("From `rollback` to every worker switched", commanded, "", 50)
        for name, script in BAD_CANDIDATES.items():
            stack.provider.script({"support-v2": script})
            decided = [after_the_decisive_outcome(store, stack) for _ in range(TRIALS // 2)]
            what = f"From the decisive outcome to every worker switched, {name}"
            yield row_of(what, decided, "Flagger's 10 s interval", 70)


def row_of(what, seconds, compared, limit):
    median, p99 = np.quantile(seconds, [0.5, 0.99]) * 1000
    return Row(f"{what}, p99", f"{p99:.0f} ms (median {median:.0f})", compared, f"≤ {limit} ms", p99 <= limit)


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / 100


def crowded(aliases):
    """Idle CPU share, and the slowest of 20 rollbacks while every alias has a request a second."""
    with scratch_redis() as (url, folder), controller_process(url, folder) as controller:
        store, worker, random = connect(url), FakeWorker(url), np.random.default_rng()
        names = [f"alias-{number}" for number in range(aliases)]
        worker.models |= {name: entry(name) for name in names}
        for number, name in enumerate(names):
            if number % 20 == 0:
                worker.report()
            start(store, name)
        for route in worker.routes().values():
            worker.emit(outcomes=outcomes(random, route, 1000, time.time() - 1, 1000))
        shares = []
        for _ in range(12):  # the first half lets the status catch up
            before = cpu_seconds(controller)
            worker.report()
            time.sleep(5)
            shares.append((cpu_seconds(controller) - before) / 5)
        reactions = [
            _reaction(store, worker, random, name) for name in itertools.islice(itertools.cycle(names), 20)
        ]
    return np.mean(shares[6:]), max(reactions)


def _reaction(store, worker, random, alias):
    worker.report()
    if not store.state(alias).live:
        start(store, alias)
    routes = worker.routes()
    live = [route for route in routes.values() if route.candidate]
    for share in np.array_split(np.arange(len(live)), 10):
        worker.emit(outcomes=[outcomes(random, live[at], 1, time.time(), 1)[0] for at in share])
        time.sleep(0.1)
    position = worker.store.routes()[1]
    worker.emit(outcomes=worker.outcomes(400, routes[alias], errors=1))
    sent = time.time()
    time_of(
        lambda: any(r.alias == alias and not r.candidate for r in worker.store.changes(position, 1).routes)
    )
    return time.time() - sent


def with_many_aliases():
    (idle_one, reaction_one), (idle, reaction) = crowded(1), crowded(500)
    slowest = f"{reaction * 1000:.0f} ms", f"one alias {reaction_one * 1000:.0f} ms"
    yield Row("Reaction with 500 aliases in rollout, slowest", *slowest, "≤ 1 s", reaction <= 1)
    yield Row("Idle CPU with 500 aliases", f"{idle:.1%}", f"one alias {idle_one:.1%}", "< 5%", idle < 0.05)


def rows():
    yield from through_real_workers()
    yield from with_many_aliases()
