"""Controllers and gateways of different releases, side by side."""

import json

import msgspec
import pytest

from litecanary.common.serialization import decode
from litecanary.config.capabilities import CAPABILITIES
from litecanary.config.policy import Policy
from litecanary.models.policy import GatewayPolicy
from litecanary.models.route import Route
from litecanary.services.status import overview
from litecanary.store import keys


def published(harness):
    return harness.store.redis.call("HGET", keys.ROUTES, "support")


def notes(harness):
    return "\n".join(overview(harness.store, "support")[0].notes)


@pytest.fixture
def telepathy(monkeypatch):
    monkeypatch.setitem(CAPABILITIES, "telepathy", lambda policy: policy.sticky == "user")


def test_a_route_holds_only_policy_keys_that_the_first_release_accepts(real_harness):
    judge = {"model": "support-v3", "rubric": "Polite.", "margin": 0.1}
    real_harness.start(judge=judge, shadow={}, checks={"signals": {"solved": {"margin": 0.1}}})

    assert json.loads(published(real_harness))["policy"] == {
        "sticky": "session",
        "checks": {
            "refusals": {"patterns": []},
            "latency": {"max_increase": 0.15},
            "slices": {"names": []},
            "signals": {"solved": {}},
        },
        "judge": {"model": "support-v3", "rubric": "Polite.", "sample_rate": 0.1, "params": {}},
        "shadow": {"sample_rate": 0.1},
        "background": {"max_concurrency": 8},
    }


def test_a_gateway_has_the_policys_defaults():
    stated = {"judge": {"model": "judge", "rubric": "Polite."}, "shadow": {}}
    whole = Policy.parse(stated).model_dump(mode="json")

    assert msgspec.convert(stated, GatewayPolicy) == msgspec.convert(whole, GatewayPolicy)


def test_a_route_from_a_later_release_opens(real_harness):
    real_harness.start()
    later = json.loads(published(real_harness)) | {"invented_later": 1}
    later["policy"]["checks"]["invented_later"] = {"mode": "enforce"}

    assert decode(json.dumps(later).encode(), Route).for_worker(CAPABILITIES) == real_harness.route()


@pytest.mark.parametrize(("policy", "exposure"), [({}, (0.05, False)), ({"shadow": {}}, (0.0, True))])
def test_only_a_capable_worker_gives_the_candidate_traffic(real_harness, telepathy, policy, exposure):
    real_harness.start(sticky="user", **policy)

    unaware = json.loads(published(real_harness))
    lacking = decode(published(real_harness), Route).for_worker(["something else"])
    capable = real_harness.route()

    assert (unaware["weight"], unaware["shadow"]) == (lacking.weight, lacking.shadow) == (0, False)
    assert (capable.weight, capable.shadow) == exposure


def test_status_names_a_worker_that_is_too_old_while_that_matters(real_harness, telepathy):
    real_harness.worker.report(id="old-pod", capabilities=[])
    reply = real_harness.start(sticky="user")

    assert "Upgrade litecanary on old-pod" in reply.message
    assert "1 of 2 workers are too old for this rollout, which needs reading answers, telepathy" in notes(
        real_harness
    )
    assert "They serve support, uncounted. Upgrade litecanary on old-pod" in notes(real_harness)

    real_harness.command("rollback")
    assert "too old" not in notes(real_harness)

    real_harness.start(checks={"malformed": "watch", "behaviour": "watch"})
    assert "too old" not in notes(real_harness)
    assert json.loads(published(real_harness))["weight"] == 0.05


def test_a_rollouts_own_signal_is_accepted_after_it_has_ended(real_harness):
    real_harness.apply(aliases={"support": {"policy": {"checks": {"signals": {"solved": {}}}}}})
    real_harness.start(checks={"signals": {"clicked": {}}})

    for action, fields in [
        ("rollback", {}),
        ("pin", {"version": "support-v3", "reason": "outage"}),
        ("start", {"candidate": "support-v2"}),
    ]:
        assert real_harness.command(action, **fields).ok
        assert set(real_harness.route().policy.user_signals) == {"quality", "solved", "clicked"}
