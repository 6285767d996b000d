"""A rollout's progress, for people: sentences with numbers, and the time left."""

import math

from litecanary.analysis.checks.base import UNPROVED, Check, CheckContext
from litecanary.analysis.checks.behaviour import Shares
from litecanary.analysis.checks.worse_sessions import WorseSession, untried_session, wait_for_session
from litecanary.analysis.evidence.losses import ERRORS
from litecanary.analysis.evidence.request_window import MalformedSession
from litecanary.analysis.recheck import Recheck
from litecanary.analysis.sample_size import seconds_to_promotion
from litecanary.common.durations import format_duration
from litecanary.config.metrics import BILLED_COST, SESSION_CALLS
from litecanary.models.check_result import UNMEASURED, CheckResult, Verdict


def _statistics_text(result: CheckResult) -> str:
    if result.estimate is None:
        return result.name
    parts = (result.arms_text(), result.estimate_text(), result.limits_text())
    return f"{result.title} {', '.join(part for part in parts if part)}"


def _where(context: CheckContext, exposed: int) -> str:
    if context.stage.kind == "shadow":
        return f"in the shadow stage after {context.evidence.pairs.seen:,} copies, with no user exposed"
    return f"at {context.stage.weight * 100:g}% after {exposed:,} candidate requests"


def changed(context: CheckContext, changes: list[Shares], exposed: int) -> str:
    return (
        f"Held because the answers have changed: {'; '.join(map(str, changes))}. "
        f"This was found {_where(context, exposed)}, and the baseline now has all traffic"
    )


def malformed_session(context: CheckContext, session: MalformedSession, exposed: int) -> str:
    return (
        f"Held because {session}. This was found {_where(context, exposed)}. "
        "Its own requests may be the cause, such as a small token limit: if so, resume"
    )


def worse_session(context: CheckContext, worse: WorseSession, exposed: int) -> str:
    provider = ", or the provider may be slow for both versions" if worse.check == "latency" else ""
    return (
        f"Held because {worse.description}. This was found {_where(context, exposed)}. "
        f"Its own requests may have changed{provider}: if so, resume"
    )


def costs_more(context: CheckContext, check: Check, results: list[CheckResult], exposed: int) -> str:
    by_name = {result.name: result for result in results}
    what, beside = (
        ("the bill is higher", "cost") if check.name == BILLED_COST else ("sessions cost more", SESSION_CALLS)
    )
    figures = "; ".join(_statistics_text(by_name[name]) for name in (check.name, beside) if name in by_name)
    return f"Held because {what}: {figures}. This was found {_where(context, exposed)}"


def rolled_back(context: CheckContext, check: Check, exposed: int) -> str:
    result = check.result(context)
    # These reasons have their own figures, on calls that the comparison of errors hardly counts.
    has_figures = result.scale == "level" or (check.name == ERRORS and "over the ceiling" in result.detail)
    shown = result.title if has_figures else _statistics_text(result)
    return f"Rolled back {_where(context, exposed)}: {shown}; {result.detail}"


def rechecking(recheck: Recheck, obstacle: str | None, remaining: float) -> str:
    found = (
        "The baseline has failed too"
        if recheck.saw_outage
        else "The baseline may be failing too, so the two are being compared"
    )
    then = f"It returns to 100% in {format_duration(max(remaining, 0))} unless the candidate is failing"
    then = obstacle if obstacle and remaining <= 0 else then
    return f"Stepped back from 100% because {recheck.cause}. {found}. {then}"


def failed_repeatedly(recheck: Recheck) -> str:
    return (
        f"Held because errors at full traffic went over the ceiling {recheck.number} times, and the baseline "
        f"has been failing too. The last time, {recheck.cause}"
    )


def promotion_undone(context: CheckContext, check: Check, seconds: float) -> str:
    result = check.result(context)
    # The comparison of errors ended with the split, and would show none.
    shown = result.title if check.name == ERRORS else _statistics_text(result)
    return f"Rolled back {format_duration(seconds)} after its promotion: {shown}; {result.detail}"


def promoted(context: CheckContext, requests: int, seconds: float) -> str:
    after = f"{requests:,} candidate requests in {format_duration(seconds)}"
    but = f", but {untried}" if (untried := untried_session(context)) else ""
    return f"Promoted after {after}: all required checks passed{but}"


def at_deadline(context: CheckContext, waiting: str | None) -> str:
    """In the past tense, since traffic goes on. `waiting` is None if only an approval was missing."""
    held = f"Held at the deadline of {format_duration(context.policy.max_duration)}"
    if waiting is None:
        return f"{held}: the checks had passed, but nobody approved the step to {context.step * 100:g}%"
    return f"{held}. At that moment: {waiting[0].lower()}{waiting[1:]}"


def waiting(context: CheckContext, results: list[CheckResult], remaining: float) -> str:
    open_checks = [result for result in results if result.enforced and result.verdict is not Verdict.PASS]
    if not open_checks:
        return f"All required checks have passed; the stage lasts {format_duration(max(remaining, 0))} more"
    # One that more traffic will not settle comes first, then one that is heading for a BLOCK.
    first = min(open_checks, key=lambda result: (result.detail.endswith(UNPROVED), not result.looks_worse))
    others = [result.name for result in open_checks if result is not first]
    also = f" (also open: {', '.join(others)})" if others else ""
    shown = f"{_statistics_text(first)}; {first.detail}{also}"
    return f"Waiting for evidence to go to {context.step * 100:g}%: {shown}"


def unmeasured(context: CheckContext, checks: list[Check]) -> str:
    """A sentence to append where no feedback signal is in force."""
    if any(check.name in context.policy.signals and check.is_enforced(context) for check in checks):
        return ""
    # The shadow stage has no user feedback, but the stages after it may.
    expected = context.stage.kind == "shadow" and any(
        context.policy.signals[name].mode == "enforce" for name in context.awaited
    )
    if expected:
        return ""
    signals = [check for check in checks if check.name in context.policy.signals]
    if blocking := next((check for check in signals if check.block_reason(context)), None):
        is_watched = blocking.mode == "watch"
        return f" Note: {blocking.name} is at BLOCK, but the policy only watches it." if is_watched else ""
    if watched := next((check for check in signals if _is_watched(context, check)), None):
        return f" Note: {watched.name} is only watched, and decides nothing."
    return f" Note: {UNMEASURED}."


def _is_watched(context: CheckContext, check: Check) -> bool:
    return check.mode == "watch" and bool(context.evidence.streams[check.name].seen)


def time_left(
    context: CheckContext, checks: list[Check], stage: int, elapsed: float, waited: float
) -> float | None:
    outcomes = context.outcomes
    if context.stage.kind != "full" and (elapsed <= 0 or not outcomes.information(ERRORS)):
        return None
    if wait_for_session(context):  # nothing says when it will call again
        return None
    elapsed = max(elapsed, 1e-9)
    enforced = [check for check in checks if check.is_enforced(context)]
    rate, served = outcomes.stats.seen / elapsed, context.stage_tally[0][1]
    if context.recheck:
        return seconds_to_promotion(context.policy, rate, [], stage - 1, waited, served)
    needs = [
        need for check in enforced if not check.is_settled(context) and (need := check.need(context, elapsed))
    ]
    seconds = seconds_to_promotion(context.policy, rate, needs, stage, waited, served)
    return seconds if seconds < math.inf else None
