"""Whether one busy session is refused, kept waiting or charged far more on the candidate than before.

The checks count a session once, so they miss that, even if it alone puts the alias over a limit. Nothing is
randomised here, and the session's own requests may have changed. So this holds a rollout, and never ends it.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from litecanary.analysis.checks.base import CheckContext
from litecanary.analysis.evidence.session_histories import BLOCK, MEASURES, SessionHistory
from litecanary.analysis.sequential_tests import divergence
from litecanary.common.durations import DAY, format_duration

LONGEST_WAIT = DAY  # at full traffic: a daily job or a daytime tenant is back by then
ENOUGH = 2 * BLOCK  # answers
FEW = 8  # answers, in which one or two can make a session look worse
LONG_RECORD = 4 * BLOCK  # of the baseline's answers, for amounts: an agent's vary from one phase to the next
DIVERGENCE = 0.15  # ENOUGH unrelated answers have a chance under 1e-4 of looking so much worse
# A session is tried for its share of so many requests: a small one matters only if it is very much worse.
TRIAL_REQUESTS = 512
# An amount is high above a quantile of the session's worst block on the baseline. For each quantile, the
# share of answers that may be high, with room for a quantile that was estimated too low.
USUALLY_HIGH = {0.75: 0.35, 1.0: 0.1}
FIRST_SLACK = 0.15  # by which the candidate's first block must exceed that share
REFUSAL_SLACK, UNKNOWN_REFUSAL_SLACK = 0.1, 0.4  # over its own record, or else over the baseline's rate
_REFUSED, _LATENCY, _OUTPUT = map(MEASURES.index, ("refused", "latency", "output_tokens"))


class WorseSession(NamedTuple):
    history: SessionHistory
    check: str
    description: str
    is_proved: bool


def worse_sessions(context: CheckContext) -> Iterator[WorseSession]:
    """Also those that look worse in too few answers to tell."""
    least = 1 if context.stage.kind == "full" and context.now < context.session_wait_ends else FEW
    for history, share in _open_sessions(context):
        if not history.is_on_candidate or (answers := history.candidate.shape[1]) < least:
            continue
        for check in _enforced(context):
            if check not in history.excused and (found := _RULES[check](context, history, share)):
                description = f"one busy session, with {share:.0%} of the requests, {found}"
                yield WorseSession(history, check, description, answers >= ENOUGH)


def untried_session(context: CheckContext) -> str | None:
    """Many sessions first meet the candidate at full traffic, and no later stage would compare them."""
    if context.stage.kind != "full" or not _enforced(context):
        return None
    for history, share in _open_sessions(context):
        if history.baseline.shape[1] < ENOUGH or share <= context.policy.checks.refusals.margin:
            continue
        if (answers := history.candidate.shape[1]) < (needed := min(round(share * TRIAL_REQUESTS), ENOUGH)):
            return (
                f"one busy session, with {share:.0%} of the requests since it began, "
                f"has had {answers} of the {needed} answers needed to test the candidate on it"
            )
    return None


def wait_for_session(context: CheckContext) -> str | None:
    """Nothing has been seen to be wrong, so this wait has an end."""
    if (left := context.session_wait_ends - context.now) > 0 and (untried := untried_session(context)):
        return f"Waiting at most {format_duration(left)} more: {untried}"
    return None


def _enforced(context: CheckContext) -> list[str]:
    return [check for check in _RULES if context.policy.checks.mode_of(check) == "enforce"]


def _open_sessions(context: CheckContext) -> Iterator[tuple[SessionHistory, float]]:
    for history in context.evidence.session_histories.by_session.values():
        if share := history.share(context.outcomes.stats.seen, context.now):
            yield history, share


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
    usual = np.maximum(_high_levels(history, _LATENCY), level)
    limits = np.maximum(usual * (1 + settings.max_increase), usual + settings.slack)
    if share * _risen_share(history, _LATENCY, limits) <= 1 - settings.quantile:
        return None
    after, before = history.candidate[_LATENCY].mean(), history.baseline[_LATENCY].mean()
    return f"waits {after:.3g} s on average for the candidate, against {before:.3g} s for the baseline"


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
    if not _risen_share(history, _OUTPUT, _high_levels(history, _OUTPUT) * (1 + allowed)):
        return None
    return f"gets longer answers from the candidate, which cost {after / before:.1f} times the baseline's"


_RULES = {"refusals": _refusals, "latency": _latency, "cost": _cost}


def _risen_share(history: SessionHistory, measure: int, limits: np.ndarray) -> float:
    """Of high answers, if it is unusual. A rise that began later is more likely the session's doing."""
    for limit, usual in zip(limits, USUALLY_HIGH.values(), strict=True):
        is_high, was_high_at_first = history.candidate[measure] > limit, history.first[measure] > limit
        if _is_over(is_high, usual) and was_high_at_first.mean() > usual + FIRST_SLACK:
            return float(is_high.mean())
    return 0.0


def _is_over(flags: np.ndarray, level: float) -> bool:
    """Whether their share is so far over the level that ENOUGH of them would prove it."""
    share = np.asarray(flags.mean(dtype=float))
    return bool(share > level and divergence(share, level) >= DIVERGENCE)


def _high_levels(history: SessionHistory, measure: int) -> np.ndarray:
    ranks = [math.ceil(quantile * (BLOCK - 1)) for quantile in USUALLY_HIGH]
    return np.asarray(np.sort(_blocks(history.baseline[measure]))[:, ranks].max(0))


def _blocks(values: np.ndarray) -> np.ndarray:
    """The latest whole ones."""
    return values[len(values) % BLOCK :].reshape(-1, BLOCK)
