"""Change points in the traits of the newest answers, which no amount of earlier evidence can hide."""

from typing import NamedTuple

import numpy as np

from litecanary.analysis.evidence.recent_window import WINDOWS, RecentWindow
from litecanary.analysis.evidence.traits import trait_losses
from litecanary.analysis.sequential_tests import divergence


class LateChange(NamedTuple):
    trait: str
    baseline: float
    candidate: float
    evidence: float  # the chance of so much, in one window, is under exp(-evidence)


class RecentTraits:
    """Each trait's share in each arm, in several windows. The one loss of `window` is an answer's bits.

    `since` must leave out earlier weights: a shift in the traffic would fall unevenly on the arms.
    """

    def __init__(self, window: RecentWindow, traits: list[str], since: float) -> None:
        started, arm, bits = window.table
        kept = (started >= since) & (bits == bits)
        arm, bits = arm[kept][::-1] != 0, bits[kept][::-1].astype(np.int64)
        ends = np.minimum(WINDOWS, len(arm))[: len(WINDOWS) if len(arm) else 0] - 1
        arms, has = np.array((~arm, arm))[:, None], trait_losses(traits, bits, np.array(True)) > 0
        self._traits = traits
        self._counts = arms.cumsum(-1)[..., ends]  # arm, 1, window
        self._totals = (arms & has).cumsum(-1)[..., ends]  # arm, trait, window
        self._shares = self._totals / np.maximum(self._counts, 1)

    def differences(self, gap: float, needed: float) -> list[LateChange]:
        """Where the arms differ by over `gap`, either way, if any evidence can reach `needed`."""
        difference = self._shares[1] - self._shares[0]
        if not np.count_nonzero(wide := np.abs(difference) > gap):
            return []
        count = self._counts.sum(0)
        pooled = self._totals.sum(0) / count
        # The chi-squared distance bounds the divergence, and is cheaper.
        distance = difference**2 * (self._counts[0] * self._counts[1] / count)
        if not np.count_nonzero(wide & (distance > needed * pooled * (1 - pooled))):
            return []
        # Hoeffding's bound for each arm, given their total, whose own chance is at least 1 / sqrt(2 * count).
        evidence = (self._counts * divergence(self._shares, pooled)).sum(0) - np.log(2 * count) / 2
        return self._clearest(evidence * wide, self._shares[0])

    def excesses(self, level: float, gap: float) -> list[LateChange]:
        """Where the candidate's share is over `gap`. The evidence is against its being `level`."""
        shares = self._shares[1]
        if not np.count_nonzero(wide := shares > gap):
            return []
        return self._clearest(self._counts[1] * divergence(shares, level) * wide, np.zeros_like(shares))

    def _clearest(self, evidence: np.ndarray, baseline: np.ndarray) -> list[LateChange]:
        return [
            LateChange(trait, *(float(table[row, best]) for table in (baseline, self._shares[1], evidence)))
            for row, (trait, best) in enumerate(zip(self._traits, evidence.argmax(1), strict=True))
        ]
