import numpy as np
import pytest

from litecanary.errors import InputError
from litecanary_gate import gate
from tests.gate.builders import check, compare, run


def judged(audited, size=4000):
    """The candidate is truly 10 points worse, and the judge passes most of its bad answers."""
    random = np.random.default_rng(0)
    draw = random.random(size)
    runs = []
    for rate, false_pass in ((0.8, 0.1), (0.7, 0.6)):
        truth = draw < rate
        scores = random.random(size) < np.where(truth, 0.95, false_pass)
        runs.append(run(scores, audit=np.where(np.arange(size) < audited, truth, np.nan)))
    return runs


def test_an_audit_unmasks_a_flattered_candidate():
    assert compare(*judged(0)).verdict == "PASS"
    report = compare(*judged(1000))
    low, high = check(report, "overall").interval
    assert report.verdict == "BLOCK"
    assert low < -0.10 < high
    assert report.baseline.audit.false_pass == pytest.approx(0.1, abs=0.05)
    assert report.candidate.audit.false_pass == pytest.approx(0.6, abs=0.07)
    assert report.candidate.audit.false_fail == pytest.approx(0.05, abs=0.02)


def test_the_interval_is_as_wide_as_the_audit_is_uncertain():
    baseline, candidate = judged(400)
    errors = ((candidate.audit - candidate.scores) - (baseline.audit - baseline.scores))[:400]
    truth = (candidate.audit - baseline.audit)[:400]
    # The variance of a two-phase sample's difference estimator.
    expected = 1.96 * np.sqrt(truth.var() / 4000 + errors.var() * (1 / 400 - 1 / 4000))
    low, high = check(compare(baseline, candidate), "overall").interval
    assert (high - low) / 2 == pytest.approx(expected, rel=0.1)


def test_a_tiny_audit_that_finds_no_fault_does_not_clear_the_judge():
    perfect = run([1] * 2000, audit=[1] * 20 + [np.nan] * 1980)
    assert compare(perfect, perfect).verdict == "INCONCLUSIVE"


def test_a_full_audit_replaces_the_judge():
    runs = judged(300, size=300)
    trusted = compare(*(run(each.audit) for each in runs), floor=0.5)
    for ours, theirs in zip(compare(*runs, floor=0.5).checks, trusted.checks, strict=True):
        assert ours.interval == pytest.approx(theirs.interval, abs=1e-6)


def test_a_slice_with_no_trusted_label_cannot_pass():
    both = run([1] * 400, audit=[1] * 200 + [np.nan] * 200, slice=["seen"] * 200 + ["unseen"] * 200)
    report = compare(both, both)
    assert [check(report, f"slice {name}").verdict for name in ("seen", "unseen")] == ["PASS", "INCONCLUSIVE"]


def test_a_trusted_label_overrules_the_judge_on_a_must_pass_case():
    report = compare(run([1, 1], audit=[1, 1], must_pass=[1, 0]), run([1, 1], audit=[0, 1]))
    assert check(report, "must_pass").verdict == "BLOCK"


def test_an_audit_of_one_system_is_refused():
    with pytest.raises(InputError, match="only the candidate has trusted labels"):
        compare(run([1, 0]), run([1, 0], audit=[1, 1]))


def test_trusted_labels_may_come_in_a_file_of_their_own(write):
    labels = write("audit.csv", "id,baseline,candidate\nq0000,pass,fail\nq0001,pass,pass\n")
    report = gate(run([1] * 10), run([1] * 10), audit=labels)
    assert check(report, "overall").estimate == pytest.approx(-0.5)
    with pytest.raises(InputError, match="does not have: q0001"):
        gate(run([1]), run([1]), audit=labels)
