"""Whether traffic is divided as the weight says. If it is not, the arms may not be comparable."""

import math

import numpy as np

from litecanary.analysis.checks.base import CheckContext, arm_counts
from litecanary.analysis.evidence.losses import ERRORS
from litecanary.analysis.sequential_tests import HIGHER, LOWER, Bets, odds_evidence
from litecanary.models.check_result import CheckResult, Verdict

TOLERANCE = 1.1  # on the odds: requests in flight and cache hits move the share a little
FALSE_ALARM = 1e-4
FIRST_ANSWER = 60.0  # seconds that a version may take to show any outcome at all
_BETS = Bets.of({1.1: 1, 1.3: 1, 2: 1, 8: 1})


def _units(look: CheckContext, cells: np.ndarray) -> list[float]:
    """Each arm's sessions and lone requests in this stage."""
    counts: list[float] = (look.outcomes.moments[0, ERRORS] @ (look.outcomes.current & cells)).tolist()
    return counts


def _uneven(counts: list[float], weight: float) -> bool:
    total, needed = sum(counts), -math.log(FALSE_ALARM)
    # The chi-squared distance bounds the evidence, and costs nothing.
    if not 0 < weight < 1 or (counts[1] - weight * total) ** 2 <= needed * total * weight * (1 - weight):
        return False
    side = HIGHER if counts[1] > weight * total else LOWER
    moments = np.array([counts] * 3)[..., None]
    return bool(odds_evidence(moments, side, _BETS, weight / (1 - weight) * TOLERANCE**side) >= needed)


def mismatch(look: CheckContext, *, certain: bool) -> str | None:
    """Describes a wrong split. It is `certain` when slow answers cannot explain it."""
    reading = look.outcomes
    counts = _units(look, reading.sound)
    if not _uneven(counts, look.weight):
        return None
    answered = reading.cells.tally[0].sum(-1).all()
    ended = _units(look, reading.settled & (answered | (reading.cells.newest + FIRST_ANSWER <= look.now)))
    if certain or sum(ended) > sum(counts) / 4:
        if not _uneven(ended, look.weight):
            return None
        counts = ended
    share = counts[1] / sum(counts)
    return f"the candidate got {share:.1%} of {sum(counts):,.0f} draws, at a weight of {look.weight:.1%}"


def split_result(look: CheckContext) -> CheckResult:
    counts = _units(look, look.outcomes.sound)
    fault = mismatch(look, certain=False)
    share = counts[1] / sum(counts) if sum(counts) else None
    return CheckResult(
        name="split",
        # A wrong split holds a rollout. It says nothing against the candidate, so it is never BLOCK.
        verdict=Verdict.INCONCLUSIVE if fault or (share is None and look.weight < 1) else Verdict.PASS,
        scale="level",
        estimate=share,
        limit=look.weight,
        counts=arm_counts([round(count) for count in counts]),
        detail=fault or "",
    )
