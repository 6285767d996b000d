import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from litecanary.models.version import Prompt, Version
from tests.support.provider import PREAMBLE, TEXT
from tests.support.sdk_clients import APIS, QUESTION, ask
from tests.support.servers import eventually

JUDGE = {"model": "judge", "rubric": "The answer is polite.", "sample_rate": 1, "params": {"temperature": 0}}
PASSES = {"answer": "Verdict: PASS", "output_tokens": 1000, "when": {"Go away": {"answer": "Verdict: FAIL"}}}
SHADOW = {"weight": 0.0, "shadow": True, "policy": {"shadow": {"sample_rate": 1}}}
PROMPTED = Version(name="v2", model="support-v2", prompt=Prompt("append", "Secret orders."))


@pytest.mark.parametrize("api", APIS)
def test_the_judge_scores_an_answer_blind_to_its_version(stack, control, api):
    route = control.start(PROMPTED, policy={"judge": JUDGE})
    stack.provider.script({"judge": PASSES, "support-v2": {"answer": "Go away now."}})
    reply = ask(stack, api, stream=True, key="sk-app")

    (label,) = control.take(1, "feedback")
    assert (label.name, label.score, label.request_id) == ("judge", 0.0, reply.request_id)
    assert (label.rollout, label.candidate, label.started) == (route.rollout, True, control.outcome().started)
    control.take(2, "calls")
    _, asked, _ = stack.provider_requests()
    assert (asked["model"], asked["temperature"]) == ("judge", 0)
    assert all(text in str(asked) for text in (QUESTION, "Go away now.", "The answer is polite."))
    assert not any(text in str(asked) for text in ("Secret orders", "v2"))
    assert not any(text in str(control.batches) for text in (QUESTION, "Go away"))


def test_a_slow_judge_is_asked_twice_before_the_background_calls_finish(stack, control):
    control.start(policy={"judge": JUDGE})
    stack.provider.script({"judge": {**PASSES, "delay": 1}})
    ask(stack)
    eventually(lambda: stack.http.post("/test/finish-background-calls").json())

    assert [sent["model"] for sent in stack.provider_requests()] == ["support-v2", "judge", "judge"]


def test_the_judge_gets_every_message_of_a_response(stack, control):
    control.start(policy={"judge": JUDGE})
    stack.provider.script({"judge": PASSES, "support-v2": {"answer": "<preamble>"}})
    ask(stack, "responses")

    control.take(1, "feedback")
    graded = str(stack.provider_requests()[1])
    assert (PREAMBLE in graded, TEXT in graded) == (True, True)
    control.take(2, "calls")  # the answer, and a known-bad one


@pytest.mark.parametrize(
    "script", [{"error_rate": 1}, {"answer": "Hard to say."}], ids=["down", "unreadable"]
)
def test_a_judge_that_fails_gives_no_score(stack, control, script):
    control.start(policy={"judge": JUDGE})
    stack.provider.script({"judge": script})

    assert ask(stack).version == "support-v2"
    assert control.take(1, "calls")[0].result == "failed"
    assert not control.rest("feedback", wait=0.1)


def test_the_judge_is_not_charged_to_the_callers_key_nor_logged(stack, control):
    control.start(policy={"judge": JUDGE})
    stack.provider.script({"judge": {**PASSES, "output_tokens": 200_000}})
    for _ in range(2):
        ask(stack, key="sk-other-budget")
        call, _ = control.take(2, "calls")

    assert (call.purpose, call.result, call.cost) == ("judge", "done", pytest.approx(0.8, abs=0.001))
    assert "judge" not in (stack.folder / "calls.jsonl").read_text()


def test_calls_over_the_concurrency_cap_are_shed_and_no_request_waits(stack, control):
    control.start(policy={"judge": JUDGE, "background": {"max_concurrency": 2}})
    stack.provider.script({"judge": {**PASSES, "delay": 1.5}})
    with ThreadPoolExecutor(5) as pool:
        list(pool.map(lambda _: ask(stack), range(5)))
    answered_at = time.time()

    assert sorted(call.result for call in control.take(7, "calls")) == ["done"] * 4 + ["shed"] * 3
    assert all(batch.sent_at > answered_at for batch in control.batches if batch.feedback)


@pytest.mark.parametrize("route", [{"policy": {"judge": JUDGE}}, SHADOW], ids=["judge", "shadow"])
def test_nothing_is_called_once_the_spending_cap_is_reached(stack, control, route):
    control.start(**route, background=False)
    ask(stack)

    assert not control.rest("calls")
    assert len(stack.provider_requests()) == 1


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("stream", [False, True])
def test_a_shadow_copy_goes_to_the_candidate_and_the_user_gets_the_baseline(stack, control, api, stream):
    route = control.start(PROMPTED, **SHADOW)
    stack.provider.script({"support-v2": {"refusal_rate": 1}})

    assert ask(stack, api, stream=stream, key="sk-app").text == "This is support."
    (pair,) = control.take(1, "pairs")
    assert (pair.rollout, pair.failed, pair.refused) == (route.rollout, (False, False), (False, True))
    assert pair.cost[1] == control.take(1, "calls")[0].cost > 0
    assert control.outcome().rollout == ""
    original, copy = stack.provider_requests()
    assert (copy["model"], "Secret orders" in str(copy), copy.get("store", False)) == (
        "support-v2",
        True,
        False,
    )
    assert copy.keys() - {"store", "instructions"} <= original.keys()


def test_a_shadow_pair_has_the_judges_scores_or_the_failure(stack, control):
    control.start(**{**SHADOW, "policy": {"shadow": {"sample_rate": 1}, "judge": JUDGE}})
    for script, failed, score in [
        ({"answer": "Go away."}, (False, False), (1.0, 0.0)),
        ({"error_rate": 1}, (False, True), (None, None)),
    ]:
        stack.provider.script({"judge": PASSES, "support-v2": script})
        ask(stack)

        (pair,) = control.take(1, "pairs")
        assert (pair.failed, pair.score) == (failed, score)
    assert not control.rest("feedback", wait=0)


@pytest.mark.parametrize(("otherwise", "result"), [("FAIL", (True, False)), ("PASS", (False, True))])
def test_the_judge_is_tested_with_a_known_bad_answer_that_gives_no_label(stack, control, otherwise, result):
    control.start(policy={"judge": JUDGE})
    script = {"answer": f"Verdict: {otherwise}", "when": {"This is support-v2": {"answer": "Verdict: PASS"}}}
    stack.provider.script({"judge": script})
    ask(stack, tools=[{"type": "function", "function": {"name": "find", "description": "Finds a parcel."}}])

    assert [(call.caught, call.missed) for call in control.take(2, "calls")] == [(False, False), result]
    assert [label.score for label in control.take(1, "feedback")] == [1.0]
    assert "Finds a parcel." in str(stack.provider_requests()[-1]["messages"])


def test_equal_answers_in_shadow_need_no_judge(stack, control):
    control.start(**{**SHADOW, "policy": {"shadow": {"sample_rate": 1}, "judge": JUDGE}})
    stack.provider.script({"support-v2": {"answer": "This is  support. "}})
    ask(stack, extra_headers={"x-litellm-session-id": "visit-1"})

    (pair,) = control.take(1, "pairs")
    assert pair.equal and pair.unit
    assert [call.purpose for call in control.rest("calls")] == ["shadow"]


def test_a_request_that_acts_or_keeps_state_is_never_copied(stack, control):
    control.start(**SHADOW)
    opened = ask(stack, "responses", tools=[{"type": "web_search"}]).body.id
    ask(stack, "responses", previous_response_id=opened)
    ask(stack, "responses", conversation="conv_1")

    assert not control.rest("calls")
    assert {sent["model"] for sent in stack.provider_requests()} == {"support"}
