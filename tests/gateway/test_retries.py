"""A rescue beside LiteLLM's retries, a caller's own limits, and answers that never come."""

from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from tests.gateway.test_litellm_features import logged_calls
from tests.support.sdk_clients import APIS, ask, send
from tests.support.servers import eventually

FAILS = {"error_rate": 1}
THREE_TRIES = {"num_retries": 2}


def called(stack):
    return [sent["model"] for sent in stack.provider_requests()]


def next_calls(stack, count):
    models = []
    eventually(lambda: models.extend(called(stack)) or len(models) >= count)
    return models


@pytest.mark.parametrize(("api", "stream"), [("chat", False), ("responses", True), ("messages", False)])
def test_a_rescue_does_not_wait_for_the_candidates_back_off(stack, control, api, stream):
    control.start()
    stack.provider.script({"support-v2": {"answer": "<busy>"}})
    reply = ask(stack, api, stream=stream, extra_body={"num_retries": 1})

    assert (reply.text, reply.version) == ("This is support.", "support")
    row = control.outcome()
    assert called(stack) == ["support-v2", "support", "support-v2"]
    assert (row.failure, row.status_code, row.rescued) == ("rate_limit", 429, True)
    assert (row.request_id, row.flags["shared_failure"]) == (reply.request_id, False)


def test_nor_does_it_wait_for_the_retry_of_a_stream_that_opened_and_died(stack, control):
    control.start("claude")
    stack.provider.script({"claude": {"answer": "<dies>"}})

    assert ask(stack, "messages", stream=True, extra_body={"num_retries": 1}).text == "This is support."
    assert control.outcome().failure
    assert called(stack)[:2] == ["claude", "support"]


@pytest.mark.parametrize("stream", [False, True])
def test_a_rescue_beside_a_retry_is_billed_to_the_alias(stack, control, stream):
    rollout = control.start().rollout
    stack.provider.script({"support-v2": {"answer": "<busy>"}})
    ask(stack, stream=stream, extra_body={"num_retries": 1})
    control.outcome()

    (call,) = eventually(lambda: logged_calls(stack, rollout))
    assert (call["model_group"], call["notes"]["litecanary_version"]) == ("support", "support")
    assert call["response_cost"] > 0


def test_a_rare_long_call_is_sent_once_and_fails_only_if_it_fails(stack, control):
    control.start(alias="backup", weight=1e-12)
    for _ in range(24):
        ask(stack, model="backup")
    control.take(24)
    long = {"Think": {"delay": 6.5}}
    stack.provider.script({"backup": {"when": long}, "support-v2": {"when": {**long, "Fail": FAILS}}})
    called(stack)
    with ThreadPoolExecutor(3) as pool:
        replies = [pool.submit(ask, stack, model="backup", question="Think.")]
        eventually(lambda: called(stack))
        control.change(weight=1.0)
        replies += [pool.submit(ask, stack, model="backup", question=text) for text in ("Think.", "Fail.")]

    assert [reply.result().version for reply in replies] == ["backup", "support-v2", "backup"]
    assert sorted(called(stack)) == ["backup", "support-v2", "support-v2"]
    rows = sorted((row.candidate, row.failure) for row in control.take(3))
    assert rows == [(False, ""), (True, ""), (True, "provider_error")]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("weight", [1.0, 1e-12], ids=["candidate", "baseline"])
def test_a_failed_try_that_a_retry_makes_good_is_a_failure_in_neither_arm(stack, control, weight, stream):
    control.start(weight=weight)
    stack.provider.script({"support-v2" if weight == 1 else "support": {"answer": "<busy once>"}})
    question = f"On {weight}, {stream}?"

    assert ask(stack, question=question, stream=stream, extra_body=THREE_TRIES).version == "support"
    row = control.outcome()
    assert (row.failure, row.candidate, row.rescued) == ("", weight == 1, weight == 1)
    assert "shared_failure" not in row.flags


def test_a_retrying_candidate_still_answers_when_the_baseline_is_down(stack, control):
    control.start()
    stack.provider.script(
        {"support-v2": {"answer": "<busy once>"}, "support": {**FAILS, "error_status": 404}}
    )

    assert ask(stack, question="Anyone there?", extra_body=THREE_TRIES).version == "support-v2"
    row = control.outcome()
    assert (row.failure, row.rescued) == ("", False)


@pytest.mark.parametrize("alias", ["retried-by-policy", "retried-by-entry"])
def test_the_candidate_gets_as_many_tries_as_its_alias(stack, control, alias):
    control.start(alias=alias)
    stack.provider.script({alias: FAILS, "support-v2": FAILS})
    with pytest.raises(openai.InternalServerError):
        ask(stack, model=alias)

    assert control.outcome().flags["shared_failure"]
    assert sorted(called(stack)) == [alias, alias, "support-v2", "support-v2"]


def test_a_rescue_ends_with_the_callers_time_out(stack, control):
    control.start()
    stack.provider.script({"support-v2": {**FAILS, "delay": 1}, "support": {"delay": 1.8}})
    with pytest.raises(openai.APIStatusError) as raised:
        ask(stack, extra_body={"timeout": 2})

    assert raised.value.status_code == 408
    assert not control.outcome().rescued


def test_a_hang_is_rescued_within_the_callers_time_out(stack, control):
    control.start(alias="backup-v2")
    stack.provider.script({"support-v2": {"delay": 60}})

    assert ask(stack, model="backup-v2", extra_body={"timeout": 4, **THREE_TRIES}).version == "backup-v2"
    row = control.outcome()
    assert (row.failure, row.rescued) == ("timeout", True)
    assert row.latency < 4
    # The retries outlive the caller, and must not reach the provider during the next test.
    assert sorted(next_calls(stack, 4)) == ["backup-v2", *["support-v2"] * 3]


def test_a_silent_candidate_is_rescued_and_a_slow_baseline_is_no_failure(stack, control):
    control.start(alias="slow", weight=1e-12)
    stack.provider.script({"slow": {"answer": "At last.", "when": {"Think": {"delay": 3}}}})
    stack.provider.script({"support-v2": {"answer": "<silent>", "when": {"hang": {"delay": 60}}}})
    with ThreadPoolExecutor(6) as pool:
        slow = pool.submit(ask, stack, model="slow", question="Think.", extra_body={"reasoning": {"a": 1}})
        eventually(lambda: called(stack))
        control.change(weight=1.0)
        waiting = [pool.submit(ask, stack, api, model="slow", stream=True) for api in APIS]
        waiting.append(pool.submit(ask, stack, model="slow", question="hang"))
        assert next_calls(stack, 5) == ["support-v2"] * 5
        stack.skip(400)

    assert slow.result().version == "slow"
    assert [reply.result().text for reply in waiting] == ["At last."] * 5
    rows = sorted((row.candidate, row.failure, row.rescued) for row in control.take(6))
    assert rows == [(False, "", False)] + [(True, "timeout", True)] * 5


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("api", "model"), [("chat", "support-v2"), ("messages", "chat-only")])
def test_an_answer_that_the_callers_token_limit_cut_is_not_sent_twice(stack, control, api, model, stream):
    control.start(model, alias="judge")
    stack.provider.script({model: {"answer": "<cut>"}})
    reply = ask(stack, api, model="judge", stream=stream, **({"max_tokens": 5} if api == "chat" else {}))

    assert (reply.version, called(stack)) == (model, [model])
    row = control.outcome()
    assert (row.failure, row.rescued, row.flags["shared_failure"]) == ("empty", False, True)


def test_it_is_rescued_if_the_baseline_has_answered_within_that_limit_and_without_reasoning(stack, control):
    control.start(alias="unpriced", weight=1e-12)
    ask(stack, model="unpriced", max_tokens=20)
    control.outcome()
    control.change(weight=1.0)
    stack.provider.script({"support-v2": {"answer": "<cut>"}})

    versions = [ask(stack, model="unpriced", max_tokens=limit).version for limit in (20, 5)]
    assert versions == ["unpriced", "support-v2"]


@pytest.mark.parametrize(
    ("api", "model"),
    [("chat", "chat-only"), ("chat", "claude"), ("messages", "claude"), ("responses", "support-v2")],
)
def test_a_stream_of_reasoning_and_no_answer_is_rescued_while_nothing_has_been_sent(
    stack, control, api, model
):
    control.start(model)
    stack.provider.script({model: {"answer": "<thinks>"}})
    reply = ask(stack, api, stream=True)

    assert reply.text == "This is support."
    assert "Let me think" not in str(reply.body)
    row = control.outcome()
    assert (row.failure, row.rescued) == ("empty", True)


def test_reasoning_is_not_kept_from_the_caller_while_the_model_thinks_on(stack, control):
    control.start("chat-only")
    stack.provider.script({"chat-only": {"answer": "<thinks on>"}})
    raw = send(stack, stream=True)

    assert raw.headers["x-litecanary-version"] == "chat-only"
    assert not control.rest()
    stack.provider.client.post("/go-on")
    deltas = [choice.delta for event in raw.parse() for choice in event.choices]
    said = "".join(getattr(delta, "reasoning_content", None) or delta.content or "" for delta in deltas)
    assert said == "Let me think.Here is the answer."
    assert control.outcome().failure == ""
