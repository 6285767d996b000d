"""What keeps a stage from advancing, besides its checks and its clock."""

import math

import numpy as np

from litecanary.analysis.checks.base import CheckContext
from litecanary.analysis.checks.busy_sessions import suspect_sessions
from litecanary.analysis.checks.error_ceiling import may_be_over_ceiling, unshared_failure_rate
from litecanary.analysis.checks.recheck import missing_comparison
from litecanary.analysis.checks.sample_ratio import FIRST_ANSWER, mismatch
from litecanary.analysis.checks.worse_sessions import wait_for_session, worse_sessions
from litecanary.analysis.evidence.activity import SHORTEST_PAUSE
from litecanary.analysis.evidence.evidence import OUTCOMES
from litecanary.analysis.evidence.losses import ERRORS
from litecanary.common.durations import format_duration
from litecanary.config.policy import JUDGE_SIGNAL


def in_outage(context: CheckContext) -> bool:
    if context.stage.kind == "shadow":
        return context.evidence.pairs.both_failures > 0.5
    if context.stage.kind == "full":
        _, _, shared_failures = context.evidence.requests.latest(10)
        return shared_failures >= 9
    return context.evidence.streams[OUTCOMES].recent.both_failing()


def rate_over_ceiling(context: CheckContext) -> float | None:
    errors = context.policy.checks.errors
    rate = unshared_failure_rate(context) if errors.mode == "enforce" else 0.0
    return rate if rate > errors.ceiling else None


def traffic_obstacle(context: CheckContext) -> str | None:
    """A sentence that says what the stage waits for."""
    if in_outage(context):
        return "Waiting for an outage to end: both versions are failing, and this time counts for nothing"
    if rate := rate_over_ceiling(context):
        return (
            f"Waiting: the candidate fails {rate:.1%} of calls beyond those that the baseline fails, "
            f"over the ceiling of {context.policy.checks.errors.ceiling:.0%}"
        )
    if sessions := suspect_sessions(context):
        return f"Waiting to see whether these failures go on: {sessions}"
    if worse := next(worse_sessions(context), None):
        return f"Waiting to see whether this goes on: {worse.description}"
    if missing := missing_requests(context):
        return missing
    if context.stage.kind == "shadow":
        return None
    if context.stage.kind == "full":
        return _unproved_ceiling(context) or _partial_batch(context) or wait_for_session(context)
    if context.recheck:
        return missing_comparison(context)
    if fault := mismatch(context, certain=False):
        return f"Waiting: {fault}"
    return labels_in_transit(context)


def missing_requests(context: CheckContext) -> str | None:
    if context.stage.kind == "shadow":
        fresh, kind = context.evidence.pairs.means(ERRORS)[0], "shadow copies"
    else:
        # A call that both versions failed shows nothing about the candidate.
        fresh, kind = int(context.stage_tally[0][1] - context.stage_shared_failures), "candidate requests"
    if fresh < (needed := max(context.policy.min_stage_requests, 1)):
        return f"This stage needs {needed:,} {kind}, and has had {f'{fresh:,}' if fresh else 'none yet'}"
    return None


def _unproved_ceiling(context: CheckContext) -> str | None:
    """A few requests are soon under it by chance, and at full traffic no later stage would find that out."""
    if not may_be_over_ceiling(context):
        return None
    ceiling, ((_, requests), (_, failures)) = context.policy.checks.errors.ceiling, context.stage_tally
    return (
        f"Waiting for evidence that errors are under the ceiling of {ceiling:.0%}: "
        f"{failures:,.0f} of {requests:,.0f} calls failed at full traffic"
    )


def batch_began_in_stage(context: CheckContext) -> bool:
    return context.evidence.activity.resumed_at >= context.outcomes.stage_began


def _partial_batch(context: CheckContext) -> str | None:
    """The end of a batch does not show that the candidate can carry a whole one."""
    activity = context.evidence.activity
    stopped = activity.newest + SHORTEST_PAUSE < context.stage_ends <= context.now
    if stopped and activity.resumed_at > -math.inf and not batch_began_in_stage(context):
        return "Waiting for the next batch of requests: at full traffic only the end of one was served"
    return None


def labels_in_transit(context: CheckContext) -> str | None:
    """Until `feedback_delay` has passed, a lack of labels does not show that none will come."""
    delay, signals = context.policy.feedback_delay, context.policy.signals
    unknown = signals.keys() - context.awaited - {JUDGE_SIGNAL}
    if not delay or all(signals[name].mode != "enforce" for name in unknown):
        return None
    overdue, _ = context.outcomes.tally(context.outcomes.buckets.newest + delay <= context.now)
    if sum(overdue) >= min(300, context.outcomes.stats.seen):
        return None
    return f"Waiting to see whether labels come: they may take {format_duration(delay)}"


def next_change(context: CheckContext) -> float:
    """When time alone could remove an obstacle, or make evidence that is there already readable."""
    due = context.outcomes.buckets.newest + np.array((context.policy.feedback_delay, FIRST_ANSWER))[:, None]
    due = np.append(due, context.session_wait_ends)
    soonest = float(due.min(where=due > context.now, initial=math.inf))
    return min(soonest, *(context.read(stream).next_settling() for stream in {OUTCOMES, *context.awaited}))
