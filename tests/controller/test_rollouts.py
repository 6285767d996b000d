import msgspec
import pytest

from litecanary.models.events import CallRow
from litecanary.models.phase import Phase
from litecanary.store import keys
from litecanary.store.failed_requests import read_failures
from litecanary.store.leadership import Superseded
from tests.support.controller_harness import entry

JUDGE = {"model": "support-v3", "rubric": "Is it right?"}


def labels_counted(harness):
    return sum(len(delta.feedback) for delta in harness.deltas)


def test_a_good_candidate_climbs_every_stage(harness):
    harness.start(min_stage_time=2)

    rollout = harness.serve_until(lambda rollout: not rollout.phase.live)

    assert rollout.phase is Phase.PROMOTED
    assert [step.rollout.weight for step in harness.store.history("support")][::-1] == [0.05, 0.25, 0.5, 1, 1]
    assert (harness.route().baseline.name, harness.route().candidate) == ("support-v2", None)


def test_a_failing_candidate_is_rolled_back_with_its_evidence(harness):
    harness.start()

    rollout = harness.serve_until(lambda rollout: not rollout.phase.live, errors=0.5)

    assert rollout.phase is Phase.ROLLED_BACK
    assert (harness.route().baseline.name, harness.route().weight) == ("support", 0)
    last = next(harness.store.history("support"))
    assert [check.name for check in last.rollout.checks if check.verdict == "BLOCK"] == ["errors"]
    assert {bad.cause for bad in read_failures(harness.store, "support")} == {"provider_error"}


def test_with_no_traffic_it_waits_and_is_held_at_the_deadline(harness):
    harness.start(max_duration=20)
    harness.step()
    assert harness.state().rollout.phase is Phase.RUNNING

    harness.ahead += 20
    harness.step()

    assert harness.events() == ["started", "held"]


def test_a_breach_wins_while_paused(harness):
    harness.start()
    harness.command("pause")

    harness.serve(1000, errors=1)

    assert harness.events() == ["started", "paused", "rolled_back"]


def test_late_outcomes_of_an_earlier_rollout_are_no_evidence(harness):
    harness.start()
    earlier = harness.route()
    harness.command("rollback")
    harness.start()

    harness.worker.emit(outcomes=harness.worker.outcomes(2000, earlier, errors=1, started=harness.now()))
    harness.step()

    assert harness.state().rollout.phase is Phase.RUNNING
    assert harness.state().rollout.requests == {"baseline": 0, "candidate": 0}


def test_a_restart_neither_loses_nor_repeats_an_outcome(harness):
    harness.start(min_stage_time=600)
    harness.serve(300)
    harness.worker.serve(200, started=harness.now())

    harness.restart()
    harness.step()

    assert sum(harness.state().rollout.requests.values()) == sum(harness.state().served.values()) == 500


def test_a_retried_batch_counts_once_and_a_gap_shows(harness):
    harness.start(min_stage_time=600)
    rows = harness.worker.outcomes(100, harness.route(), started=harness.now())
    harness.worker.store.append(harness.worker.emit(outcomes=rows))
    next(harness.worker.numbers)

    harness.serve(10)

    assert sum(harness.state().served.values()) == 110
    assert sum(delta.lost_batches for delta in harness.deltas) == 1


def test_garbage_is_counted_and_skipped(harness):
    harness.start(min_stage_time=600)
    good = msgspec.json.decode(
        harness.worker.emit(outcomes=harness.worker.outcomes(1, harness.route(), started=harness.now()))
    )
    negative_latency = [*good["outcomes"][0][:8], -1]
    for fields in (
        ("batch", b"\xff{"),
        ("other", "x"),
        ("batch", "[" * 50_000),
        ("batch", msgspec.json.encode(good | {"format": 99, "number": 2})),
        ("batch", msgspec.json.encode(good | {"outcomes": [negative_latency], "number": 2})),
    ):
        harness.store.redis.call("XADD", keys.OUTCOMES, "*", *fields)

    harness.serve(10)

    assert sum(delta.unreadable for delta in harness.deltas) == 5
    assert sum(harness.state().served.values()) == 11


def test_feedback_counts_once_even_before_its_outcome_and_across_a_restart(harness):
    harness.start(min_stage_time=600)
    (row,) = harness.worker.outcomes(1, harness.route(), started=harness.now())
    label = harness.worker.label(row, 0.0)
    harness.worker.emit(feedback=[label, label])
    harness.step()
    harness.restart()

    harness.worker.emit(outcomes=[row], feedback=[label])
    harness.step()

    (quality,) = [check for check in harness.state().rollout.checks if check.name == "quality"]
    assert labels_counted(harness) == sum(quality.counts.values()) == 1
    assert [bad.request_id for bad in read_failures(harness.store, "support")] == [label.request_id]


def test_counted_feedback_is_forgotten_after_its_window(real_harness):
    real_harness.start()
    real_harness.worker.emit(
        feedback=[real_harness.worker.label(row, 1.0) for row in real_harness.serve(5000)]
    )
    real_harness.step()
    assert labels_counted(real_harness) == 5000
    assert real_harness.store.redis.call("KEYS", "*labels*")

    real_harness.ahead += 51 * 3600
    real_harness.step()

    assert not real_harness.store.redis.call("KEYS", "*labels*")


def test_the_judge_is_compared_with_users_on_the_same_requests(real_harness):
    real_harness.start(judge=JUDGE, min_stage_time=600)
    rows = [row for row in real_harness.serve(100) if not row.candidate][:3]
    label = real_harness.worker.label
    real_harness.worker.emit(feedback=[label(row, 1.0, "judge", f"id-{n}") for n, row in enumerate(rows)])
    real_harness.step()

    real_harness.worker.emit(
        feedback=[label(rows[0], 0.9, request_id="id-0"), label(rows[1], 0, request_id="id-1")]
    )
    real_harness.step()

    agreement = real_harness.state().rollout.agreement["support"]
    assert (agreement.compared, agreement.agreed) == (2, 1)


def test_background_calls_stop_at_the_spending_cap(real_harness):
    real_harness.start(judge=JUDGE, background={"max_spend": 1})
    call = CallRow("support", real_harness.route().rollout, "judge", "done", 0.6)

    real_harness.worker.emit(calls=[call])
    real_harness.step()
    assert real_harness.route().background
    real_harness.worker.emit(calls=[call])
    real_harness.step()

    assert not real_harness.route().background


def test_an_edited_entry_holds_the_rollout_until_it_is_restored(harness):
    harness.start()
    harness.worker.models["support-v2"] = entry("another-model")
    harness.worker.report()
    harness.step()

    assert harness.state().rollout.phase is Phase.HELD
    assert "behind support-v2 was edited" in harness.state().rollout.reason
    assert not harness.command("resume").ok
    assert not harness.command("promote", reason="anyway").ok
    harness.worker.models["support-v2"] = entry("support-v2")
    assert harness.command("resume").ok


def test_a_replaced_controller_cannot_write(harness):
    harness.start()
    stale = harness.loop
    harness.restart("successor")
    harness.worker.serve(1000, errors=1, started=harness.now())

    with pytest.raises(Superseded):
        stale.step()

    assert harness.events() == ["started"]
    harness.step()
    assert harness.events() == ["started", "rolled_back"]
    assert sum(harness.state().served.values()) == 1000


@pytest.mark.parametrize(
    ("flags", "event"), [({"shared_failure": False}, "rolled_back"), ({}, "stepped_back")]
)
def test_a_breach_in_the_backlog_wins_over_the_last_stages_clock(real_harness, flags, event):
    real_harness.start(stages=[50, 100], min_stage_time=10)
    real_harness.serve_until(lambda rollout: rollout.weight == 1)
    for _ in range(150):
        real_harness.worker.serve(1, started=real_harness.now())
    failed = real_harness.worker.outcomes(100, real_harness.route(), errors=1, started=real_harness.now())
    for row in failed:
        row.flags = flags
    real_harness.worker.emit(outcomes=failed)
    real_harness.ahead += 20

    real_harness.restart()
    real_harness.step()
    real_harness.step()

    assert real_harness.events()[-1] == event


def test_unusable_evidence_ends_its_own_rollout_and_no_other(real_harness):
    real_harness.start()
    assert real_harness.command("start", alias="support-v3", candidate="support-v2").ok
    real_harness.store.redis.call("HSET", keys.EVIDENCE, "support", b"\x00damaged")

    real_harness.restart()
    real_harness.step()

    assert real_harness.events() == ["started", "rolled_back"]
    assert "evidence is unusable" in real_harness.state().rollout.reason
    assert real_harness.store.state("support-v3").live


def test_a_rolled_back_model_is_barred_from_fallbacks(harness):
    harness.start()
    assert harness.route().reverted == ""

    harness.command("rollback")

    assert harness.route().reverted == "support-v2"


def test_a_waiting_pause_wins_over_the_last_stages_clock(real_harness):
    real_harness.start(stages=[50, 100], min_stage_time=10)
    real_harness.serve_until(lambda rollout: rollout.weight == 1)
    real_harness.ahead += 20
    real_harness.worker.serve(100, started=real_harness.now())

    assert real_harness.command("pause").ok

    assert real_harness.events()[-1] == "paused"


@pytest.mark.parametrize(("is_shared", "phase"), [(True, "running"), (False, "rolled_back")])
def test_an_outage_at_full_traffic_rolls_back_only_if_the_rescues_succeed(real_harness, is_shared, phase):
    real_harness.start(stages=[50, 100], min_stage_time=15)
    real_harness.serve_until(lambda rollout: rollout.weight == 1)
    real_harness.serve(400)
    rows = real_harness.worker.outcomes(100, real_harness.route(), errors=1, started=real_harness.now())
    for row in rows:
        row.flags = {"shared_failure": is_shared}

    real_harness.worker.emit(outcomes=rows)
    for _ in range(5):
        real_harness.step()

    assert (real_harness.state().rollout.stage, real_harness.state().rollout.phase) == (1, phase)
