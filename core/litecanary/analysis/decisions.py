"""The rules that roll a rollout back, hold it or move it on, in the order in which they are tried."""

import math

from litecanary.analysis import explain
from litecanary.analysis.check_suite import CheckSuite
from litecanary.analysis.checks import factory
from litecanary.analysis.checks.base import CheckContext
from litecanary.analysis.checks.malformed import doubtful_sessions
from litecanary.analysis.checks.preconditions import (
    batch_began_in_stage,
    in_outage,
    missing_requests,
    next_change,
    traffic_obstacle,
)
from litecanary.analysis.checks.recheck import failed_calls, is_baseline_failing, shared_outage
from litecanary.analysis.checks.sample_ratio import mismatch
from litecanary.analysis.checks.worse_sessions import worse_sessions
from litecanary.analysis.recheck import MOST_RECHECKS, Recheck
from litecanary.models.answers import Change
from litecanary.models.phase import Phase
from litecanary.models.rollout import UNTRUSTED_JUDGE


def evaluate(suite: CheckSuite, may_promote: bool) -> None:
    state, schedule = suite.state, suite.state.schedule
    state.evidence.clamp_times(state.now)
    if state.in_outage and schedule.unevaluated and state.phase is Phase.RUNNING:
        state.exclude_time(state.now - schedule.evaluated_at)
    if state.current_stage.kind == "full" and not state.served_batch:
        _time_from_batch(suite)
    if state.recheck and state.recheck.is_running:
        _time_from_outage(suite, state.recheck)
    suite.forget_results()
    context = suite.context()
    state.in_outage, state.awaits_approval = in_outage(context), False
    state.known_signals = factory.known_signals(context, state.known_signals)
    if check := suite.blocking(context):
        if suite.may_be_outage(context, check):
            _step_back(suite, context)
        else:
            state.end(Phase.ROLLED_BACK, explain.rolled_back(context, check, state.requests[1]))
        return
    if not state.changes and (changes := suite.changes_in(context)):
        found = [Change(one.trait, one.gap > 0) for one in changes]
        state.hold_for(found, explain.changed(context, changes, state.requests[1]))
    due = _run(suite, context, may_promote) if state.phase is Phase.RUNNING else math.inf
    if context.close_call:  # some checks block only on requests that have had time to end
        due = min(due, context.outcomes.next_settling())
    schedule.done(state.now, due, close_call=context.close_call)
    suite.forget_results()


def review_promotion(suite: CheckSuite, ends_at: float) -> None:
    """The same tests go on, and they may be read at any time, so the error rate covers this time too."""
    state = suite.state
    state.evidence.clamp_times(state.now)
    due = state.failures.note(state.now, is_failing=suite.is_failing())
    suite.forget_results()
    context = suite.context()
    if check := suite.blocking(context):
        since = state.now - ends_at + suite.policy.rollback_window
        state.end(Phase.ROLLED_BACK, explain.promotion_undone(context, check, since))
    elif state.now >= ends_at:
        state.end(Phase.PROMOTED, state.cause)
    due = min(due, context.outcomes.next_settling()) if context.close_call else due
    state.schedule.done(state.now, due, close_call=context.close_call)


def _step_back(suite: CheckSuite, context: CheckContext) -> None:
    state = suite.state
    state.step_back(failed_calls(context), context.usual_errors)
    if state.recheck and state.recheck.number > MOST_RECHECKS:
        state.hold(suite.policy, explain.failed_repeatedly(state.recheck))


def _time_from_outage(suite: CheckSuite, recheck: Recheck) -> None:
    """A step back lasts until either version has been well for a stage's time: outages come in bursts."""
    context = suite.context()
    recheck.saw_outage = recheck.saw_outage or is_baseline_failing(context)
    if (failed_at := shared_outage(context)) is not None:
        suite.state.entered = max(suite.state.entered, failed_at)


def _time_from_batch(suite: CheckSuite) -> None:
    """Where traffic comes in batches, the last stage's time runs from the start of one."""
    state, context = suite.state, suite.context()
    if batch_began_in_stage(context):
        state.entered = max(state.entered, state.evidence.activity.resumed_at)
        state.served_batch = not missing_requests(context)


def _run(suite: CheckSuite, context: CheckContext, may_promote: bool) -> float:
    """Moves a running rollout on if it can. Returns when to evaluate again if nothing new is observed."""
    state, policy = suite.state, suite.policy
    stage_ends = context.stage_ends
    if fault := mismatch(context, certain=True):
        state.hold(policy, f"Held because the split is wrong: {fault}")
        return math.inf
    if check := suite.blocking_bill_check(context):
        cause = explain.costs_more(context, check, suite.results(), state.requests[1])
        state.hold(policy, cause)
        state.held_by = check.name
        return math.inf
    if sessions := doubtful_sessions(context):
        state.hold(policy, explain.malformed_session(context, sessions[0], state.requests[1]))
        state.evidence.requests.excuse(sessions)  # only a person can resume, and has then been told
        return math.inf
    if worse := next((one for one in worse_sessions(context) if one.is_proved), None):
        state.hold(policy, explain.worse_session(context, worse, state.requests[1]))
        worse.history.excused.append(worse.check)
        return math.inf
    if policy.judge and state.judge_trust.is_failed:
        state.hold(policy, f"{UNTRUSTED_JUDGE}: {state.judge_trust.objection}")
        return math.inf
    if state.now >= stage_ends and not suite.is_inconclusive(context) and not traffic_obstacle(context):
        state.awaits_approval = state.needs_approval(policy)
        if not state.awaits_approval:
            if context.recheck:
                state.enter(policy, state.stage)
            elif may_promote or not _is_last_step(suite):
                _pass_stage(suite, context)
            return -math.inf
    if state.now >= state.deadline:
        waiting = None if state.awaits_approval else suite.waiting(context)
        state.hold(policy, explain.at_deadline(context, waiting))
        return math.inf
    return min(state.deadline, stage_ends if stage_ends > state.now else next_change(context))


def _pass_stage(suite: CheckSuite, context: CheckContext) -> None:
    state, promotes = suite.state, _is_last_step(suite)
    if context.is_settling:
        state.settled = sorted({*state.settled, *factory.settled_in_shadow(context, suite.checks)})
    if state.is_limited:
        state.pass_first_stage(suite.policy)
        return
    if state.stage < len(suite.policy.stages) - 1:
        state.cleared = [check.name for check in suite.checks if check.is_enforced(context)]
        state.enter(suite.policy, state.stage + 1)
    if not promotes:
        return
    state.promote(suite.policy, explain.promoted(context, state.requests[1], state.now - state.began))


def _is_last_step(suite: CheckSuite) -> bool:
    """With no stage time, the stage at 100% is over as soon as it begins."""
    return suite.state.stage >= len(suite.policy.stages) - (1 if suite.policy.min_stage_time else 2)
