"""The sequential test on pairs: two versions' answers to the same requests, read in a random order.

A pair's difference is the candidate's loss less the baseline's, from -1 to 1, so +1 means that the candidate
is worse. The requests of one conversation enter as one difference, their mean.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import log
from typing import NamedTuple, Self

import numpy as np

from litecanary.analysis.checks.base import UNPROVED
from litecanary.analysis.checks.rates import BEYOND, WORSE
from litecanary.analysis.sequential_tests import HIGHER, LOWER
from litecanary.models.check_result import Verdict

# The share of its wealth that each bet can lose on one pair. They start with equal wealth.
STAKES = np.array((0.9, 0.6, 0.35, 0.2, 0.1, 0.05))[:, None]
_HALVINGS = 12


class Differences(NamedTuple):
    """The least and the most that each can be. They differ where a pair still waits for its label."""

    lowest: np.ndarray
    highest: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, clusters: np.ndarray | None = None) -> Self:
        """NaN is a missing label. `clusters` are numbered in the order in which they are read."""
        ends = (np.nan_to_num(np.asarray(values, float), nan=end) for end in (-1.0, 1.0))
        return cls(*(end if clusters is None else cluster_means(end, clusters) for end in ends))


class Decision(NamedTuple):
    verdict: Verdict
    pairs: int  # how many it took, or all of them if it is INCONCLUSIVE
    reason: str = ""


@dataclass(frozen=True)
class PairedTest:
    """A missing label counts against whatever is being proved, so ties never pass in its place."""

    margin: float
    false_pass: float = 0.05  # the chance to pass a candidate at the margin
    false_beyond: float = 0.02  # to call it credibly beyond the margin
    false_worse: float = 0.008  # to call an equal one credibly worse; 0 leaves that rule out

    def decide(self, differences: Differences) -> Decision:
        """As if it had been read after every pair. A BLOCK overrules an earlier PASS."""
        lowest, highest = differences
        is_over = lowest.cumsum() > self.margin * np.arange(1, len(lowest) + 1)
        if is_over.any():
            is_beyond = is_over & _rejects(lowest, HIGHER, self.margin, self.false_beyond)
            is_worse = is_over & _rejects(lowest, HIGHER, 0.0, self.false_worse)
            if (blocks := np.flatnonzero(is_beyond | is_worse)).size:
                return Decision(Verdict.BLOCK, int(blocks[0]) + 1, BEYOND if is_beyond[blocks[0]] else WORSE)
        if (passes := np.flatnonzero(_rejects(highest, LOWER, self.margin, self.false_pass))).size:
            return Decision(Verdict.PASS, int(passes[0]) + 1)
        return Decision(Verdict.INCONCLUSIVE, len(lowest), UNPROVED)

    def interval(self, differences: Differences) -> tuple[float, float]:
        """The mean differences that have never been rejected."""
        low = boundary(lambda null: self.is_above(differences, null), -1.0, 1.0, self.margin)
        high = boundary(lambda null: self.is_below(differences, null), 1.0, -1.0, self.margin)
        return min(low, high), max(low, high)

    def is_above(self, differences: Differences, null: float) -> bool:
        return bool(_rejects(differences.lowest, HIGHER, null, self.false_beyond).any())

    def is_below(self, differences: Differences, null: float) -> bool:
        return bool(_rejects(differences.highest, LOWER, null, self.false_pass).any())


def cluster_means(values: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    sizes = np.bincount(clusters)
    return np.asarray(np.bincount(clusters, values)[sizes > 0] / sizes[sizes > 0])


def boundary(is_rejected: Callable[[float], bool], rejected: float, kept: float, limit: float) -> float:
    """One end of an interval, by bisection. The limit is tried first, so the end agrees with the verdict."""
    null = limit
    for _ in range(_HALVINGS):
        rejected, kept = (null, kept) if is_rejected(null) else (rejected, null)
        null = (rejected + kept) / 2
    return rejected


def _rejects(values: np.ndarray, side: int, null: float, alpha: float) -> np.ndarray:
    """After each pair, whether the bets against "the mean is `null`" have grown to 1 / alpha."""
    if not alpha:
        return np.zeros(len(values), bool)
    gains = side * (values - null) / (1 + side * null)
    growth = np.log1p(STAKES * gains).cumsum(1)
    return np.asarray(np.exp(np.clip(growth + log(alpha), -50, 50)).mean(0) >= 1)
