"""Checks on a mean between 0 and 1: errors, refusals and scores."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from litecanary.analysis.checks.base import (
    CHANGE_POINT_SHARE,
    NO_DATA,
    UNPROVED,
    Check,
    CheckContext,
    arm_counts,
    bound,
)
from litecanary.analysis.evidence.evidence import OUTCOMES
from litecanary.analysis.evidence.losses import ERRORS
from litecanary.analysis.evidence.view import StreamView
from litecanary.analysis.sample_size import Need
from litecanary.analysis.sequential_tests import HIGHER, LOWER, Bets, Comparison
from litecanary.config.metrics import RATES
from litecanary.config.policy import Mode

# Gaps from the null, in margins.
PASS_BETS = Bets.of({0.5: 0.06, 1: 0.82, 1.6: 0.1, 3: 0.02})
BLOCK_BETS = Bets.of({1: 0.04, 2.2: 0.52, 4.2: 0.36, 9: 0.05, 24: 0.03})
BEYOND = "credibly worse than the baseline by more than the margin"
WORSE = "credibly worse than the baseline, and by more than the margin on the best estimate"


@dataclass
class RateCheck(Check):
    name: str
    mode: Mode
    stream: str
    loss: str
    margin: float
    share: float  # of `false_rollback`, for "credibly worse"
    beyond: float  # the same, for "credibly beyond the margin"
    column: str  # that must have been supplied

    @property
    def _guess(self) -> float:
        return 0.02 if self.stream == OUTCOMES else 0.3

    def skip_reason(self, context: CheckContext) -> str | None:
        return super().skip_reason(context) if self.column in context.evidence.supplied else "not reported"

    def block_reason(self, context: CheckContext) -> str | None:
        view = context.read(self.stream)
        if reason := self.overall_reason(context):
            return reason
        has_losses = self.loss in view.buckets.losses and view.sums(self.loss)[1]
        return self._change_point(context) if has_losses else None

    def overall_reason(self, context: CheckContext) -> str | None:
        """Why all the observations together give BLOCK, if they do."""
        view = context.read(self.stream)
        baseline, candidate = view.levels(self.loss)
        beyond, worse = (context.to_block(share, self.stream) for share in (self.beyond, self.share))
        if (gap := candidate - baseline) > self.margin and view.within_reach(self.loss, gap, beyond):
            context.close_call = True
            arms = self._everything(view)
            nulls = np.array((self.margin, 0.0))[:, None, None]
            against_margin, against_none = arms.difference(HIGHER, BLOCK_BETS, self.margin, nulls)
            if against_margin >= beyond:
                return BEYOND
            if against_none >= worse:
                return WORSE
        return None

    def _everything(self, view: StreamView) -> Comparison:
        compare = view.compare_failures if self.name == ERRORS else view.compare
        return compare(self.loss, self._guess)

    def _change_point(self, context: CheckContext) -> str | None:
        stats = context.evidence.streams[self.stream]
        chance = (
            context.policy.false_rollback * CHANGE_POINT_SHARE / (len(RATES) + len(context.policy.signals))
        )
        found = stats.recent.change_point(
            stats.buckets.losses.index(self.loss), 2 * self.margin, chance, stats.seen
        )
        if found is None:
            return None
        context.close_call = True
        if not found.is_proved or context.read(self.stream).unanswered:
            return None
        candidate, baseline = self._shown(found.candidate), self._shown(found.baseline)
        return f"a sudden break: {candidate:.0%} vs {baseline:.0%} in its last {found.observations}"

    def inconclusive_reason(self, context: CheckContext) -> str | None:
        view, margin = context.read(self.stream), context.margin(self.margin)
        if not view.information(self.loss):
            return NO_DATA
        baseline, candidate = view.levels(self.loss)
        if not view.within_reach(self.loss, margin + baseline - candidate, context.to_pass):
            return UNPROVED
        arms = view.compare(self.loss, self._guess, view.settled)
        return None if arms.difference(LOWER, PASS_BETS, margin, margin) >= context.to_pass else UNPROVED

    def need(self, context: CheckContext, elapsed: float) -> Need:
        view = context.read(self.stream)
        (baseline, candidate), information = view.levels(self.loss), view.information(self.loss)
        variance, rate = view.variance(self.loss), sum(view.counts(self.loss)) / elapsed
        # Early estimates are mostly noise, so the gap is shrunk toward none.
        gap = (candidate - baseline) * information / (information + 4 * variance / self.margin**2 + 1)
        return Need(self.margin, variance, rate, information, gap, view.horizon)

    def _shown(self, loss: float) -> float:
        return loss if self.stream == OUTCOMES else 1 - loss

    def statistics(self, context: CheckContext) -> dict[str, Any]:
        view = context.read(self.stream)
        margin = self.margin if self.block_reason(context) else context.margin(self.margin)
        sign = 1 if self.stream == OUTCOMES else -1
        statistics: dict[str, Any] = {"limit": sign * margin, "counts": arm_counts(view.counts(self.loss))}
        if not view.information(self.loss):
            return statistics
        baseline, candidate = view.levels(self.loss)
        gap = candidate - baseline
        every, settled = self._everything(view), view.compare(self.loss, self._guess, view.settled)
        low = bound(
            lambda null: every.difference(HIGHER, BLOCK_BETS, self.margin, null),
            context.to_block(self.beyond, self.stream),
            gap,
            -1.0,
            self.margin,
        )
        high = bound(
            lambda null: settled.difference(LOWER, PASS_BETS, margin, null), context.to_pass, gap, 1.0, margin
        )
        return statistics | {
            "estimate": sign * gap,
            "interval": (low, high) if sign > 0 else (-high, -low),
            "baseline": self._shown(baseline),
            "candidate": self._shown(candidate),
        }
