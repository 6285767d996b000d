"""Changed votes and shared failures, from the gateway's rows to the decision."""

import pytest

from litecanary.store.failed_requests import read_failures


def quality(harness):
    harness.ahead += 5
    harness.step()
    return next(check for check in harness.state().rollout.checks if check.name == "quality")


def vote(harness, rows, score):
    labels = [harness.worker.label(row, score, request_id=f"id-{id(row)}") for row in rows]
    harness.worker.emit(feedback=labels)


@pytest.mark.parametrize("restart", [False, True])
def test_the_latest_vote_counts(real_harness, restart):
    harness = real_harness
    harness.start(stages=[50, 100], min_stage_time=600)
    rows = harness.serve(16)
    changed = [row for row in rows if row.candidate]

    vote(harness, rows, 1.0)
    if restart:
        harness.step()
        harness.restart()
    vote(harness, changed, 0.0)
    vote(harness, changed, 0.25)

    found = quality(harness)
    assert (found.baseline, found.candidate) == pytest.approx((1, 0.25))
    assert sum(found.counts.values()) == 16
    assert len(list(read_failures(harness.store, "support"))) == len(changed)


def test_a_changed_vote_changes_the_agreement_with_the_judge(real_harness):
    real_harness.start(judge={"model": "support-v3", "rubric": "Is it right?"}, min_stage_time=600)
    row = next(row for row in real_harness.serve(20) if not row.candidate)
    scores = [("quality", 1.0), ("judge", 1.0), ("quality", 0.0)]

    real_harness.worker.emit(
        feedback=[real_harness.worker.label(row, score, name, "id") for name, score in scores]
    )
    real_harness.step()

    agreement = real_harness.state().rollout.agreement["support"]
    assert (agreement.compared, agreement.agreed) == (1, 0)


@pytest.mark.parametrize(("shared", "phase"), [(True, "running"), (False, "rolled_back")])
def test_failures_at_full_traffic_roll_back_only_if_the_baseline_answered(real_harness, shared, phase):
    harness = real_harness
    harness.start(stages=[50, 100], min_stage_time=20)
    harness.serve_until(lambda rollout: rollout.weight == 1)
    rows = harness.worker.outcomes(100, harness.route(), errors=1, started=harness.now())
    for row in rows:
        row.flags["shared_failure"] = shared

    harness.worker.emit(outcomes=rows)
    harness.step()

    assert harness.state().rollout.phase == phase
