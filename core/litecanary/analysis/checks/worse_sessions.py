"""Whether one busy session is refused, kept waiting or charged far more on the candidate than before.

The checks count a session once, so they miss that, even if it alone puts the alias over a limit. Nothing is
randomised here, and the session's own requests may have changed. So this holds a rollout, and never ends it.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from litecanary.analysis.checks.base import CheckContext
from litecanary.analysis.evidence.session_histories import BLOCK, MEASURES, SessionHistory
from litecanary.analysis.sequential_tests import divergence

ENOUGH = 2 * BLOCK  # answers
LONG_RECORD = 4 * BLOCK  # of the baseline's answers, for amounts: an agent's vary from one phase to the next
EVIDENCE = 14.0  # unrelated answers have a chance under exp(-this) of looking so much worse
LATEST_REQUESTS = 256  # of the alias, among which a session's share is measured
HIGH = 0.75  # an amount is high above this quantile of the session's worst block on the baseline
USUALLY_HIGH = 0.35  # at most, with room for a quantile that was estimated too low
REFUSAL_SLACK, UNKNOWN_REFUSAL_SLACK = 0.1, 0.4  # over its own record, or else over the baseline's rate
_REFUSED, _LATENCY, _OUTPUT = map(MEASURES.index, ("refused", "latency", "output_tokens"))


class WorseSession(NamedTuple):
    history: SessionHistory
    check: str
    description: str
    is_proved: bool


def worse_sessions(context: CheckContext) -> Iterator[WorseSession]:
    """Also those that look worse in too few answers to tell."""
    latest = context.evidence.requests.units[-LATEST_REQUESTS:]
    for unit, history in context.evidence.session_histories.by_session.items():
        answers = history.candidate.shape[1]
        if not answers or not (share := np.count_nonzero(latest == unit) / max(len(latest), 1)):
            continue
        for check, rule in (("refusals", _refusals), ("latency", _latency), ("cost", _cost)):
            if check in history.excused or context.policy.checks.mode_of(check) != "enforce":
                continue
            if found := rule(context, history, share):
                description = f"one busy session, with {share:.0%} of the requests, {found}"
                yield WorseSession(history, check, description, answers >= ENOUGH)


def _refusals(context: CheckContext, history: SessionHistory, share: float) -> str | None:
    before, refused = history.baseline[_REFUSED], history.candidate[_REFUSED]
    if not np.count_nonzero(refused):
        return None
    if len(before) >= ENOUGH:
        usual, most = before.mean(), _blocks(before).mean(1).max() + REFUSAL_SLACK
        against = f"{usual:.0%} of its calls to the baseline"
    elif context.evidence.session_histories.baseline_refuses_sessions:
        return None
    else:
        usual = context.outcomes.levels("refusals")[0]
        most, against = usual + UNKNOWN_REFUSAL_SLACK, f"{usual:.0%} of all calls to the baseline"
    if share * (refused.mean() - usual) <= context.policy.checks.refusals.margin or not _is_over(
        refused, most
    ):
        return None
    count = np.count_nonzero(refused)
    return f"was refused in {count} of its last {len(refused)} calls to the candidate, against {against}"


def _latency(context: CheckContext, history: SessionHistory, share: float) -> str | None:
    settings, level = context.policy.checks.latency, context.evidence.baseline_levels.levels.get("latency")
    if not level or history.baseline.shape[1] < LONG_RECORD:
        return None
    usual = max(_high_level(history, _LATENCY), level)
    limit = max(usual * (1 + settings.max_increase), usual + settings.slack)
    slow, first = history.candidate[_LATENCY] > limit, history.first[_LATENCY] > limit
    if share * slow.mean() <= 1 - settings.quantile or not _has_risen(slow, first):
        return None
    after, before = np.median(history.candidate[_LATENCY]), np.median(history.baseline[_LATENCY])
    return f"waits {after:.3g} s for the candidate, against {before:.3g} s for the baseline"


def _cost(context: CheckContext, history: SessionHistory, share: float) -> str | None:
    """Its answers must be longer too: any conversation's calls cost more as its history grows."""
    levels, allowed = context.evidence.baseline_levels, context.policy.checks.cost.max_increase
    if history.baseline.shape[1] < LONG_RECORD:
        return None
    spend = MEASURES.index(levels.spend)
    before, after = history.baseline[spend].mean(), history.candidate[spend].mean()
    usual = share * before + (1 - share) * levels.levels.get(levels.spend, before)
    if not before or share * (after - before) <= allowed * usual:
        return None
    limit = _high_level(history, _OUTPUT) * (1 + allowed)
    if not _has_risen(history.candidate[_OUTPUT] > limit, history.first[_OUTPUT] > limit):
        return None
    return f"gets longer answers from the candidate, which cost {after / before:.1f} times the baseline's"


def _has_risen(is_high: np.ndarray, was_high_at_first: np.ndarray) -> bool:
    """A rise that began only later is more likely the session's own doing."""
    return _is_over(is_high, USUALLY_HIGH) and bool(was_high_at_first.mean() > 0.5)


def _is_over(flags: np.ndarray, level: float) -> bool:
    """Whether their share is credibly over the level, or will be if it holds until there are enough."""
    share = np.count_nonzero(flags) / len(flags)
    return bool(share > level and max(len(flags), ENOUGH) * divergence(share, level) >= EVIDENCE)


def _high_level(history: SessionHistory, measure: int) -> float:
    return float(np.sort(_blocks(history.baseline[measure]))[:, int(HIGH * BLOCK)].max())


def _blocks(values: np.ndarray) -> np.ndarray:
    """The latest whole ones."""
    return values[len(values) % BLOCK :].reshape(-1, BLOCK)
