"""Whether errors at full traffic are the candidate's own, or an outage of both versions.

No request shows how the baseline is doing then, so the rollout steps back to an even split and compares them.
"""

import math

import numpy as np

from litecanary.analysis.checks.base import CheckContext
from litecanary.analysis.checks.promoted import BRIEF_SECONDS, SPANS
from litecanary.analysis.evidence.losses import ERRORS
from litecanary.analysis.evidence.request_window import ANSWERED, OWN, SHARED
from litecanary.analysis.sequential_tests import HIGHER, Bets, divergence, odds_evidence

MOSTLY = 0.9  # of the failures were answered by the baseline, if it is in no outage
SLACK = 0.02  # a baseline that is this close to its usual error rate is in no outage
OUTAGE_EVIDENCE = 7.0
OUTAGE_SECONDS, OUTAGE_SPANS = 300.0, np.array([8, 16, 32, 64, 128])
_BETS = Bets.of({1.5: 1, 3: 1, 30: 2})  # the odds that a failure falls on the candidate, if it is worse


def _worst_calls(context: CheckContext) -> np.ndarray:
    """The results of as many of the candidate's latest calls as are most clearly over the ceiling."""
    window, ceiling = context.evidence.requests, context.policy.checks.errors.ceiling
    results = window.results[window.candidate][::-1]
    if not len(results):
        return np.asarray(results)
    calls = np.minimum(SPANS, len(results))
    rate = (results != ANSWERED).cumsum()[calls - 1] / calls
    return np.asarray(results[: calls[(calls * divergence(rate, ceiling) * (rate > ceiling)).argmax()]])


def failed_calls(context: CheckContext) -> str:
    worst = _worst_calls(context)
    return f"{np.count_nonzero(worst):,} of {len(worst):,} calls failed"


def baseline_answered_failures(context: CheckContext) -> bool:
    """Whether it rescued nearly all of the candidate's latest failed calls, its usual share aside."""
    worst = _worst_calls(context)
    failed, own, shared = (int(np.count_nonzero(one)) for one in (worst, worst == OWN, worst == SHARED))
    usual = context.usual_errors * len(worst)
    return bool(own and own >= MOSTLY * (failed - min(shared, usual + 2 * math.sqrt(usual))))


def is_baseline_failing(context: CheckContext) -> bool:
    return _last_failed(context, 0) is not None


def shared_outage(context: CheckContext) -> float | None:
    """Until when both versions were failing, if they lately were."""
    baseline, candidate = _last_failed(context, 0), _last_failed(context, 1)
    return None if baseline is None or candidate is None else min(baseline, candidate)


def _last_failed(context: CheckContext, arm: int) -> float | None:
    """When an arm's latest failed call began, if it has lately failed credibly more than usual."""
    since = context.now - OUTAGE_SECONDS - context.outcomes.horizon
    started, failed = context.outcomes.stats.recent.since(arm, since)
    if not np.count_nonzero(failed):
        return None
    calls, level = np.minimum(OUTAGE_SPANS, len(failed)), context.usual_errors + SLACK
    rate = failed[::-1].cumsum()[calls - 1] / calls
    evidence = calls * divergence(rate, level) * (rate > level)
    return float(started[failed > 0].max()) if evidence.max() >= OUTAGE_EVIDENCE else None


def finding(context: CheckContext, chance: float) -> str | None:
    """Why the candidate is to blame, if it is. Only this split counts, so old answers do not shield it."""
    recheck, view = context.recheck, context.outcomes
    if recheck is None:
        return None
    moments = view.moments(ERRORS) @ view.current
    counts, failures, _ = moments
    if counts.min() < 0.5:
        return None
    baseline, candidate = failures / counts
    # The candidate has more than half while the baseline's calls are slow to end.
    odds = max(counts[1] / counts[0], 1.0)
    is_worse = candidate - baseline > context.policy.checks.errors.ceiling
    is_proved = is_worse and odds_evidence(moments[..., None], HIGHER, _BETS, odds) >= -math.log(chance)
    # The sessions that go on after an outage soon hide it in the baseline's rate.
    is_well = not recheck.saw_outage and baseline <= context.usual_errors + SLACK
    is_sound = is_well and not missing_comparison(context)
    # A few long sessions prove nothing by their number, even if they all fail.
    if is_proved or (is_worse and is_sound and candidate - baseline > 0.5):
        then = f"at an even split it then failed {candidate:.0%}, and the baseline {baseline:.0%}"
    elif recheck.is_repeat and is_sound:
        then = "this is the second time that it has failed there with no outage of the baseline"
    else:
        return None
    ceiling = context.policy.checks.errors.ceiling
    return f"at full traffic {recheck.cause}, over the ceiling of {ceiling:.0%}; {then}"


def missing_comparison(context: CheckContext) -> str | None:
    """What the split still needs, before it can say that the baseline is well."""
    view, policy = context.outcomes, context.policy
    if (served := int(context.stage_tally[0][0])) < policy.min_stage_requests:
        return f"The comparison needs {policy.min_stage_requests:,} baseline requests, and has had {served:,}"
    if context.now - view.stage_began < max(min(BRIEF_SECONDS, policy.min_stage_time), view.horizon):
        return "Waiting for the longest calls to end"
    return None
