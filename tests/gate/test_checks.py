import numpy as np
import pytest
from scipy import stats

from litecanary.errors import InputError
from litecanary_gate import GatePolicy
from tests.gate.builders import check, compare, paired, run


def outcome(policy=None, **counts):
    return compare(*map(run, paired(**counts)), **(policy or {}))


@pytest.mark.parametrize(
    ("lost", "gained", "verdict"), [(20, 30, "PASS"), (40, 25, "INCONCLUSIVE"), (80, 10, "BLOCK")]
)
def test_the_interval_against_the_margin_gives_the_verdict(lost, gained, verdict):
    report = outcome(both=500 - lost - gained, lost=lost, gained=gained)
    assert report.verdict == verdict
    assert check(report, "overall").estimate == pytest.approx((gained - lost) / 500)
    assert (report.worse, report.better) == (lost, gained)


def test_fifty_perfect_examples_prove_too_little_and_the_report_says_how_many_would():
    report = outcome(both=50)
    # Wilson's bound on an unseen loss is z² / (n + z²), which reaches 3 points at 125.
    assert (report.verdict, report.needed) == ("INCONCLUSIVE", {"overall": 75})
    assert "75 more examples" in check(report, "overall").detail
    assert [outcome(both=size).verdict for size in (124, 125)] == ["INCONCLUSIVE", "PASS"]


@pytest.mark.parametrize(("lost", "gained", "verdict"), [(6, 6, "PASS"), (12, 4, "BLOCK")])
def test_the_examples_asked_for_do_settle_the_check(lost, gained, verdict):
    report = outcome(both=100 - lost - gained, lost=lost, gained=gained)
    assert verdict in check(report, "overall").detail
    times = -(-(100 + report.needed["overall"]) // 100)
    verdicts = [
        outcome(both=(100 - lost - gained) * n, lost=lost * n, gained=gained * n).verdict
        for n in (times - 2, times)
    ]
    assert verdicts == ["INCONCLUSIVE", verdict]


def test_no_number_of_examples_is_promised_for_an_estimate_on_the_margin():
    report = outcome(both=97, lost=3)
    assert report.needed == {}
    assert "too near the limit" in check(report, "overall").detail


def test_a_gain_overall_does_not_excuse_a_broken_slice():
    baseline, candidate = paired(both=300, lost=20, gained=60)
    slices = ["main"] * 300 + ["french"] * 20 + ["main"] * 60
    report = compare(run(baseline, slice=slices), run(candidate))
    assert {c.name: c.verdict for c in report.checks} == {
        "overall": "PASS",
        "slice main": "PASS",
        "slice french": "BLOCK",
    }


def test_a_small_slice_cannot_pass():
    baseline, candidate = paired(both=300, gained=20)
    slices = ["main"] * 300 + ["rare"] * 20
    runs = run(baseline, slice=slices), run(candidate, slice=slices)
    assert compare(*runs).needed == {"slice rare": 10}
    assert compare(*runs, min_slice_size=20).verdict == "PASS"


def test_the_floor_is_held_against_the_low_end():
    assert check(outcome({"floor": 0.75}, both=80, neither=20), "floor").verdict == "BLOCK"
    assert check(outcome({"floor": 0.75}, both=800, neither=200), "floor").verdict == "PASS"
    assert check(outcome({"floor": 0.9}, both=20), "floor").verdict == "BLOCK"


def test_one_failed_repeat_of_a_must_pass_case_blocks_and_is_listed_first():
    ids, flags = ["a", "a", "z", "z"], [0, 0, 1, 1]
    report = compare(run([1, 1, 1, 1], ids, must_pass=flags), run([0, 0, 1, 0], ids, must_pass=flags))
    assert (report.verdict, check(report, "must_pass").detail) == ("BLOCK", "the candidate fails z")
    assert [(example.id, example.candidate) for example in report.regressions] == [("z", 0.5), ("a", 0)]


def test_a_graded_must_pass_case_needs_full_marks_unless_the_policy_says_less():
    runs = run([1, 1], must_pass=[1, 0]), run([0.9, 1])
    assert check(compare(*runs), "must_pass").verdict == "BLOCK"
    assert check(compare(*runs, must_pass_score=0.8), "must_pass").verdict == "PASS"


def test_a_must_pass_case_that_was_not_run_has_not_passed():
    report = compare(run([1, 1], must_pass=[0, 1]), run([1]))
    assert check(report, "must_pass").verdict == "INCONCLUSIVE"


def test_failed_calls_of_the_baseline_do_not_flatter_the_candidate():
    scores = [0] * 100 + [1] * 400
    assert compare(run(scores), run(scores)).verdict == "PASS"
    report = compare(run(scores, errors=[1] * 100 + [0] * 400), run(scores))
    assert report.verdict == "INCONCLUSIVE"
    assert "failed calls" in check(report, "overall").detail


def test_two_runs_that_fail_everything_do_not_pass():
    assert "broken grader" in check(outcome(neither=300), "complete").detail


def amounts(measure, factor, size=600, typical=1.0):
    random = np.random.default_rng(5)
    baseline, candidate = typical * random.lognormal(0, 0.4, size) * random.lognormal(0, 0.1, (2, size))
    return run([1] * size, **{measure: baseline}), run([1] * size, **{measure: candidate * factor})


@pytest.mark.parametrize(
    ("measure", "factor", "verdict"),
    [
        ("cost", 1.0, "PASS"),
        ("cost", 1.1, "INCONCLUSIVE"),
        ("cost", 1.3, "BLOCK"),
        ("latency", 0.95, "PASS"),
        ("latency", 1.15, "INCONCLUSIVE"),
        ("latency", 1.5, "BLOCK"),
    ],
)
def test_cost_and_latency_are_judged_the_same_three_ways(measure, factor, verdict):
    report = compare(*amounts(measure, factor))
    assert (report.verdict, check(report, measure).verdict) == (verdict, verdict)


def test_the_latency_interval_agrees_with_resampling_the_quantiles():
    baseline, candidate = amounts("latency", 1.1, size=1500)
    theirs = stats.bootstrap(
        (baseline.latency, candidate.latency),
        lambda old, new, axis: np.quantile(new, 0.95, axis) / np.quantile(old, 0.95, axis) - 1,
        paired=True,
        n_resamples=2000,
        method="percentile",
        rng=1,
    ).confidence_interval
    assert check(compare(baseline, candidate), "latency").interval == pytest.approx(tuple(theirs), abs=0.015)


def test_a_slow_tail_blocks_though_the_median_is_unchanged():
    baseline, candidate = amounts("latency", 1.0)
    candidate.latency[::8] *= 20
    assert compare(baseline, candidate).verdict == "BLOCK"


def test_a_few_milliseconds_never_decide():
    assert compare(*amounts("latency", 2.0, typical=0.005)).verdict == "PASS"


def test_a_handful_of_calls_says_nothing_of_the_tail():
    report = compare(run([1] * 40, latency=[1] * 40), run([1] * 40, latency=[1] * 40))
    assert report.needed["latency"] == 72 - 40  # 0.95 ** 72 is the first power under 2.5%


def test_failed_calls_do_not_make_the_candidate_cheaper():
    failed = np.arange(200) < 100
    report = compare(run([1] * 200, cost=[1] * 200), run(~failed, cost=1.5 * ~failed, errors=failed))
    assert check(report, "cost").estimate == pytest.approx(0.5)


def test_a_cost_on_one_side_only_cannot_pass():
    runs = run([1] * 200, cost=[1] * 200), run([1] * 200)
    assert "the candidate has no cost" in check(compare(*runs), "cost").detail
    assert [compare(*runs, cost=mode).verdict for mode in ("on", "watch", False)] == [
        "INCONCLUSIVE",
        "PASS",
        "PASS",
    ]


def test_a_bare_number_is_the_allowed_increase():
    assert compare(*amounts("cost", 1.3), cost=0.5).verdict == "PASS"


@pytest.mark.parametrize("settings", [{"margin": 3}, {"flor": 0.7}, {"scale": [5, 1]}, {"floor": True}])
def test_an_impossible_policy_is_refused_by_name(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        GatePolicy.parse(settings)
