"""Keys, budgets, guardrails, the cache and the logs work as they did without the plugin."""

import json
import uuid

import openai
import pytest

from litecanary.models.request_id import read
from litecanary.models.version import Version
from tests.support.manual_controller import SECRET
from tests.support.sdk_clients import APIS, ask
from tests.support.servers import eventually

GUARDED = {"extra_body": {"guardrails": ["no-passwords"]}}


def logged_calls(stack, rollout):
    path = stack.folder / "calls.jsonl"
    calls = map(json.loads, path.read_text().splitlines() if path.exists() else [])
    return [call for call in calls if (call["notes"] or {}).get("litecanary_rollout") == rollout]


def test_a_key_that_is_limited_to_the_alias_still_is(stack, control):
    control.start()
    assert ask(stack, key="sk-app").version == "support-v2"
    with pytest.raises(openai.APIStatusError, match="support-v2"):
        ask(stack, key="sk-app", model="support-v2")
    control.outcome()


def test_a_rate_limit_on_the_alias_counts_a_rescued_request_once(stack, control):
    control.start()
    stack.provider.script({"support-v2": {"error_rate": 1}})
    for _ in range(3):
        ask(stack, key="sk-three-a-minute")
    with pytest.raises(openai.RateLimitError):
        ask(stack, key="sk-three-a-minute")

    assert len(control.rest()) == 3  # the fourth reached no version


def test_a_budget_on_the_alias_fills_with_the_candidates_spend(stack, control):
    route = control.start()
    stack.provider.script({"support-v2": {"output_tokens": 200_000}})  # 80 cents
    ask(stack, key="sk-budget")
    eventually(lambda: logged_calls(stack, route.rollout))
    control.rest()

    with pytest.raises(openai.APIStatusError, match=r"(?i)budget"):
        ask(stack, key="sk-budget")


def test_a_guardrails_block_of_an_answer_is_a_refusal(stack, control):
    control.start()
    stack.provider.script({"support-v2": {"answer": "It is hunter2."}})
    with pytest.raises(openai.BadRequestError, match="that is a password"):
        ask(stack, **GUARDED)

    row = control.outcome()
    assert (row.failure, row.refused) == ("", True)


def test_a_guardrail_checks_the_rescue_and_a_blocked_question_is_no_outcome(stack, control):
    control.start()
    stack.provider.script({"support-v2": {"error_rate": 1}, "support": {"answer": "It is hunter2."}})
    for question in ("Is it hunter2?", "What is it?"):
        with pytest.raises(openai.BadRequestError, match="that is a password"):
            ask(stack, question=question, **GUARDED)

    assert [(row.failure, row.refused) for row in control.rest()] == [("provider_error", False)]


def test_refusals_are_read_from_the_opening_words_and_the_policys_patterns(stack, control):
    control.start(policy={"checks": {"refusals": {"patterns": ["^das kann ich nicht"]}}})
    for answer in ("I'm sorry, but I can't help with that.", "Das kann ich nicht sagen.", "Gladly."):
        stack.provider.script({"support-v2": {"answer": answer}})
        ask(stack, stream=True)

    assert [row.refused for row in control.take(3)] == [True, True, False]


@pytest.mark.parametrize("stream", [False, True])
def test_the_cache_keeps_versions_and_tenants_apart_and_a_hit_is_no_evidence(stack, control, stream):
    question = str(uuid.uuid4())

    def cached(tenant):
        cache = {"use-cache": True, "namespace": tenant}
        reply = ask(stack, question=question, stream=stream, extra_body={"cache": cache})
        is_evidence = bool(control.outcome().rollout)
        assert is_evidence == read(reply.request_id, SECRET).evidence
        return reply.version, len(stack.provider_requests()), is_evidence

    # LiteLLM leaves a provider's own parameters out of its cache key.
    control.start(Version(name="v2", model="support", params={"top_k": 5}))
    assert [cached("a"), cached("a"), cached("b")] == [("v2", 1, True), ("v2", 0, False), ("v2", 1, True)]
    control.roll_back()
    assert [cached("a"), cached("a")] == [("support", 1, False), ("support", 0, False)]


def test_a_rescue_is_not_cached_as_the_candidates_answer(stack, control):
    control.start()
    options = {"question": str(uuid.uuid4()), "extra_body": {"cache": {"use-cache": True}}}
    stack.provider.script({"support-v2": {"error_rate": 1}})
    ask(stack, **options)
    control.outcome()
    stack.provider.script({"support-v2": {"answer": "Mended."}})

    assert ask(stack, **options).text == "Mended."
    control.outcome()


@pytest.mark.parametrize("api", APIS)
def test_litellms_logs_name_the_alias_the_version_and_the_request(stack, control, api):
    route = control.start()
    reply = ask(stack, api)

    (call,) = eventually(lambda: logged_calls(stack, route.rollout))
    assert (call["model_group"], call["notes"]["litecanary_version"]) == ("support", "support-v2")
    assert call["notes"]["litecanary_request_id"] == reply.request_id
    assert "litecanary" not in str(stack.provider_requests())


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("script", "billed"),
    [({"error_rate": 1}, ["support"]), ({"answer": "<empty>"}, ["support", "support-v2"])],
    ids=["500", "empty"],
)
def test_a_rescue_is_billed(stack, control, script, billed, stream):
    route = control.start()
    stack.provider.script({"support-v2": script})
    ask(stack, stream=stream, **GUARDED)
    control.outcome()

    eventually(lambda: len(logged_calls(stack, route.rollout)) >= len(billed), 5)
    calls = logged_calls(stack, route.rollout)
    assert sorted(call["notes"]["litecanary_version"] for call in calls) == billed
    assert sorted(call["model"].removeprefix("openai/") for call in calls) == billed
    assert all(call["response_cost"] > 0 for call in calls)
