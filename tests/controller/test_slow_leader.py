import json
import time

import pytest

from litecanary.analysis import decisions
from litecanary.analysis.canary import Canary
from litecanary.store import keys, leadership
from litecanary_controller.reconcile import loop
from tests.support.controller_harness import entry

ALIASES = [f"alias-{number}" for number in range(12)]


@pytest.fixture
def harness(real_harness):
    """With a rollout on each alias."""
    harness = real_harness
    harness.worker.models |= {alias: entry(alias) for alias in ALIASES}
    harness.worker.report()
    for alias in ALIASES:
        harness.queue("start", alias, candidate="support-v2", policy=json.dumps({"stages": [50, 100]}))
    harness.step()
    return harness


@pytest.mark.parametrize("work", ["restore", "decide", "checkpoint"])
def test_a_leader_whose_work_outlasts_the_lease_still_commits(harness, monkeypatch, work):
    quick = getattr(Canary, work)
    for alias in ALIASES:
        harness.worker.serve(5, alias)

    def slow(*arguments, **options):
        time.sleep(0.1)
        return quick(*arguments, **options)

    monkeypatch.setattr(leadership, "LEASE_SECONDS", 1)
    monkeypatch.setattr(Canary, work, slow)
    harness.restart()
    harness.loop.step()

    assert [sum(harness.store.state(alias).rollout.requests.values()) for alias in ALIASES] == [5] * 12


def test_a_leader_short_of_time_takes_the_aliases_in_turn_and_a_failing_one_at_once(harness, monkeypatch):
    evaluated, evaluate = [], decisions.evaluate
    monkeypatch.setattr(loop, "DECIDE_SECONDS", 1e-9)  # so one routine decision in each tick
    for alias in ALIASES:
        harness.worker.serve(20, alias, started=harness.now())
    harness.step()
    monkeypatch.setattr(decisions, "evaluate", lambda *given: (evaluated.append(given[0]), evaluate(*given)))

    for _ in ALIASES:
        rows = [
            harness.worker.outcomes(40, route, started=harness.now())
            for route in harness.worker.routes().values()
        ]
        harness.worker.emit(outcomes=[next(row for row in own if not row.candidate) for own in rows])
        harness.step()
    assert len(evaluated) == len(set(map(id, evaluated))) == len(ALIASES)

    harness.worker.serve(100, ALIASES[-1], errors=1, started=harness.now())
    harness.step()
    assert harness.store.state(ALIASES[-1]).rollout.phase == "rolled_back"


def test_a_replaced_leader_does_not_renew_its_successors_lease(real_harness, monkeypatch):
    redis = real_harness.store.redis
    old = leadership.Leadership.claim(real_harness.store, "controller")
    redis.call("SET", keys.LEADER, "successor")
    monkeypatch.setattr(leadership, "LEASE_SECONDS", 0)

    with pytest.raises(leadership.Superseded):
        old.keep_lease()

    assert redis.call("TTL", keys.LEADER) == -1


def test_a_rollback_is_committed_before_the_routine_work_of_a_tick(harness, monkeypatch):
    routed = []
    monkeypatch.setattr(
        loop, "supervise", lambda *_, **__: routed.append(harness.worker.routes()[ALIASES[0]].candidate)
    )
    harness.worker.serve(400, ALIASES[0], errors=1, started=harness.now())
    harness.step()

    assert routed == [None]
