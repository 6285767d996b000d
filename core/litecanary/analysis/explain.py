"""A rollout's progress, for people: sentences with numbers, and the time left."""

import math
from dataclasses import replace

from litecanary.analysis.checks.base import UNPROVED, Check, CheckContext
from litecanary.analysis.checks.feedback import SignalCheck
from litecanary.analysis.checks.rates import RateCheck
from litecanary.analysis.checks.ratios import CostCheck, LatencyCheck
from litecanary.analysis.evidence.losses import ERRORS, SCORE
from litecanary.analysis.sample_size import Need, seconds_to_promotion, wait_variance
from litecanary.common.durations import format_duration
from litecanary.config.policy import JUDGE_SIGNAL
from litecanary.models.check_result import UNMEASURED, CheckResult, Verdict


def _figures(result: CheckResult) -> str:
    if result.estimate is None:
        return result.name
    parts = (result.arms_text(), result.estimate_text(), result.limit_text())
    return f"{result.name} {', '.join(part for part in parts if part)}"


def rolled_back(look: CheckContext, check: Check, exposed: int) -> str:
    result = check.result(look)
    if look.weight == 0:
        where = f"in the shadow stage after {look.record.pairs.seen:,} copies, with no user exposed"
    else:
        where = f"at {look.weight * 100:g}% after {exposed:,} candidate requests"
    return f"Rolled back {where}: {_figures(result)}; {result.detail}"


def promoted(requests: int, seconds: float) -> str:
    return f"Promoted after {requests:,} requests in {format_duration(seconds)}: every check in force passed"


def waiting(look: CheckContext, results: list[CheckResult], remaining: float) -> str:
    open_checks = [result for result in results if result.enforced and result.verdict is not Verdict.PASS]
    if not open_checks:
        return f"Every check in force has passed; the stage lasts {format_duration(max(remaining, 0))} more"
    # One that more traffic will not settle comes first.
    first = min(open_checks, key=lambda result: result.detail.endswith(UNPROVED))
    others = [result.name for result in open_checks if result is not first]
    also = f" (also open: {', '.join(others)})" if others else ""
    return f"Waiting for evidence to go to {look.step * 100:g}%: {_figures(first)}; {first.detail}{also}"


def unmeasured(look: CheckContext, checks: list[Check]) -> str:
    """A sentence to append where no feedback signal is in force."""
    if any(check.name in look.policy.signals and check.in_force(look) for check in checks):
        return ""
    # The shadow stage has no user feedback, but the stages after it may.
    expected = look.weight == 0 and any(look.policy.signals[name].mode == "enforce" for name in look.awaited)
    return "" if expected else f" Note: {UNMEASURED}."


def time_left(
    look: CheckContext, checks: list[Check], stage: int, elapsed: float, waited: float
) -> float | None:
    outcomes = look.outcomes
    if look.weight < 1 and (elapsed <= 0 or not outcomes.information(ERRORS)):
        return None
    elapsed = max(elapsed, 1e-9)
    in_force = [check for check in checks if check.in_force(look)]
    rate, served = outcomes.ledger.seen / elapsed, look.stage_tally[0][1]
    needs = [need for check in in_force if (need := _need(look, check, elapsed, rate))]
    seconds = seconds_to_promotion(look.policy, rate, needs, stage, waited, served)
    return seconds if seconds < math.inf else None


def _need(look: CheckContext, check: Check, elapsed: float, request_rate: float) -> Need | None:
    if isinstance(check, SignalCheck) and check.only_complaints(look):
        reading = look.read(check.name)
        rate, limit = reading.ledger.seen / elapsed, math.log1p(check.complaints.limit)
        return Need(limit, 1.0, rate, reading.information(SCORE), delay=reading.horizon)
    if isinstance(check, LatencyCheck | CostCheck):
        reading, loss = look.outcomes, check.loss
        if isinstance(check, LatencyCheck):
            limit, variance = check.settings.max_increase, wait_variance(check.settings.quantile)
        else:
            limit, variance = check.limit, reading.variance(loss) / (reading.levels(loss)[0] ** 2 or 1)
        return Need(limit, variance, sum(reading.counts(loss)) / elapsed, reading.information(loss))
    rates = check.scores if isinstance(check, SignalCheck) else check
    if not isinstance(rates, RateCheck):
        return None
    reading, loss = look.read(rates.stream), rates.loss
    (baseline, candidate), information = reading.levels(loss), reading.information(loss)
    variance, rate = reading.variance(loss), sum(reading.counts(loss)) / elapsed
    # Early estimates are mostly noise, so the gap is shrunk toward none.
    gap = (candidate - baseline) * information / (information + 4 * variance / rates.margin**2 + 1)
    need = Need(rates.margin, variance, rate, information, gap, reading.horizon)
    if rate and check.name == JUDGE_SIGNAL and look.policy.judge:
        return replace(need, rate=request_rate, sample_rate=look.policy.judge.sample_rate)
    return need
