"""Whether traffic is divided as the weight says. If it is not, the arms may not be comparable."""

import math

import numpy as np

from litecanary.analysis.checks.base import CheckContext, arm_counts
from litecanary.analysis.evidence.losses import ERRORS
from litecanary.analysis.sequential_tests import HIGHER, LOWER, Bets, odds_evidence
from litecanary.models.check_result import CheckResult, Verdict
from litecanary.models.stage import Stage

TOLERANCE = 1.1  # on the odds: requests in flight and cache hits move the share a little
FALSE_ALARM = 1e-4
FIRST_ANSWER = 60.0  # seconds that a version may take to show any outcome at all
ENOUGH_REQUESTS = 100  # of the candidate, before its share of requests means anything
_BETS = Bets.of({1.1: 1, 1.3: 1, 2: 1, 8: 1})


def _units(context: CheckContext, buckets: np.ndarray) -> list[float]:
    """Each arm's count of sessions, and of requests without a session, in this stage."""
    counts: list[float] = (
        context.outcomes.moments(ERRORS)[0] @ (context.outcomes.current & buckets)
    ).tolist()
    return counts


def _uneven(counts: list[float], weight: float) -> bool:
    total, needed = sum(counts), -math.log(FALSE_ALARM)
    # The chi-squared distance is an upper bound on the evidence, and much cheaper to compute.
    if Stage.of(weight).kind != "split" or (counts[1] - weight * total) ** 2 <= needed * total * weight * (
        1 - weight
    ):
        return False
    side = HIGHER if counts[1] > weight * total else LOWER
    moments = np.array([counts] * 3)[..., None]
    return bool(odds_evidence(moments, side, _BETS, weight / (1 - weight) * TOLERANCE**side) >= needed)


def mismatch(context: CheckContext, *, certain: bool) -> str | None:
    """Describes a wrong split. It is `certain` when slow answers cannot explain it."""
    view = context.outcomes
    counts = _units(context, view.sound)
    # After a step back, the candidate keeps the open conversations that cannot change version.
    if context.recheck or not _uneven(counts, context.stage.weight):
        return None
    answered = view.buckets.tally[0].sum(-1).all()
    ended = _units(context, view.settled & (answered | (view.buckets.newest + FIRST_ANSWER <= context.now)))
    if certain or sum(ended) > sum(counts) / 4:
        if not _uneven(ended, context.stage.weight):
            return None
        counts = ended
    share, weight = counts[1] / sum(counts), context.stage.weight
    return f"the candidate got {share:.1%} of {sum(counts):,.0f} assignments, at a weight of {weight:.1%}"


def excess_share(context: CheckContext) -> str | None:
    """Says so if the candidate serves far more than its weight, though sessions are divided by it."""
    (baseline, candidate), _ = context.outcomes.tally(context.outcomes.current)
    weight, share = context.stage.weight, candidate / max(baseline + candidate, 1)
    far = min(2 * weight + 0.05, (1 + weight) / 2)
    if (
        context.stage.kind != "split"
        or candidate < ENOUGH_REQUESTS
        or share <= far
        or mismatch(context, certain=False)
    ):
        return None
    return (
        f"the candidate has served {share:.0%} of this stage's requests at a weight of {weight * 100:g}%, "
        "because a few sessions make many of them"
    )


def split_result(context: CheckContext) -> CheckResult:
    counts = _units(context, context.outcomes.sound)
    fault = mismatch(context, certain=False)
    share = counts[1] / sum(counts) if sum(counts) else None
    return CheckResult(
        name="split",
        # A wrong split holds a rollout. It says nothing against the candidate, so it is never BLOCK.
        verdict=Verdict.INCONCLUSIVE if fault or (share is None and not context.is_cleared) else Verdict.PASS,
        scale="level",
        estimate=share,
        limit=context.stage.weight,
        counts=arm_counts([round(count) for count in counts]),
        detail=fault or excess_share(context) or "",
    )
