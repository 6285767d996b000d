"""Checks of the shadow stage, where both versions answer the same requests."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from litecanary.analysis.checks.base import NO_DATA, UNPROVED, Check, CheckContext, arm_counts, bound
from litecanary.analysis.checks.feedback import SILENCE
from litecanary.analysis.checks.rates import BEYOND, WORSE
from litecanary.analysis.evidence.pairs import PAIRED
from litecanary.analysis.sequential_tests import HIGHER, LOWER, Number, level_evidence
from litecanary.config.policy import JUDGE_SIGNAL, Mode

_SHARE = 0.05  # of `false_rollback`


@dataclass
class PairedCheck(Check):
    name: str
    mode: Mode
    margin: float

    def _sums(self, look: CheckContext) -> tuple[int, float, float]:
        """The number of pairs, and each version's mean."""
        row = PAIRED.index(self.name)
        count = int(look.record.pairs.moments[row, 0])
        baseline, candidate = (look.record.pairs.totals[row] / max(count, 1)).tolist()
        return count, baseline, candidate

    def _evidence(self, look: CheckContext, side: int, gap: Number) -> np.ndarray:
        return level_evidence(look.record.pairs.moments[PAIRED.index(self.name)], side, (gap + 1) / 2)

    def excuse(self, look: CheckContext) -> str | None:
        count, baseline, _ = PairedCheck("errors", self.mode, self.margin)._sums(look)
        if self.name != "errors" and count >= 20 and baseline >= 0.9:
            return "the baseline gives next to no answers, so errors alone decide"
        return "not reported" if self.name == "refusals" and count and not self._sums(look)[0] else None

    def breach(self, look: CheckContext) -> str | None:
        _, baseline, candidate = self._sums(look)
        if candidate - baseline <= self.margin:
            return None
        if self._evidence(look, HIGHER, self.margin) >= look.to_block(2 * _SHARE):
            return BEYOND
        return WORSE if self._evidence(look, HIGHER, 0.0) >= look.to_block(_SHARE) else None

    def doubt(self, look: CheckContext) -> str | None:
        count, pairs = self._sums(look)[0], look.record.pairs
        if not count:
            return "the judge has scored no answers" if self.name == JUDGE_SIGNAL else NO_DATA
        if self.name == JUDGE_SIGNAL:
            if pairs.unjudged > SILENCE * max(pairs.seen - pairs.unjudged, 1) / count:
                return f"labels have stopped: none for the last {pairs.unjudged:,} answers"
            if abs(pairs.half_judged[0] - pairs.half_judged[1]) > count:
                return "labels are missing mostly for one version"
        return None if self._evidence(look, LOWER, look.margin(self.margin)) >= look.to_pass else UNPROVED

    def figures(self, look: CheckContext) -> dict[str, Any]:
        count, baseline, candidate = self._sums(look)
        margin = self.margin if self.breach(look) else look.margin(self.margin)
        scores = self.name == JUDGE_SIGNAL
        figures = {"limit": -margin if scores else margin, "counts": arm_counts([count, count])}
        if not count:
            return figures
        gap = candidate - baseline
        low = bound(
            lambda m: self._evidence(look, HIGHER, m), look.to_block(2 * _SHARE), gap, -1.0, self.margin
        )
        high = bound(lambda m: self._evidence(look, LOWER, m), look.to_pass, gap, 1.0, margin)
        if scores:
            gap, low, high, baseline, candidate = -gap, -high, -low, 1 - baseline, 1 - candidate
        return figures | {
            "estimate": gap,
            "interval": (low, high),
            "baseline": baseline,
            "candidate": candidate,
        }


class PairedReport(PairedCheck):
    """A mean that is only reported."""

    def excuse(self, look: CheckContext) -> str | None:
        return "the mean, only reported: copies meet a cold cache"

    def breach(self, look: CheckContext) -> str | None:
        return None

    def doubt(self, look: CheckContext) -> str | None:
        return UNPROVED

    def figures(self, look: CheckContext) -> dict[str, Any]:
        count, baseline, candidate = self._sums(look)
        unit = "s" if self.name == "latency" else "$"
        figures = {"scale": "relative", "unit": unit, "counts": arm_counts([count, count])}
        if not baseline:
            return figures
        return figures | {"estimate": candidate / baseline - 1, "baseline": baseline, "candidate": candidate}
