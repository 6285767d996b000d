"""What keeps a stage from advancing, besides its checks and its clock."""

import math

import numpy as np

from litecanary.analysis.checks.base import Check, CheckContext
from litecanary.analysis.checks.rates import ErrorsCheck
from litecanary.analysis.checks.sample_ratio import FIRST_ANSWER, mismatch
from litecanary.analysis.evidence.evidence import OUTCOMES
from litecanary.analysis.evidence.losses import ERRORS
from litecanary.common.durations import format_duration
from litecanary.config.policy import JUDGE_SIGNAL


def in_outage(context: CheckContext) -> bool:
    if context.stage.kind == "shadow":
        return context.evidence.pairs.both_failures > 0.5
    return context.stage.kind == "split" and context.evidence.streams[OUTCOMES].recent.both_failing()


def traffic_obstacle(context: CheckContext, checks: list[Check]) -> str | None:
    """A sentence that says what the stage waits for."""
    if in_outage(context):
        return "Waiting for an outage to end: both versions are failing, and this time counts for nothing"
    ceiling = context.policy.checks.errors.ceiling
    if (rate := _over_ceiling(context, checks)) is not None:
        return f"Waiting: the candidate fails {rate:.1%} of calls, over the ceiling of {ceiling:.0%}"
    if context.stage.kind == "full":
        return None
    if context.stage.kind == "shadow":
        fresh, kind = context.evidence.pairs.means(ERRORS)[0], "shadow copies"
    else:
        fresh, kind = int(context.stage_tally[0][1]), "candidate requests"
    if fresh < (needed := max(context.policy.min_stage_requests, 1)):
        return f"Waiting for traffic: {fresh} of the {needed} {kind} that this stage needs"
    if context.stage.kind == "shadow":
        return None
    if fault := mismatch(context, certain=False):
        return f"Waiting: {fault}"
    return _labels_in_transit(context)


def _over_ceiling(context: CheckContext, checks: list[Check]) -> float | None:
    errors = context.policy.checks.errors
    if errors.mode != "enforce":
        return None
    if context.stage.kind == "shadow":
        pairs = context.evidence.pairs
        rate = max(pairs.candidate_failures, pairs.means(ERRORS)[2])
        return rate if rate > errors.ceiling else None
    return next(check.over_ceiling(context) for check in checks if isinstance(check, ErrorsCheck))


def _labels_in_transit(context: CheckContext) -> str | None:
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
    soonest = float(due.min(where=due > context.now, initial=math.inf))
    return min(soonest, *(context.read(stream).next_settling() for stream in {OUTCOMES, *context.awaited}))
