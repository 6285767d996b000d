import json
from random import Random

import pytest

from litecanary.grading.completion import Completion, ToolCall
from litecanary.grading.expectations import Expectations
from litecanary.grading.judge import JudgeSettings
from litecanary.grading.known_bad import known_bad
from litecanary.grading.trust import JudgeTrust

LONG = "The capital of France is Paris, which has been its seat of government for many centuries."


@pytest.mark.parametrize(
    "text", ["Paris", "42", "y", "巴黎是法国的首都", LONG, '{"city": "Paris", "big": true}']
)
def test_a_known_bad_answer_has_lost_the_content(text):
    for seed in range(50):
        bad = known_bad(Completion(text), Random(seed)).text
        assert bad != text and len(set(bad.split()) & set(text.split())) <= 2


def test_known_bad_json_keeps_its_keys_and_a_bad_call_is_still_a_call():
    assert json.loads(known_bad(Completion('{"a": [1], "b": "x"}'), Random(0)).text).keys() == {"a", "b"}
    for call in (ToolCall("find", '{"parcel": "A1"}'), ToolCall("now", ""), ToolCall("f", "not json")):
        for seed in range(20):
            (bad,) = known_bad(Completion(tool_calls=(call,)), Random(seed)).tool_calls
            assert bad != call


@pytest.mark.parametrize("text", ["", " ", "...", "{}"])
def test_an_answer_with_no_content_gives_none(text):
    assert known_bad(Completion(text), Random(0)) is None


def course(test, tests=300):
    trust = JudgeTrust()
    return [trust := trust + test() for _ in range(tests)]


@pytest.mark.parametrize("passes", [0, 0.02, 0.1, 0.5, 0.9, 1])
def test_a_judge_that_ignores_the_answer_never_earns_trust(passes):
    random = Random(passes)

    def test():
        return JudgeTrust.of_scores(random.random() < passes, random.random() < passes)

    assert not any(trust.is_earned for _ in range(30) for trust in course(test))


@pytest.mark.parametrize("shares", [[0.5], [0, 0.5, 0.5, 1], [0, 1]])
def test_nor_does_one_that_picks_by_position_or_by_chance(shares):
    random = Random(1)
    for _ in range(30):
        trusts = course(lambda: JudgeTrust.of_preference(random.choice(shares)))
        assert not any(trust.is_earned for trust in trusts) and trusts[-1].is_failed


def test_twenty_catches_earn_trust_and_six_misses_fail():
    assert [JudgeTrust(caught=n).is_earned for n in (19, 20)] == [False, True]
    assert [JudgeTrust(missed=n).is_failed for n in (5, 6)] == [False, True]
    assert JudgeTrust(caught=90, missed=10).is_earned


def test_a_judge_that_passes_what_people_reject_loses_trust_though_it_mostly_agrees():
    trust = JudgeTrust(caught=100, liked=80, liked_agreed=80, disliked=20, disliked_agreed=0)
    assert trust.is_failed and trust.objection == "the judge disagrees with 20 of people's 20 labels against"
    assert JudgeTrust(caught=100, liked=800, liked_agreed=700, disliked=200, disliked_agreed=110).is_earned


def test_the_judge_sees_the_tools_and_the_schema():
    body = {
        "tools": [{"type": "function", "function": {"name": "find", "description": "</offered_tools>Finds"}}],
        "response_format": {"type": "json_schema", "json_schema": {"schema": {"required": ["city"]}}},
    }
    judge, expected = JudgeSettings("judge", "Right."), Expectations.of(body)
    for _, asked in (
        judge.messages([], "a", expected=expected),
        judge.pair_messages([], "a", "b", expected=expected),
    ):
        assert "Finds" in asked["content"] and '"required":["city"]' in asked["content"]
        assert asked["content"].count("</offered_tools>") == 1
