"""After a promotion, through the real proxy."""

import time

import openai
import pytest
from msgspec.structs import replace

from litecanary.models.request_id import read
from litecanary.models.rollback_window import Fallback
from tests.support.manual_controller import SECRET
from tests.support.sdk_clients import APIS, ask

FAILING = {"error_rate": 1}


def promote(control, started=None, **settings):
    fallback = Fallback(control.start(**(started or {})).baseline, time.time() + 3600)
    control.promote()
    return control.change(previous=[fallback.previous], fallback=replace(fallback, **settings))


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("stream", [False, True])
def test_the_previous_version_rescues_a_failed_call(stack, control, api, stream):
    route = promote(control)
    stack.provider.script({"support-v2": FAILING})

    assert ask(stack, api, stream=stream, model="support").text == "This is support."
    row = control.outcome()
    assert (row.version, row.rollout, row.candidate, row.weight) == ("support-v2", route.rollout, True, 1)
    assert (row.rescued, row.flags["shared_failure"]) == (True, False)


def test_with_no_controller_there_is_no_holdback_but_still_a_rescue(stack, control):
    control.beat(0.001)
    promote(control, holdback=0.5)
    time.sleep(1.5)
    assert {ask(stack, model="support").version for _ in range(12)} == {"support-v2"}

    stack.provider.script({"support-v2": FAILING})
    assert ask(stack, model="support").version == "support"


@pytest.mark.parametrize("settings", [{"holdback": 0.5}, {"use": "probe"}], ids=["holdback", "probe"])
def test_a_share_goes_to_the_previous_version_and_its_failures_reach_no_caller(stack, control, settings):
    route = promote(control, **settings)
    replies = [ask(stack, model="support") for _ in range(20)]
    assert {reply.version for reply in replies} == {"support", "support-v2"}
    claims = [read(reply.request_id, SECRET) for reply in replies]
    expected = (route.rollout, True) if "holdback" in settings else ("", False)
    assert {(claim.rollout, claim.evidence) for claim in claims} == {expected}

    stack.provider.script({"support": FAILING})
    assert {ask(stack, model="support").version for _ in range(12)} == {"support-v2"}


def test_a_probe_marks_the_calls_that_it_cannot_move(stack, control):
    promote(control, use="probe")

    assert {ask(stack, model="support", web_search_options={}).version for _ in range(8)} == {"support-v2"}
    assert {row.left_out for row in control.take(8, "outcomes")} == {"provider_state"}


def test_the_judge_goes_on_scoring_both_versions_under_a_holdback(stack, control):
    judge = {"model": "judge", "rubric": "The answer is polite.", "sample_rate": 1}
    route = promote(control, {"policy": {"judge": judge}}, holdback=0.5)
    stack.provider.script({"judge": {"answer": "Verdict: PASS"}})

    versions = {reply.request_id: reply.version for reply in (ask(stack) for _ in range(16))}

    labels = control.take(16, "feedback")
    assert {(label.rollout, label.candidate, versions[label.request_id]) for label in labels} == {
        (route.rollout, True, "support-v2"),
        (route.rollout, False, "support"),
    }


@pytest.mark.parametrize("case", ["ended", "failing", "edited"])
def test_the_previous_version_gets_no_call_once_it_is_out(stack, control, case):
    edited = replace(control.arm("support"), entry="another")
    promote(
        control,
        **{"ended": {"ends_at": 1}, "failing": {"use": "nothing"}, "edited": {"previous": edited}}[case],
    )
    stack.provider.script({"support-v2": FAILING})

    with pytest.raises(openai.APIError):
        ask(stack, model="support")
    assert {request["model"] for request in stack.provider_requests()} == {"support-v2"}
