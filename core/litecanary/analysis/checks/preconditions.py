"""What keeps a stage from advancing, besides its checks and its clock."""

import math

import numpy as np

from litecanary.analysis.checks.base import Check, CheckContext
from litecanary.analysis.checks.rates import ErrorsCheck
from litecanary.analysis.checks.sample_ratio import FIRST_ANSWER, mismatch
from litecanary.analysis.evidence.evidence import OUTCOMES
from litecanary.common.durations import format_duration
from litecanary.config.policy import JUDGE_SIGNAL


def in_outage(look: CheckContext) -> bool:
    if look.weight == 0:
        return look.record.pairs.both_failures > 0.5
    return look.weight < 1 and look.record.ledgers[OUTCOMES].recent.both_failing()


def traffic_obstacle(look: CheckContext, checks: list[Check]) -> str | None:
    """A sentence that says what the stage waits for."""
    if in_outage(look):
        return "Waiting for an outage to end: both versions are failing, and this time counts for nothing"
    ceiling = look.policy.checks.errors.ceiling
    if (rate := _over_ceiling(look, checks)) is not None:
        return f"Waiting: the candidate fails {rate:.1%} of calls, over the ceiling of {ceiling:.0%}"
    if look.weight == 1:
        return None
    if look.weight == 0:
        fresh, kind = int(look.record.pairs.moments[0, 0]), "shadow copies"
    else:
        fresh, kind = int(look.stage_tally[0][1]), "candidate requests"
    if fresh < (needed := max(look.policy.min_stage_requests, 1)):
        return f"Waiting for traffic: {fresh} of the {needed} {kind} that this stage needs"
    if look.weight == 0:
        return None
    if fault := mismatch(look, certain=False):
        return f"Waiting: {fault}"
    return _labels_in_transit(look)


def _over_ceiling(look: CheckContext, checks: list[Check]) -> float | None:
    errors = look.policy.checks.errors
    if errors.mode != "enforce":
        return None
    if look.weight == 0:
        pairs = look.record.pairs
        rate = max(pairs.candidate_failures, float(pairs.totals[0, 1] / max(pairs.moments[0, 0], 1)))
        return rate if rate > errors.ceiling else None
    return next(check.over_ceiling(look) for check in checks if isinstance(check, ErrorsCheck))


def _labels_in_transit(look: CheckContext) -> str | None:
    """Until `feedback_delay` has passed, a lack of labels does not show that none will come."""
    delay, signals = look.policy.feedback_delay, look.policy.signals
    unknown = signals.keys() - look.awaited - {JUDGE_SIGNAL}
    if not delay or all(signals[name].mode != "enforce" for name in unknown):
        return None
    overdue, _ = look.outcomes.tally(look.outcomes.cells.newest + delay <= look.now)
    if sum(overdue) >= min(300, look.outcomes.ledger.seen):
        return None
    return f"Waiting to see whether labels come: they may take {format_duration(delay)}"


def next_change(look: CheckContext) -> float:
    """When time alone could remove an obstacle, or make evidence that is there already readable."""
    due = look.outcomes.cells.newest + np.array((look.policy.feedback_delay, FIRST_ANSWER))[:, None]
    soonest = float(due.min(where=due > look.now, initial=math.inf))
    return min(soonest, *(look.read(stream).next_settling() for stream in {OUTCOMES, *look.awaited}))
