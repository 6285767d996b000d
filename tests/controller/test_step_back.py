"""Streams that break at 100%, in the controller."""

import pytest

from litecanary.reporting.next_steps import advice
from litecanary.reporting.stages import stage_track


@pytest.fixture
def at_full(harness):
    harness.start(stages=[25, 100], min_stage_time=60, approval_before=[100])
    harness.command("advance")
    wait(harness, 20)
    harness.serve_until(lambda rollout: rollout.weight == 1 or wait(harness, 5))
    return harness


def wait(harness, seconds):
    harness.ahead += seconds
    harness.worker.report()
    harness.step()


def break_streams(harness, *versions):
    rows = harness.worker.outcomes(60, harness.route(), started=harness.now())
    for row in rows:
        row.failure = "broken_stream" if row.version in versions else ""
    harness.worker.emit(outcomes=rows)
    harness.step()


def steps(harness):
    return [event for event in harness.events() if not event.startswith(("baseline_", "health_"))][3:]


def test_an_outage_of_both_versions_steps_back_and_the_rollout_then_goes_on(at_full):
    break_streams(at_full, "support", "support-v2")

    step = next(iter(at_full.store.history("support")))
    assert (step.headline(), at_full.route().weight) == ("support: stepped back support-v2 at 50%", 0.5)
    assert step.reason.startswith("Stepped back from 100% because ")
    assert "broken_stream" in step.reason
    assert advice(step) == ["support-v2 serves 50% of traffic, and support the rest."]
    assert stage_track(at_full.state().rollout)[-1].name == "100%, stepped back to 50%"

    at_full.restart()
    for _ in range(5):
        break_streams(at_full, "support", "support-v2")
        wait(at_full, 20)
    assert (at_full.route().weight, at_full.state().rollout.obstacle) == (0.5, "outage")

    at_full.serve_until(lambda rollout: rollout.phase != "running" or wait(at_full, 10))
    assert steps(at_full) == ["stepped_back", "advanced", "promoted"]
    returned = next(step for step in at_full.store.history("support") if step.event == "advanced")
    assert returned.reason.startswith("The even split did not show the candidate at fault.")


def test_a_candidate_that_alone_breaks_streams_is_rolled_back(at_full):
    break_streams(at_full, "support-v2")
    break_streams(at_full, "support-v2")

    assert steps(at_full) == ["stepped_back", "rolled_back"]
    assert "at an even split it then failed 100%, and the baseline 0%" in at_full.state().rollout.reason
    assert "broken_stream" in at_full.state().rollout.reason


def test_a_paused_rollout_steps_back_and_stays_paused(at_full):
    at_full.command("pause")

    break_streams(at_full, "support", "support-v2")

    assert steps(at_full) == ["paused", "stepped_back"]
    assert (at_full.state().rollout.phase, at_full.route().weight) == ("paused", 0.5)
