"""Checks on a mean between 0 and 1: errors, refusals and scores."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from litecanary.analysis.checks.base import (
    BREAK_SHARE,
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
from litecanary.analysis.sequential_tests import HIGHER, LOWER, Bets, Comparison, level_evidence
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
    loss: int
    margin: float
    share: float  # of `false_rollback`, for "credibly worse"
    beyond: float  # the same, for "credibly beyond the margin"
    column: str  # that must have been supplied

    @property
    def _guess(self) -> float:
        return 0.02 if self.stream == OUTCOMES else 0.3

    def excuse(self, look: CheckContext) -> str | None:
        return super().excuse(look) if self.column in look.record.supplied else "not reported"

    def breach(self, look: CheckContext) -> str | None:
        reading = look.read(self.stream)
        baseline, candidate = reading.levels(self.loss)
        beyond, worse = (look.to_block(share, self.stream) for share in (self.beyond, self.share))
        if (gap := candidate - baseline) > self.margin and reading.within_reach(self.loss, gap, beyond):
            look.close_call = True
            arms = self._everything(reading)
            nulls = np.array((self.margin, 0.0))[:, None, None]
            against_margin, against_none = arms.difference(HIGHER, BLOCK_BETS, self.margin, nulls)
            if against_margin >= beyond:
                return BEYOND
            if against_none >= worse:
                return WORSE
        return (
            self._sudden_break(look)
            if self.loss < reading.cells.sliced and reading.sums(self.loss)[1]
            else None
        )

    def _everything(self, reading: StreamView) -> Comparison:
        compare = reading.compare_failures if self.name == "errors" else reading.compare
        return compare(self.loss, self._guess)

    def _sudden_break(self, look: CheckContext) -> str | None:
        ledger = look.record.ledgers[self.stream]
        chance = look.policy.false_rollback * BREAK_SHARE / (len(look.record.ledgers) + 1)
        found = ledger.recent.sudden_break(self.loss, 2 * self.margin, chance, ledger.seen)
        if found is None or look.read(self.stream).unanswered:
            return None
        candidate, baseline = self._shown(found.candidate), self._shown(found.baseline)
        return f"a sudden break: {candidate:.0%} vs {baseline:.0%} in its last {found.observations}"

    def doubt(self, look: CheckContext) -> str | None:
        reading, margin = look.read(self.stream), look.margin(self.margin)
        if not reading.information(self.loss):
            return NO_DATA
        baseline, candidate = reading.levels(self.loss)
        if not reading.within_reach(self.loss, margin + baseline - candidate, look.to_pass):
            return UNPROVED
        arms = reading.compare(self.loss, self._guess, reading.settled)
        return None if arms.difference(LOWER, PASS_BETS, margin, margin) >= look.to_pass else UNPROVED

    def _shown(self, loss: float) -> float:
        return loss if self.stream == OUTCOMES else 1 - loss

    def figures(self, look: CheckContext) -> dict[str, Any]:
        reading = look.read(self.stream)
        margin = self.margin if self.breach(look) else look.margin(self.margin)
        sign = 1 if self.stream == OUTCOMES else -1
        figures: dict[str, Any] = {"limit": sign * margin, "counts": arm_counts(reading.counts(self.loss))}
        if not reading.information(self.loss):
            return figures
        baseline, candidate = reading.levels(self.loss)
        gap = candidate - baseline
        every, settled = self._everything(reading), reading.compare(self.loss, self._guess, reading.settled)
        low = bound(
            lambda null: every.difference(HIGHER, BLOCK_BETS, self.margin, null),
            look.to_block(self.beyond, self.stream),
            gap,
            -1.0,
            self.margin,
        )
        high = bound(
            lambda null: settled.difference(LOWER, PASS_BETS, margin, null), look.to_pass, gap, 1.0, margin
        )
        return figures | {
            "estimate": sign * gap,
            "interval": (low, high) if sign > 0 else (-high, -low),
            "baseline": self._shown(baseline),
            "candidate": self._shown(candidate),
        }


@dataclass
class ErrorsCheck(RateCheck):
    """Errors also have a ceiling, which needs no baseline."""

    ceiling: float

    def excuse(self, look: CheckContext) -> str | None:
        return None

    def breach(self, look: CheckContext) -> str | None:
        return super().breach(look) or (self._ceiling_breach(look) if look.weight == 1 else None)

    def _ceiling_breach(self, look: CheckContext) -> str | None:
        reading = look.outcomes
        # Going back to a baseline that failed even more would help nobody.
        level = max(self.ceiling, reading.levels(ERRORS)[0])
        if level >= 1:
            return None
        moments = reading.moments[:, ERRORS, 1] @ (reading.current & reading.arrived)
        since, chance = reading.cells.start[reading.current][0], look.policy.false_rollback * self.share
        if moments[1] > level * moments[0] and level_evidence(moments, HIGHER, level) >= -math.log(chance):
            rate = moments[1] / moments[0]
        elif found := reading.ledger.recent.over(level, since, chance, reading.ledger.seen):
            rate = found.candidate
        else:
            return None
        return f"{rate:.0%} of calls fail at full traffic, over the ceiling of {self.ceiling:.0%}"

    def over_ceiling(self, look: CheckContext) -> float | None:
        """The candidate's error rate, in this stage or lately, if it is over the ceiling."""
        (_, requests), (_, failures) = look.stage_tally
        latest = look.outcomes.ledger.recent.last(1, 50)
        rate = max(failures / max(requests, 1), float(latest.sum()) / max(len(latest), 1))
        return rate if rate > self.ceiling else None
