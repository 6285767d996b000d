"""A grader that broke down has said nothing of the answer, whatever its tool then records."""

import pytest

from litecanary_gate import Selection, gate, read_results
from tests.gate.builders import check, json_lines, scores_by_id

GOOD, BAD = {"pass": True}, {"pass": False, "reason": "Rude", "assertion": {"metric": "tone"}}
MARKED = {"pass": False, "reason": "?", "metadata": {"graderError": True}, "assertion": {"metric": "facts"}}
UNPARSED = "Could not extract JSON from llm-rubric response"


def promptfoo(name, *assertions, **more):
    success = all(assertion["pass"] for assertion in assertions)
    row = {"provider": {"id": "m"}, "prompt": {"label": "p"}, "vars": {"q": name}, "success": success}
    grade = {"pass": success, "componentResults": assertions}
    return row | {"response": {"output": "Hi"}, "score": float(success), "gradingResult": grade} | more


def test_a_grader_that_failed_on_the_baseline_cannot_pass_a_worse_candidate(write):
    before = [MARKED] * 30 + [GOOD] * 170
    after = [GOOD] * 184 + [BAD] * 16
    paths = [
        write(name, json_lines(*(promptfoo(f"q{n}", grade) for n, grade in enumerate(grades))))
        for name, grades in (("a.jsonl", before), ("b.jsonl", after))
    ]
    report = gate(*paths)
    assert "the baseline has no score for 30 examples" in check(report, "complete").detail
    assert report.verdict != "PASS"
    assert report.better == 0


@pytest.mark.parametrize(
    ("row", "score"),
    [
        (promptfoo("q", GOOD, MARKED), None),
        (promptfoo("q", {"pass": False, "reason": UNPARSED}), None),
        (promptfoo("q", {"pass": False, "reason": "API error: 429 Too Many Requests"}), None),
        (promptfoo("q", {"pass": False, "componentResults": [MARKED]}), None),
        (promptfoo("q", BAD, MARKED, testCase={"threshold": 0.5}), None),
        (promptfoo("q", BAD, gradingResult=None, failureReason=2, error="The grader threw"), None),
        (promptfoo("q", BAD, MARKED), 0),
        (promptfoo("q", {"pass": False, "reason": "The answer mentions an API error"}), 0),
        (promptfoo("q", BAD, gradingResult=None, failureReason=2, response={"error": "500"}), 0),
    ],
)
def test_promptfoo_json(write, row, score):
    assert scores_by_id(read_results(write("a.jsonl", json_lines(row)))) == [("q", score)]


@pytest.mark.parametrize(("scorer", "score"), [("score", None), ("facts", None), ("tone", 0)])
def test_promptfoo_metrics_are_unscored_only_by_their_own_grader(write, scorer, score):
    path = write("a.jsonl", json_lines(promptfoo("q", BAD, MARKED, namedScores={"tone": 0, "facts": 0})))
    assert scores_by_id(read_results(path, Selection(scorer=scorer))) == [("q", score)]


def inspect(name, explanation):
    return {"id": name, "input": name, "scores": {"qa": {"value": "I", "explanation": explanation}}}


def deepeval(name, error):
    metric = {"name": "Steps", "success": False, "error": error}
    return {"name": name, "input": name, "success": False, "trace": {"llmSpans": [{"metricsData": [metric]}]}}


@pytest.mark.parametrize(
    "content",
    [
        f"q,[m] p,Status,Score,Grader Reason\na,Hi,FAIL,0,{UNPARSED}\nb,Hi,FAIL,0,Rude\n",
        f'q,[m] p\na,"[FAIL] (0.00) {UNPARSED}\n---\nHi"\nb,"[FAIL] (0.00) Rude\n---\nHi"\n',
        f'q,[m] p\na,"[FAIL] (0.00) Hi\n\nFail Reason: {UNPARSED}"\n'
        'b,"[FAIL] (0.00) API error\n\nFail Reason: Rude"\n',
        {
            "status": "success",
            "eval": {"model": "m"},
            "samples": [inspect("a", "Grade not found in model output: Hm"), inspect("b", "GRADE: I")],
        },
        {"testCases": [deepeval("a", "Timed out"), deepeval("b", None)]},
        "id,score,judge_error\na,0,Timed out\nb,0,\n",
    ],
)
def test_other_formats(write, content):
    assert scores_by_id(read_results(write("results", content))) == [("a", None), ("b", 0)]
