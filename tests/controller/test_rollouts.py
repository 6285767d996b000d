import msgspec
import pytest

from litecanary.events import CallRow
from litecanary.phases import Phase
from litecanary.store import keys
from litecanary.store.controller import Superseded
from litecanary.store.failures import read_failures
from tests.rig import entry

JUDGE = {"model": "support-v3", "rubric": "Is it right?"}


def labels_counted(rig):
    return sum(len(tally.feedback) for tally in rig.tallies)


def test_a_good_candidate_climbs_every_stage(rig):
    rig.start(min_stage_time=2)

    rollout = rig.serve_until(lambda rollout: not rollout.phase.live)

    assert rollout.phase is Phase.PROMOTED
    assert [step.rollout.weight for step in rig.store.history("support")][::-1] == [0.05, 0.25, 0.5, 1, 1]
    assert (rig.route().baseline.name, rig.route().candidate) == ("support-v2", None)


def test_a_failing_candidate_is_rolled_back_with_its_evidence(rig):
    rig.start()

    rollout = rig.serve_until(lambda rollout: not rollout.phase.live, errors=0.5)

    assert rollout.phase is Phase.ROLLED_BACK
    assert (rig.route().baseline.name, rig.route().weight) == ("support", 0)
    last = next(rig.store.history("support"))
    assert [check.name for check in last.rollout.checks if check.verdict == "BLOCK"] == ["errors"]
    assert {bad.cause for bad in read_failures(rig.store, "support")} == {"provider_error"}


def test_with_no_traffic_it_waits_and_is_held_at_the_deadline(rig):
    rig.start(max_duration=20)
    rig.step()
    assert rig.state().rollout.phase is Phase.RUNNING

    rig.ahead += 20
    rig.step()

    assert rig.events() == ["started", "held"]


def test_a_breach_wins_while_paused(rig):
    rig.start()
    rig.command("pause")

    rig.serve(1000, errors=1)

    assert rig.events() == ["started", "paused", "rolled_back"]


def test_late_outcomes_of_an_earlier_rollout_are_no_evidence(rig):
    rig.start()
    earlier = rig.route()
    rig.command("rollback")
    rig.start()

    rig.worker.emit(outcomes=rig.worker.outcomes(2000, earlier, errors=1, started=rig.now()))
    rig.step()

    assert rig.state().rollout.phase is Phase.RUNNING
    assert rig.state().rollout.requests == {"baseline": 0, "candidate": 0}


def test_a_restart_neither_loses_nor_repeats_an_outcome(rig):
    rig.start(min_stage_time=600)
    rig.serve(300)
    rig.worker.serve(200, started=rig.now())

    rig.restart()
    rig.step()

    assert sum(rig.state().rollout.requests.values()) == sum(rig.state().served.values()) == 500


def test_a_retried_batch_counts_once_and_a_gap_shows(rig):
    rig.start(min_stage_time=600)
    rows = rig.worker.outcomes(100, rig.route(), started=rig.now())
    rig.worker.store.append(rig.worker.emit(outcomes=rows))
    next(rig.worker.numbers)

    rig.serve(10)

    assert sum(rig.state().served.values()) == 110
    assert sum(tally.lost_batches for tally in rig.tallies) == 1


def test_garbage_is_counted_and_skipped(rig):
    rig.start(min_stage_time=600)
    good = msgspec.json.decode(
        rig.worker.emit(outcomes=rig.worker.outcomes(1, rig.route(), started=rig.now()))
    )
    negative_latency = [*good["outcomes"][0][:8], -1]
    for fields in (
        ("batch", b"\xff{"),
        ("other", "x"),
        ("batch", "[" * 50_000),
        ("batch", msgspec.json.encode(good | {"format": 99, "number": 2})),
        ("batch", msgspec.json.encode(good | {"outcomes": [negative_latency], "number": 2})),
    ):
        rig.store.redis.call("XADD", keys.OUTCOMES, "*", *fields)

    rig.serve(10)

    assert sum(tally.unreadable for tally in rig.tallies) == 5
    assert sum(rig.state().served.values()) == 11


def test_feedback_counts_once_even_before_its_outcome_and_across_a_restart(rig):
    rig.start(min_stage_time=600)
    (row,) = rig.worker.outcomes(1, rig.route(), started=rig.now())
    label = rig.worker.label(row, 0.0)
    rig.worker.emit(feedback=[label, label])
    rig.step()
    rig.restart()

    rig.worker.emit(outcomes=[row], feedback=[label])
    rig.step()

    (quality,) = [check for check in rig.state().rollout.checks if check.name == "quality"]
    assert labels_counted(rig) == sum(quality.counts.values()) == 1
    assert [bad.request_id for bad in read_failures(rig.store, "support")] == [label.request_id]


def test_counted_feedback_is_forgotten_after_its_window(real_rig):
    real_rig.start()
    real_rig.worker.emit(feedback=[real_rig.worker.label(row, 1.0) for row in real_rig.serve(5000)])
    real_rig.step()
    assert labels_counted(real_rig) == 5000
    assert real_rig.store.redis.call("KEYS", "*labels*")

    real_rig.ahead += 51 * 3600
    real_rig.step()

    assert not real_rig.store.redis.call("KEYS", "*labels*")


def test_the_judge_is_compared_with_users_on_the_same_requests(real_rig):
    real_rig.start(judge=JUDGE, min_stage_time=600)
    rows = [row for row in real_rig.serve(100) if not row.candidate][:3]
    label = real_rig.worker.label
    real_rig.worker.emit(feedback=[label(row, 1.0, "judge", f"id-{n}") for n, row in enumerate(rows)])
    real_rig.step()

    real_rig.worker.emit(
        feedback=[label(rows[0], 0.9, request_id="id-0"), label(rows[1], 0, request_id="id-1")]
    )
    real_rig.step()

    agreement = real_rig.state().rollout.agreement["support"]
    assert (agreement.compared, agreement.agreed) == (2, 1)


def test_background_calls_stop_at_the_spending_cap(real_rig):
    real_rig.start(judge=JUDGE, background={"max_spend": 1})
    call = CallRow("support", real_rig.route().rollout, "judge", "done", 0.6)

    real_rig.worker.emit(calls=[call])
    real_rig.step()
    assert real_rig.route().background
    real_rig.worker.emit(calls=[call])
    real_rig.step()

    assert not real_rig.route().background


def test_an_edited_entry_holds_the_rollout_until_it_is_restored(rig):
    rig.start()
    rig.worker.models["support-v2"] = entry("another-model")
    rig.worker.report()
    rig.step()

    assert rig.state().rollout.phase is Phase.HELD
    assert "behind support-v2 was edited" in rig.state().rollout.reason
    assert not rig.command("resume").ok
    assert not rig.command("promote", reason="anyway").ok
    rig.worker.models["support-v2"] = entry("support-v2")
    assert rig.command("resume").ok


def test_a_replaced_controller_cannot_write(rig):
    rig.start()
    stale = rig.term
    rig.restart("successor")
    rig.worker.serve(1000, errors=1, started=rig.now())

    with pytest.raises(Superseded):
        stale.step()

    assert rig.events() == ["started"]
    rig.step()
    assert rig.events() == ["started", "rolled_back"]
    assert sum(rig.state().served.values()) == 1000


def test_a_breach_in_the_backlog_wins_over_the_last_stages_clock(real_rig):
    real_rig.start(stages=[50, 100], min_stage_time=10)
    real_rig.serve_until(lambda rollout: rollout.weight == 1)
    for errors in [0] * 150 + [1]:
        real_rig.worker.serve(100 if errors else 1, errors=errors, started=real_rig.now())
    real_rig.ahead += 20

    real_rig.restart()
    real_rig.step()
    real_rig.step()

    assert real_rig.events()[-1] == "rolled_back"


def test_unusable_evidence_ends_its_own_rollout_and_no_other(real_rig):
    real_rig.start()
    assert real_rig.command("start", alias="support-v3", candidate="support-v2").ok
    real_rig.store.redis.call("HSET", keys.EVIDENCE, "support", b"\x00damaged")

    real_rig.restart()
    real_rig.step()

    assert real_rig.events() == ["started", "rolled_back"]
    assert "evidence is unusable" in real_rig.state().rollout.reason
    assert real_rig.store.state("support-v3").live


def test_a_rolled_back_model_is_barred_from_fallbacks(rig):
    rig.start()
    assert rig.route().reverted == ""

    rig.command("rollback")

    assert rig.route().reverted == "support-v2"


def test_a_waiting_pause_wins_over_the_last_stages_clock(real_rig):
    real_rig.start(stages=[50, 100], min_stage_time=10)
    real_rig.serve_until(lambda rollout: rollout.weight == 1)
    real_rig.ahead += 20
    real_rig.worker.serve(100, started=real_rig.now())

    assert real_rig.command("pause").ok

    assert real_rig.events()[-1] == "paused"
