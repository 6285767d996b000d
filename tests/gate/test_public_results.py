"""Real files, against the figures that their tools and authors reported."""

import json
import re

import pytest

from litecanary.errors import InputError
from litecanary_gate import GatePolicy, Selection, gate, read_results
from tests.gate.builders import check

NAMES = {
    "candidate overall >= floor": "floor",
    "overall vs baseline": "overall",
    "must-pass cases failed": "must_pass",
}


@pytest.mark.parametrize("size", [600, 760])
@pytest.mark.parametrize("letter", "abc")
def test_the_reference_verdicts_come_out(public_data, size, letter):
    folder, name = public_data / "reference-gate", f"set-{size}/candidate-{letter}.csv"
    expected = json.loads((folder / "expected.json").read_text())[name]
    report = gate(folder / f"set-{size}/baseline.csv", folder / name, GatePolicy(floor=0.75))
    assert (report.verdict, len(report.checks)) == (expected["verdict"], len(expected["checks"]))
    for listed in expected["checks"]:
        ours = check(report, NAMES.get(listed["check"], listed["check"].split(" (")[0]))
        figures = [float(figure) for figure in re.findall(r"[-+]?[\d.]+", listed["estimate"])]
        assert ours.verdict == listed["verdict"]
        assert [ours.estimate, *(ours.interval or ())] == pytest.approx(figures, abs=0.02)


def test_the_gpqa_pair_gives_its_published_difference(public_data):
    report = gate(public_data / "paired/gpqa-5-epochs.csv", baseline_system="mini", candidate_system="nano")
    overall = check(report, "overall")
    assert (report.examples, round(overall.estimate, 3)) == (198, 0.059)
    assert overall.interval == pytest.approx((0.004, 0.113), abs=0.003)


def test_the_biased_judge_is_corrected(public_data):
    paths = [public_data / f"reference-gate/biased-judge/{side}.csv" for side in ("baseline", "candidate")]
    assert check(gate(*paths, fields={"audit": "none"}), "overall").interval == pytest.approx(
        (0.021, 0.068), abs=0.002
    )
    overall = check(gate(*paths), "overall")
    assert (overall.verdict, round(overall.estimate, 3)) == ("INCONCLUSIVE", -0.016)
    assert overall.interval == pytest.approx((-0.016 - 0.043, -0.016 + 0.043), abs=0.005)


def test_graded_ratings_give_their_reported_passes(public_data):
    report = gate(
        public_data / "paired/rag-prompt-change.csv", policy=GatePolicy(pass_mark=4), scorer="groundedness"
    )
    overall = check(report, "overall")
    assert (overall.baseline, overall.candidate, report.clusters) == (193 / 200, 194 / 200, 38)
    assert check(report, "latency").counts["candidate"] == 200


@pytest.mark.parametrize(
    ("name", "passes", "rows"),
    [
        ("promptfoo/v3-two-prompts.json", [4, 4], 4),
        ("promptfoo/v2-library-output.json", [1] * 8, 2),
        ("promptfoo/old-json-headers.csv", [2, 3], 5),
        ("promptfoo/old-text-to-sql.csv", [2, 2, 2, 1, 1, 2, 2, 2, 3, 1], 3),
        *((f"regenerated/promptfoo-0.126-tickets.{form}", [48, 64], 68) for form in ("csv", "jsonl")),
        *(
            (f"regenerated/promptfoo-0.126-repeat-error.{form}", [4, 7], 10)
            for form in ("csv", "json", "jsonl")
        ),
        ("regenerated/inspect-0.3.299-zstd-2-epochs.eval", [3], 4),
        ("inspect/arc-easy-qwen.json", [1], 3),
        ("inspect/arc-easy-sonnet.json", [5], 5),
        ("inspect/popularity-2-epochs.eval", [3], 4),
        ("inspect/popularity-10.eval", [8], 10),
        ("inspect/popularity-100.eval", [63], 100),
        ("inspect/popularity-cancelled.json", [2], 3),
        ("lm-eval/gsm8k-base", [2], 3),
        ("lm-eval/gsm8k-tuned", [1], 3),
        ("lm-eval/mmlu-pro-plus-base", [6], 9),
        ("lm-eval/mmlu-pro-plus-tuned", [3], 9),
        ("deepeval/pytest-names.json", [2], 2),
        ("deepeval/vendor-sample-unwrapped.json", [0], 1),
    ],
)
def test_totals_match_the_tools_own(public_data, name, passes, rows):
    for number, passed in enumerate(passes, 1):
        results = read_results(public_data / "eval-formats" / name, Selection(system=f"@{number}"))
        assert (results.scores.sum(), len(results.ids)) == (passed, rows)


@pytest.mark.parametrize(
    ("baseline", "candidate", "cause"),
    [
        (
            "inspect/arc-easy-sonnet.json",
            "inspect/arc-easy-qwen.json",
            "the candidate lacks 2 examples (4, 5)",
        ),
        ("inspect/popularity-10.eval", "inspect/popularity-cancelled.json", "cancelled"),
        ("lm-eval/gsm8k-base", "lm-eval/gsm8k-tuned", "3 of 100"),
    ],
)
def test_real_runs_that_were_cut_short_say_so(public_data, baseline, candidate, cause):
    report = gate(*(public_data / "eval-formats" / name for name in (baseline, candidate)))
    assert cause in check(report, "complete").detail


def test_a_real_unscored_log_is_refused(public_data):
    with pytest.raises(InputError, match="has no scores"):
        read_results(public_data / "eval-formats/inspect/popularity-10-unscored.eval")
