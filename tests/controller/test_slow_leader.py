import json
import time

import pytest

from litecanary.analysis.canary import Canary
from litecanary.store import keys, leadership
from tests.support.controller_harness import entry

ALIASES = [f"alias-{number}" for number in range(12)]


@pytest.mark.parametrize("work", ["restore", "decide", "checkpoint"])
def test_a_leader_whose_work_outlasts_the_lease_still_commits(real_harness, monkeypatch, work):
    harness, quick = real_harness, getattr(Canary, work)
    harness.worker.models |= {alias: entry(alias) for alias in ALIASES}
    harness.worker.report()
    for alias in ALIASES:
        harness.queue("start", alias, candidate="support-v2", policy=json.dumps({"stages": [50, 100]}))
    harness.step()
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


def test_a_replaced_leader_does_not_renew_its_successors_lease(real_harness, monkeypatch):
    redis = real_harness.store.redis
    old = leadership.Leadership.claim(real_harness.store, "controller")
    redis.call("SET", keys.LEADER, "successor")
    monkeypatch.setattr(leadership, "LEASE_SECONDS", 0)

    with pytest.raises(leadership.Superseded):
        old.keep_lease()

    assert redis.call("TTL", keys.LEADER) == -1
