"""Checks on a ratio to the baseline: waits, cost and the length of answers."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from litecanary.analysis.checks.base import (
    GUARD_BEYOND,
    NO_DATA,
    UNPROVED,
    Check,
    CheckContext,
    arm_counts,
    bound,
)
from litecanary.analysis.evidence.losses import CAP, COST, LENGTH, UNCAPPED_COST, WAIT_LIMITS, quantile
from litecanary.analysis.sequential_tests import HIGHER, LOWER, TINY, Bets
from litecanary.config import policy

# Gaps from the null, as shares of it.
_FEWER_SLOW = Bets.of({0.2: 0.2, 0.45: 0.4, 0.85: 0.4})
_MORE_SLOW = Bets.of({0.4: 0.15, 1: 0.25, 2.5: 0.4, 8: 0.2})
_SMALLER = Bets.of({0.03: 0.15, 0.09: 0.45, 0.25: 0.4})
_LARGER = Bets.of({0.04: 0.15, 0.12: 0.25, 0.3: 0.4, 1: 0.2})
_BEYOND = "credibly beyond the limit"
_WIDEST = 20.0  # an interval on a ratio ends here


@dataclass
class RatioCheck(Check):
    name: str
    mode: policy.Mode
    loss: int

    def _blocking_cells(self, look: CheckContext) -> np.ndarray | None:
        # Short answers arrive first, so for a while the faster version looks longer and dearer.
        return look.outcomes.arrived

    def _beyond(self, look: CheckContext, side: int, bets: Bets, guess: float, ratio: float) -> bool:
        baseline, candidate = look.outcomes.levels(self.loss)
        needed = look.to_block(GUARD_BEYOND)
        if not look.outcomes.within_reach(self.loss, side * (candidate / ratio - baseline), needed):
            return False
        look.close_call = True
        arms = look.outcomes.compare(self.loss, guess, self._blocking_cells(look))
        return bool(arms.ratio(side, bets, ratio) >= needed)

    @staticmethod
    def _within(look: CheckContext, loss: int, side: int, bets: Bets, guess: float, ratio: float) -> bool:
        baseline, candidate = look.outcomes.levels(loss)
        if side * (candidate - ratio * baseline) <= 0:
            return False
        return bool(
            look.outcomes.compare(loss, guess, look.outcomes.settled).ratio(side, bets, ratio) >= look.to_pass
        )

    def _amount_figures(self, look: CheckContext, measure: str, scale: float, limit: float) -> dict[str, Any]:
        """For a mean. The candidate's loss was divided by `scale`."""
        reading = look.outcomes
        figures = {"scale": "relative", "limit": limit, "counts": arm_counts(reading.counts(self.loss))}
        baseline, candidate = reading.levels(self.loss)
        if not baseline:
            return figures
        ratio = candidate / baseline
        every, settled = (
            reading.compare(self.loss, 1 / CAP, cells) for cells in (reading.arrived, reading.settled)
        )
        null = (1 + limit) / scale
        low = bound(
            lambda r: every.ratio(HIGHER, _LARGER, r + TINY), look.to_block(GUARD_BEYOND), ratio, 0, null
        )
        high = bound(
            lambda r: settled.ratio(LOWER, _SMALLER, r + TINY), look.to_pass, ratio, ratio + _WIDEST, null
        )
        if self.loss == COST:
            baseline, candidate = reading.levels(UNCAPPED_COST)
            ratio = candidate / baseline
        level = look.record.yardsticks.levels[measure]
        return figures | {
            "estimate": ratio * scale - 1,
            "interval": (min(low, ratio) * scale - 1, max(high, ratio) * scale - 1),
            "baseline": level,
            "candidate": level * ratio * scale,
            "unit": "$" if measure == "cost" else "tokens",
        }


@dataclass
class LatencyCheck(RatioCheck):
    """Compares how often the candidate exceeds the limit with how often the baseline exceeds its quantile."""

    settings: policy.LatencyConfig

    def _blocking_cells(self, look: CheckContext) -> None:
        return None

    def excuse(self, look: CheckContext) -> str | None:
        return super().excuse(look) if self.name in look.record.supplied else "not reported"

    def breach(self, look: CheckContext) -> str | None:
        return _BEYOND if self._beyond(look, HIGHER, _MORE_SLOW, 1 - self.settings.quantile, 1.0) else None

    @staticmethod
    def _tier(look: CheckContext) -> int:
        return sum(multiple * look.step <= 1 + 1e-9 for multiple in WAIT_LIMITS) - 1

    def doubt(self, look: CheckContext) -> str | None:
        if not look.outcomes.information(self.loss):
            return NO_DATA
        loss, tail = self.loss + self._tier(look), 1 - self.settings.quantile
        return None if self._within(look, loss, LOWER, _FEWER_SLOW, tail, 1.0) else UNPROVED

    def figures(self, look: CheckContext) -> dict[str, Any]:
        reading, settings, breached = look.outcomes, self.settings, self.breach(look)
        tier = 0 if breached else self._tier(look)
        loss, limit = self.loss + tier, settings.max_increase * WAIT_LIMITS[tier]
        figures = {
            "scale": "relative",
            "unit": "s",
            "limit": limit,
            "counts": arm_counts(reading.counts(loss)),
        }
        waits, level = (
            look.record.yardsticks.values(self.name, 1),
            look.record.yardsticks.levels.get(self.name),
        )
        if not reading.information(loss) or not level or not len(waits):
            return figures
        limit = max(limit, settings.slack / level)
        baseline, candidate = reading.levels(loss)
        ratio, tail = candidate / (baseline + TINY), 1 - settings.quantile
        every, settled = reading.compare(loss, tail), reading.compare(loss, tail, reading.settled)
        low = bound(
            lambda r: every.ratio(HIGHER, _MORE_SLOW, r + TINY), look.to_block(GUARD_BEYOND), ratio, 0, 1
        )
        high = bound(
            lambda r: settled.ratio(LOWER, _FEWER_SLOW, r + TINY), look.to_pass, ratio, ratio + _WIDEST, 1
        )
        # The test is on shares of slow calls. The candidate's own waits turn its interval into seconds.
        within = float(np.mean(waits <= level * (1 + limit)))
        shares = [within + (point - 1) * baseline for point in (low, ratio, high)]
        # Those waits and the baseline's level are samples too, but never blur what the test has proved.
        blur = 1.645 * (2 * tail * (1 - tail) / len(waits)) ** 0.5
        shortest = quantile(waits, shares[0] - blur) / level - 1
        longest = quantile(waits, shares[2] + blur) / level - 1
        interval = (
            max(shortest, limit) if low >= 1 else shortest,
            min(longest, limit) if high <= 1 else longest,
        )
        seconds = quantile(waits, shares[1])
        return figures | {
            "limit": limit,
            "estimate": seconds / level - 1,
            "interval": interval if shares[2] < 1 or breached else None,
            "baseline": level,
            "candidate": seconds,
        }


@dataclass
class CostCheck(RatioCheck):
    limit: float

    def excuse(self, look: CheckContext) -> str | None:
        supplied, yardsticks = look.record.supplied, look.record.yardsticks
        if "cost" not in supplied and "tokens" not in supplied:
            return "not reported"
        if yardsticks.levels.get("cost") == 0 and "tokens" not in supplied and not self._unpriced(look):
            return "both versions are free"
        return super().excuse(look)

    @staticmethod
    def _unpriced(look: CheckContext) -> str | None:
        """The version that has answered without a price, while the other has one."""
        baseline, candidate = (look.record.yardsticks.values("cost", arm) for arm in (0, 1))
        requests, failures = look.outcomes.cells.tally.sum(-1)
        if np.count_nonzero(baseline):
            return "candidate" if requests[1] > failures[1] and not len(candidate) else None
        return "baseline" if requests[0] > failures[0] and np.count_nonzero(candidate) else None

    def breach(self, look: CheckContext) -> str | None:
        return (
            _BEYOND
            if self._beyond(look, HIGHER, _LARGER, 1 / CAP, 1.0) and not self._unpriced(look)
            else None
        )

    def hindrance(self, look: CheckContext) -> str | None:
        if version := self._unpriced(look):
            return (
                f"the {version} has no price: set input_cost_per_token and output_cost_per_token "
                "in its LiteLLM entry, or turn the cost check off"
            )
        return None

    def doubt(self, look: CheckContext) -> str | None:
        if not look.outcomes.information(COST):
            return NO_DATA
        ratio = (1 + self.limit / look.step) / (1 + self.limit)
        if not self._within(look, COST, LOWER, _SMALLER, 1 / CAP, ratio):
            return UNPROVED
        baseline, candidate = look.outcomes.levels(UNCAPPED_COST)
        return None if candidate <= ratio * baseline else "a few very dear calls put the mean over the limit"

    def figures(self, look: CheckContext) -> dict[str, Any]:
        limit = self.limit if self.breach(look) else self.limit / look.step
        return self._amount_figures(look, look.record.yardsticks.spend, 1 + self.limit, limit)


@dataclass
class LengthCheck(RatioCheck):
    settings: policy.LengthConfig

    def excuse(self, look: CheckContext) -> str | None:
        return super().excuse(look) if "output_tokens" in look.record.supplied else "not reported"

    def breach(self, look: CheckContext) -> str | None:
        if self._beyond(look, HIGHER, _LARGER, 1 / CAP, 1 + self.settings.max_increase):
            return "answers are credibly longer than the limit"
        if self._beyond(look, LOWER, _SMALLER, 1 / CAP, 1 - self.settings.max_decrease):
            return "answers are credibly shorter than the limit"
        return None

    def doubt(self, look: CheckContext) -> str | None:
        if not look.outcomes.information(LENGTH):
            return NO_DATA
        longest, shortest = (
            1 + self.settings.max_increase / look.step,
            1 - look.margin(self.settings.max_decrease),
        )
        within = self._within(look, LENGTH, LOWER, _SMALLER, 1 / CAP, longest)
        return None if within and self._within(look, LENGTH, HIGHER, _LARGER, 1 / CAP, shortest) else UNPROVED

    def figures(self, look: CheckContext) -> dict[str, Any]:
        baseline, candidate = look.outcomes.levels(LENGTH)
        longer = self.settings.max_increase / (1 if self.breach(look) else look.step)
        shorter = self.settings.max_decrease if self.breach(look) else look.margin(self.settings.max_decrease)
        return self._amount_figures(look, "output_tokens", 1.0, longer if candidate >= baseline else -shorter)
