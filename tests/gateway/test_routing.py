"""Who gets which version, through the real proxy."""

import openai
import pytest

from litecanary.common.serialization import encode
from litecanary.models.request_id import read
from litecanary.models.version import Prompt, Version
from litecanary.store import keys
from tests.support.manual_controller import SECRET
from tests.support.sdk_clients import ask
from tests.support.servers import eventually

WEATHER = {"type": "function", "function": {"name": "weather", "parameters": {"type": "object"}}}
NEVER = 1e-12  # a weight


def test_an_alias_with_no_route_passes_through_untouched(stack, control):
    reply = ask(stack, model="plain")

    assert reply.text == "This is plain."
    assert not [name for name in reply.headers if "litecanary" in name]
    assert not control.rest()


def test_between_rollouts_the_baseline_serves_and_is_no_evidence(stack, control):
    control.start()
    control.promote()
    assert ask(stack).text == "This is support-v2."
    row = control.outcome()
    assert (row.version, row.rollout, row.candidate) == ("support-v2", "", False)

    control.change(released=True)
    assert ask(stack).version is None
    assert not control.rest()


def test_litellms_own_alias_of_an_alias_is_routed_too(stack, control):
    control.start()
    reply = ask(stack, model="helpdesk")

    assert (reply.version, reply.body.model) == ("support-v2", "helpdesk")
    assert control.outcome().alias == "support"


def test_a_session_stays_on_its_version(stack, control):
    control.start(weight=0.5)
    sessions = [{"x-litellm-session-id": f"session-{number}"} for number in range(16)]
    first, second = ([ask(stack, extra_headers=session).version for session in sessions] for _ in range(2))

    assert first == second
    assert set(first) == {"support", "support-v2"}
    rows = control.take(32)
    assert len({row.unit for row in rows}) == 16
    assert "session-" not in str(control.batches)


def test_an_agent_with_no_session_id_stays_on_one_version(stack, control):
    control.start(weight=0.5)
    messages = [{"role": "system", "content": "Plan trips."}, {"role": "user", "content": "To Oslo."}]
    versions = set()
    for turn in range(40):
        reply = ask(stack, messages=messages, tools=[WEATHER])
        versions.add(reply.version)
        messages += [
            {"role": "assistant", "content": reply.text},
            {"role": "user", "content": f"And {turn}?"},
        ]

    assert len(versions) == 1
    assert len({row.unit for row in control.take(40)} - {0}) == 1


def test_a_stored_conversation_stays_with_its_model_until_a_rollback(stack, control):
    control.start()
    opened = ask(stack, "responses").body.id
    control.change(weight=NEVER)

    assert ask(stack, "responses", previous_response_id=opened).version == "support-v2"
    assert [bool(row.rollout) for row in control.take(2)] == [True, False]
    control.roll_back()
    assert ask(stack, "responses", previous_response_id=opened).version == "support"
    control.outcome()


def test_a_stored_conversation_ends_on_the_baseline_after_a_step_and_a_promotion(stack, control):
    route = control.start(weight=NEVER)
    latest = ask(stack, "responses").body.id
    control.change(weight=1.0)
    latest = ask(stack, "responses", previous_response_id=latest).body.id
    control.change(baseline=route.candidate, candidate=None, weight=0.0, previous=[route.baseline])
    ask(stack, "responses", previous_response_id=latest)
    ask(stack, "responses")

    assert [sent["model"] for sent in stack.provider_requests()] == ["support"] * 3 + ["support-v2"]
    assert [bool(row.rollout) for row in control.take(4)] == [True, False, False, False]


def test_a_conversation_from_before_a_promotion_can_still_go_on(stack, control):
    control.start(weight=NEVER)
    opened = ask(stack, "responses").body.id
    control.promote()
    stack.provider.script({"support-v2": {"error_rate": 1, "error_status": 400}})

    assert ask(stack, "responses", previous_response_id=opened).text == "This is support."
    control.take(2)


def test_a_request_that_an_edit_does_not_match_is_evidence_for_neither_arm(stack, control):
    control.start(Version(name="warm", model="support", prompt=Prompt("edit", "warm", find="curt")))

    assert ask(stack, system="Be curt.").version == "warm"
    assert ask(stack, system="Be brief.").version == "support"
    assert [sent["messages"][0]["content"] for sent in stack.provider_requests()] == ["Be warm.", "Be brief."]
    assert [bool(row.rollout) for row in control.take(2)] == [True, False]


@pytest.mark.parametrize("arm", ["candidate", "baseline"])
def test_an_edited_entry_gives_no_evidence_but_a_new_key_is_no_edit(stack, control, arm):
    baseline = control.start(**{arm: "edited"}).baseline.name
    before = control.arm("edited")
    stack.http.patch("/test/models/edited", json={"api_key": f"rotated for the {arm}", "rpm": 900})
    assert ask(stack).version != baseline
    stack.http.patch("/test/models/edited", json={"seed": len(arm)})

    assert ask(stack).version == baseline
    assert [bool(row.rollout) for row in control.take(2)] == [True, False]
    eventually(lambda: control.arm("edited") != before)


def test_an_unwatched_canary_gets_no_traffic(stack, control):
    control.start()
    assert ask(stack).version == "support-v2"
    stack.redis.call("DEL", keys.HEARTBEAT)
    stack.skip(30)

    assert ask(stack).version == "support"
    assert [bool(row.rollout) for row in control.take(2)] == [True, False]


def test_only_a_slice_that_the_policy_lists_is_kept(stack, control):
    control.start(policy={"checks": {"slices": {"names": ["billing"]}}})
    replies = [
        ask(stack, extra_headers={"x-litecanary-slice": name}) for name in ("billing", "ann@example.com")
    ]

    assert [row.slice for row in control.take(2)] == ["billing", ""]
    assert read(replies[0].request_id, SECRET).slice == "billing"


def test_a_client_cannot_choose_its_arm_or_hide_its_outcome(stack, control):
    control.start(weight=NEVER)
    forged = {"spend_logs_metadata": {"litecanary_version": "support-v2"}, "model_group": "support-v2"}
    options = {
        "extra_body": {"metadata": forged, "no-log": True},
        "extra_headers": {"x-litellm-call-id": "same"},
    }
    replies = [ask(stack, **options) for _ in range(2)]

    assert [row.version for row in control.take(2)] == ["support", "support"]
    assert replies[0].request_id != replies[1].request_id


def test_the_catalog_has_prices_and_no_credentials(stack, control):
    catalog = control.catalog()

    assert catalog.models["support"].deployments == [
        {"model": "openai/support", "api_base": stack.provider.api_base}
    ]
    assert (catalog.models["support"].input_price, catalog.models["unpriced"].input_price) == (1e-6, None)
    assert b"provider-secret" not in encode(catalog)


def test_a_model_with_no_price_has_no_cost(stack, control):
    control.start("unpriced")
    ask(stack)

    row = control.outcome()
    assert (row.cost, row.output_tokens) == (None, 3)


def test_an_admin_can_name_the_version_of_any_alias(stack, control):
    version = Version(name="terse", model="support-v2", prompt=Prompt("append", "Be terse."))
    stack.redis.call("HSET", keys.VERSIONS, "terse", encode(version))
    for name, arm in (("terse", control.arm(version)), ("claude", control.arm("claude"))):
        reply = ask(stack, model="plain", extra_headers={"x-litecanary-version": name})

        assert (reply.text, reply.version) == (f"This is {arm.version.model}.", name)
        assert reply.headers["x-litecanary-version-hash"] == arm.hash
    assert stack.provider_requests()[0]["messages"][0] == {"role": "system", "content": "Be terse."}


def test_a_named_version_has_no_cache_no_fallback_and_no_outcome(stack, control):
    control.start()
    named = {"extra_headers": {"x-litecanary-version": "sales"}, "extra_body": {"cache": {"use-cache": True}}}
    ask(stack, **named)
    stack.provider.script({"sales": {"error_rate": 1}})

    with pytest.raises(openai.InternalServerError):
        ask(stack, **named)
    assert [sent["model"] for sent in stack.provider_requests()] == ["sales", "sales"]
    assert not control.rest()


def test_naming_a_version_takes_an_admin_key_and_a_known_name(stack):
    with pytest.raises(openai.PermissionDeniedError, match="only an admin key"):
        ask(stack, key="sk-app", extra_headers={"x-litecanary-version": "support-v2"})
    with pytest.raises(openai.BadRequestError, match="no model or version named 'suport'"):
        ask(stack, extra_headers={"x-litecanary-version": "suport"})
    assert not stack.provider_requests()
