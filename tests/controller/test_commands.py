import json
import time

import pytest

from litecanary.models.phase import Phase
from litecanary.store import keys
from tests.support.controller_harness import entry


def test_one_command_starts_a_canary_and_says_what_is_in_force(harness):
    reply = harness.command("start", candidate="support-v2", by="release-bot")

    route = harness.route()
    assert (route.baseline.name, route.candidate.name, route.weight) == ("support", "support-v2", 0.05)
    assert "checks in force: errors, refusals, malformed, latency, cost, behaviour\n" in reply.message
    assert "quality not measured" in reply.message
    (step,) = harness.store.history("support")
    assert (step.event, step.by, step.rollout.admission.basis) == ("started", "release-bot", "ungated")
    assert step.rollout.policy.stages == [5, 25, 50, 100]
    assert set(step.hashes) == {"support", "support-v2"}


@pytest.mark.parametrize(
    ("action", "fields", "cause"),
    [
        ("start", {"candidate": "suport-v2"}, "did you mean 'support-v2'"),
        ("start", {"candidate": "support"}, "the same as the baseline"),
        ("start", {"candidate": "twin"}, "the same as the baseline"),
        ("start", {"candidate": "vectors"}, "cannot be mixed"),
        ("start", {"candidate": "support-v2", "alias": "nope"}, "no model or version named 'nope'"),
        ("start", {"candidate": "openai/*"}, "openai/* is a wildcard"),
        ("start", {"candidate": "support-v2", "alias": "openai/*"}, "openai/* is a wildcard"),
        ("start", {}, "candidate is missing"),
        ("start", {"candidate": "a\nb"}, "is not a name"),
        ("start", {"candidate": b"\xff\xfe"}, "no model or version"),
        ("start", {"candidate": "support-v2", "polcy": "{}"}, "no field 'polcy'"),
        ("start", {"candidate": "support-v2", "policy": "{oops"}, "not a JSON object"),
        ("start", {"candidate": "support-v2", "policy": "[" * 90_000}, "not a JSON object"),
        ("start", {"candidate": "support-v2", "policy": " " * 200_000}, "longer than the limit"),
        ("start", {"candidate": "support-v2", "policy": '{"stages": [50, 5]}'}, "stages: should be rising"),
        (
            "start",
            {"candidate": "support-v2", "policy": '{"require_gate": false}'},
            "require_gate: unknown key",
        ),
        (
            "start",
            {"candidate": "support-v2", "policy": '{"judge": {"model": "x", "rubric": "r"}}'},
            "named 'x'",
        ),
        ("start", {"candidate": "support-v2", "emergency": "yes"}, "needs a reason"),
        ("launch", {}, "unknown action 'launch'"),
        ("pin", {"version": "support-v2"}, "pin needs a reason"),
        ("promote", {"reason": "why not"}, "no rollout of 'support' is on record. Check the name"),
        ("rollback", {}, "nothing changed, because no rollout of 'support' is on record. Check"),
    ],
)
def test_a_bad_command_gets_its_cause_and_changes_nothing(real_harness, action, fields, cause):
    real_harness.worker.models |= {"twin": entry("support"), "vectors": entry("vectors", mode="embedding")}
    real_harness.worker.models["openai/*"] = entry("openai/*")

    reply = real_harness.command(action, **fields)

    assert not reply.ok
    assert cause in reply.message
    assert real_harness.store.states() == []


def test_a_second_start_is_refused(harness):
    harness.start()
    before = harness.route()

    reply = harness.command("start", candidate="support-v3")

    assert not reply.ok
    assert "already has a rollout: support-v2" in reply.message
    assert harness.route() == before


def test_a_commands_policy_is_laid_over_the_aliases(harness):
    harness.apply(
        aliases={"support": {"policy": {"stages": [10, 100], "checks": {"errors": {"margin": 0.03}}}}}
    )

    harness.start(checks={"errors": {"ceiling": 0.2}})

    errors = harness.state().rollout.policy_json["checks"]["errors"]
    assert (harness.route().weight, errors["margin"], errors["ceiling"]) == (0.1, 0.03, 0.2)


def test_start_warns_of_a_list_price_beyond_the_limit_and_of_no_price(real_harness):
    real_harness.worker.models |= {
        "support-v2": entry("v2", price=2e-6),
        "support-v3": entry("v3", price=None),
    }

    assert "$2 against $1 for a million input tokens" in real_harness.start("support-v2").message
    real_harness.command("rollback")
    assert "the candidate has no price" in real_harness.start("support-v3").message


def test_start_warns_of_traffic_too_thin_for_the_margin(real_harness):
    real_harness.apply(aliases={"support": None})
    real_harness.serve(3)
    real_harness.ahead += 500

    assert "warning:" in real_harness.start().message


def test_start_is_refused_on_a_redis_that_evicts(real_harness):
    real_harness.store.redis.call("CONFIG SET", "maxmemory-policy", "allkeys-lru")
    try:
        reply = real_harness.command("start", candidate="support-v2")
    finally:
        real_harness.store.redis.call("CONFIG SET", "maxmemory-policy", "noeviction")

    assert not reply.ok
    assert "allkeys-lru" in reply.message


def test_an_old_command_is_refused_unless_it_protects(harness):
    harness.start()
    late = [
        harness.queue("promote", reason="looks fine"),
        harness.queue("pause"),
        harness.queue("rollback", tpyo="x"),
    ]
    harness.ahead += 601

    harness.step()

    assert [harness.reply(command).ok for command in late] == [False, True, True]
    assert "over ten minutes" in harness.reply(late[0]).message
    assert harness.events() == ["started", "paused", "rolled_back"]


def test_a_command_takes_effect_once_across_a_restart(harness):
    harness.start()
    harness.command("rollback")

    harness.restart()
    harness.step()

    assert harness.events() == ["started", "rolled_back"]
    assert harness.store.redis.call("XLEN", keys.REPLIES) == 2


def test_a_pause_keeps_the_weight_until_resumed(harness):
    harness.start()
    harness.command("pause", by="oncall", reason="lunch")
    for _ in range(20):
        harness.serve(500)

    assert (harness.route().weight, harness.state().rollout.reason) == (
        0.05,
        "paused by oncall: lunch (quality not measured)",
    )
    assert harness.command("resume").ok
    harness.serve_until(lambda rollout: rollout.weight > 0.05)


def test_a_marked_stage_waits_for_a_person(real_harness):
    real_harness.start(approval_before=[25])
    real_harness.serve_until(lambda rollout: rollout.awaits_approval)
    real_harness.serve(2000)
    assert real_harness.route().weight == 0.05

    assert real_harness.command("advance").ok
    real_harness.serve(10)

    assert real_harness.route().weight == 0.25
    assert real_harness.events()[:3] == ["started", "awaiting_approval", "advanced"]


def test_rollback_undoes_a_promotion_unless_the_old_entry_has_changed(harness):
    harness.start()
    harness.command("promote", reason="urgent")
    assert harness.route().baseline.name == "support-v2"

    harness.worker.models["support"] = entry("something-else")
    assert "has changed or gone" in harness.command("rollback").message

    harness.worker.models["support"] = entry("support")
    assert harness.command("rollback").ok
    assert harness.route().baseline.name == "support"


def test_a_rollback_just_after_an_automatic_one_leaves_the_release_before_it(harness):
    harness.start()
    harness.command("promote", reason="first release")
    harness.start("support-v3")
    harness.worker.serve(1000, errors=1, started=harness.now())

    reply = harness.command("rollback")

    assert reply.ok
    assert "already rolled back" in reply.message
    assert harness.route().baseline.name == "support-v2"
    assert harness.events() == ["started", "promoted", "started", "rolled_back"]


def test_a_pin_ends_the_rollout_and_owes_an_evaluation(harness):
    harness.start()

    assert harness.command("pin", version="support-v3", reason="outage").ok

    assert (harness.route().baseline.name, harness.route().candidate) == ("support-v3", None)
    assert harness.events() == ["started", "rolled_back", "pinned"]
    assert [pending.version for pending in harness.state().pending_evaluations] == ["support-v3"]


def test_a_rollback_after_pinning_the_previous_version_does_not_bring_the_bad_one_back(harness):
    harness.start()
    harness.command("promote", reason="a mistake")
    harness.command("pin", version="support", reason="undo")

    harness.command("rollback")

    assert harness.route().baseline.name == "support"
    assert harness.state().rollout.phase is Phase.ROLLED_BACK


def test_release_prints_the_change_and_lets_go_once_every_worker_has_it(harness):
    harness.apply(versions={"cold": {"model": "support-v2", "params": {"temperature": 0}}})
    harness.start("cold")
    harness.command("promote", reason="fine")

    reply = harness.command("release")

    assert 'model: "openai/support-v2"\n      temperature: 0' in reply.message
    assert not harness.route().released
    harness.worker.models["support"] = entry("support-v2")
    harness.worker.models["support"].deployments[0]["temperature"] = 0
    harness.worker.report()
    harness.step()
    assert harness.route().released
    assert not harness.state().differs_from_config


def test_release_is_refused_where_it_would_drop_a_prompt(harness):
    harness.apply(versions={"terse": {"model": "support", "prompt": {"mode": "append", "text": "Be brief."}}})
    harness.start("terse")
    harness.command("promote", reason="fine")

    assert "system prompt" in harness.command("release").message
    assert harness.state().ownership == "managed"


def test_start_needs_a_live_worker(harness):
    harness.worker.report(reported_at=time.time() - 60)
    command = harness.queue("start", candidate="support-v2")

    harness.step()

    assert "no gateway worker has reported" in harness.reply(command).message


def test_deleting_replies_does_not_replay_commands(harness):
    harness.start()
    harness.command("rollback")
    harness.store.redis.call("XTRIM", keys.REPLIES, "MAXLEN", 0)

    harness.restart()
    harness.step()

    assert harness.events() == ["started", "rolled_back"]


@pytest.mark.parametrize(
    "policy",
    [
        {"checks": {"refusals": {"patterns": ["a{99999999999}"]}}},
        {"checks": {"refusals": {"patterns": ["(" * 499]}}},
        {"min_stage_requests": 10**400},
        {"judge": {"model": "support", "rubric": "r", "sample_rate": 1e-300}},
        {"judge": {"model": "support", "rubric": "r", "params": {"a": json.loads("[" * 300 + "]" * 300)}}},
    ],
)
def test_an_outlandish_policy_is_refused_and_the_controller_goes_on(real_harness, policy):
    real_harness.apply(aliases={"support": None})
    real_harness.serve(3)

    assert not real_harness.command("start", candidate="support-v2", policy=json.dumps(policy)).ok

    assert real_harness.events() == ["configured"]
    real_harness.start()


def test_a_fault_of_ours_in_one_command_is_answered_and_stops_nothing(real_harness, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("litecanary_controller.reconcile.command_handlers.start_summary", lambda *_: 1 / 0)
        assert "ZeroDivisionError" in real_harness.command("start", candidate="support-v2").message

    real_harness.start()


def test_a_rollback_meant_for_an_expired_start_leaves_the_release_before_it(real_harness):
    real_harness.start()
    real_harness.command("promote", reason="fine")
    real_harness.queue("start", candidate="support-v3")
    real_harness.queue("rollback")
    real_harness.ahead += 601

    real_harness.step()

    assert real_harness.route().baseline.name == "support-v2"


def test_pinning_a_previous_version_whose_entry_was_edited_is_a_new_release(real_harness):
    real_harness.start()
    real_harness.command("promote", reason="fine")
    real_harness.worker.models["support"] = entry("something-else")

    real_harness.command("pin", version="support", reason="outage")

    assert real_harness.events()[-1] == "pinned"
    assert [pending.version for pending in real_harness.state().pending_evaluations] == ["support"]
