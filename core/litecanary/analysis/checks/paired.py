"""Checks of the shadow stage, where both versions answer the same requests."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from litecanary.analysis.checks.base import (
    BASELINE_SILENT,
    NO_DATA,
    UNPROVED,
    Check,
    CheckContext,
    arm_counts,
    bound,
)
from litecanary.analysis.checks.feedback import SILENCE
from litecanary.analysis.checks.rates import BEYOND, WORSE
from litecanary.analysis.evidence.losses import ERRORS
from litecanary.analysis.evidence.pairs import DIFFERING
from litecanary.analysis.sequential_tests import HIGHER, LOWER, Number, level_evidence
from litecanary.config.metrics import BILLED_COST
from litecanary.config.policy import JUDGE_SIGNAL, Mode

_SHARE = 0.05  # of `false_rollback`


@dataclass
class PairedCheck(Check):
    name: str
    mode: Mode
    margin: float

    def _evidence(self, context: CheckContext, side: int, gap: Number) -> np.ndarray:
        return level_evidence(context.evidence.pairs.moments_of(self.name), side, (gap + 1) / 2)

    def skip_reason(self, context: CheckContext) -> str | None:
        if self.name == ERRORS:
            return None
        pairs = context.evidence.pairs
        count, baseline, _ = pairs.means(ERRORS)
        if count >= 20 and baseline >= 0.9:
            return BASELINE_SILENT
        return (
            "not reported" if self.name != JUDGE_SIGNAL and count and not pairs.means(self.name)[0] else None
        )

    def block_reason(self, context: CheckContext) -> str | None:
        _, baseline, candidate = context.evidence.pairs.means(self.name)
        if candidate - baseline <= self.margin:
            return None
        if self._evidence(context, HIGHER, self.margin) >= context.to_block(2 * _SHARE):
            return BEYOND
        return WORSE if self._evidence(context, HIGHER, 0.0) >= context.to_block(_SHARE) else None

    def inconclusive_reason(self, context: CheckContext) -> str | None:
        count, pairs = context.evidence.pairs.means(self.name)[0], context.evidence.pairs
        if not count:
            return "the judge has scored no answers" if self.name == JUDGE_SIGNAL else NO_DATA
        if self.name == JUDGE_SIGNAL:
            if level_evidence(pairs.moments_of(DIFFERING), LOWER, (self.margin + 1) / 2) >= context.to_pass:
                return None  # enough ties, whatever the judge says of the rest
            if objection := context.judge_trust.objection:
                return objection
            if pairs.unjudged > SILENCE * max(pairs.seen - pairs.unjudged, 1) / count:
                return f"labels have stopped: none for the last {pairs.unjudged:,} answers"
            if abs(pairs.half_judged[0] - pairs.half_judged[1]) > count:
                return "labels are missing mostly for one version"
        return (
            None
            if self._evidence(context, LOWER, context.margin(self.margin)) >= context.to_pass
            else UNPROVED
        )

    def statistics(self, context: CheckContext) -> dict[str, Any]:
        count, baseline, candidate = context.evidence.pairs.means(self.name)
        margin = self.margin if self.block_reason(context) else context.margin(self.margin)
        scores = self.name == JUDGE_SIGNAL
        statistics = {"limit": -margin if scores else margin, "counts": arm_counts([count, count])}
        if not count:
            return statistics
        gap = candidate - baseline
        low = bound(
            lambda m: self._evidence(context, HIGHER, m), context.to_block(2 * _SHARE), gap, -1.0, self.margin
        )
        high = bound(lambda m: self._evidence(context, LOWER, m), context.to_pass, gap, 1.0, margin)
        if scores:
            gap, low, high, baseline, candidate = -gap, -high, -low, 1 - baseline, 1 - candidate
        return statistics | {
            "estimate": gap,
            "interval": (low, high),
            "baseline": baseline,
            "candidate": candidate,
        }


class PairedReport(PairedCheck):
    """A mean that is only reported."""

    def applies(self, context: CheckContext) -> bool:
        return self.name != BILLED_COST or bool(context.evidence.pairs.means(self.name)[0])

    def skip_reason(self, context: CheckContext) -> str | None:
        return "the mean, only reported: shadow copies have a cold cache"

    def block_reason(self, context: CheckContext) -> str | None:
        return None

    def inconclusive_reason(self, context: CheckContext) -> str | None:
        return UNPROVED

    def statistics(self, context: CheckContext) -> dict[str, Any]:
        count, baseline, candidate = context.evidence.pairs.means(self.name)
        unit = "s" if self.name == "latency" else "$"
        statistics = {"scale": "relative", "unit": unit, "counts": arm_counts([count, count])}
        if not baseline:
            return statistics
        return statistics | {
            "estimate": candidate / baseline - 1,
            "baseline": baseline,
            "candidate": candidate,
        }
