"""Brings the alias `support` into each state that a person may find it in."""

import json

from msgspec.structs import replace

from litecanary.models.events import CallRow

JUDGED = {"judge": {"model": "support-v3", "rubric": "Is it right?"}, "background": {"max_spend": 1}}


def start_in_the_past(harness, seconds=120):
    """Each step takes a second, and the views go by the wall clock."""
    harness.ahead = -seconds
    harness.restart()


def emit(harness, count, alias="support", **changes):
    """Requests whose rows differ, for the candidate, by `changes`."""
    rows = harness.worker.outcomes(count, harness.worker.routes()[alias], started=harness.now())
    rows = [replace(row, **changes) if row.candidate else row for row in rows]
    harness.worker.emit(outcomes=rows)
    harness.step()
    return rows


def start(harness, alias="support", candidate="support-v2", **policy):
    policy = json.dumps({"min_stage_time": 0} | policy)
    reply = harness.command("start", alias=alias, candidate=candidate, policy=policy, by="release-team")
    assert reply.ok, reply.message


def until(harness, done, alias="support", **changes):
    for _ in range(100):
        emit(harness, 200, alias, **changes)
        if done(harness.store.state(alias).rollout):
            return
    raise AssertionError(harness.store.state(alias).rollout.reason)


def awaiting_approval(harness, alias="support"):
    start(harness, alias, approval_before=[25], max_duration=100)
    until(harness, lambda rollout: rollout.awaits_approval, alias)


def pass_the_deadline(harness, alias="support"):
    """In steps short enough for the heartbeat not to lapse."""
    while harness.store.state(alias).rollout.phase == "running":
        harness.ahead += 20
        harness.worker.report()
        harness.step()


def held_without_approval(harness, alias="support"):
    awaiting_approval(harness, alias)
    pass_the_deadline(harness, alias)


def held(harness, alias="support"):
    start(harness, alias, max_duration=30)
    emit(harness, 100, alias)
    pass_the_deadline(harness, alias)


def paused(harness, alias="support"):
    start(harness, alias)
    emit(harness, 400, alias)
    assert harness.command("pause", alias=alias, by="oncall", reason="a customer's demo").ok


def capped(harness, alias="support"):
    start(harness, alias, **JUDGED)
    emit(harness, 400, alias)
    rollout = harness.store.state(alias).rollout
    harness.worker.emit(calls=[CallRow(alias, rollout.id, "judge", "done", cost=1.5)])
    harness.step()


def over_the_ceiling(harness, alias="support"):
    """Too few failures for a rollback, and too many to advance."""
    start(harness, alias, stages=[50, 100], checks={"errors": {"margin": 0.3}})
    harness.worker.serve(400, alias, errors=0.2, started=harness.now())
    harness.step()


def failing_after_a_good_record(harness, alias="support"):
    assert harness.command("pin", alias=alias, version="support-v2", reason="tested").ok
    for turn in range(60):
        rows = harness.worker.outcomes(200, harness.worker.routes()[alias], started=harness.now())
        failure = "provider_error" if turn >= 40 else ""
        harness.worker.emit(
            outcomes=[replace(row, failure=failure) if n % 2 else row for n, row in enumerate(rows)]
        )
        harness.ahead += 10
        harness.worker.report()
        harness.step()


def quality_watched(harness, alias="support"):
    start(harness, alias, stages=[50, 100], min_stage_time=600, checks={"quality": "watch"})
    for _ in range(3):
        rows = emit(harness, 200, alias)
        scores = [float(index % 10 < (2 if row.candidate else 8)) for index, row in enumerate(rows)]
        harness.worker.emit(feedback=list(map(harness.worker.label, rows, scores)))
        harness.step()
