"""Checks on a ratio to the baseline: latency, cost and the length of answers."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from litecanary.analysis.checks.base import (
    GUARDRAIL_BEYOND,
    NO_DATA,
    UNPROVED,
    Check,
    CheckContext,
    arm_counts,
    bound,
)
from litecanary.analysis.evidence.losses import (
    CAP,
    COST,
    LATENCY_MULTIPLES,
    LENGTH,
    UNCAPPED_COST,
    latency_loss,
    quantile,
)
from litecanary.analysis.sample_size import Need, latency_variance
from litecanary.analysis.sequential_tests import HIGHER, LOWER, TINY, Bets
from litecanary.common.wording import no_price
from litecanary.config import policy

# Gaps from the null, as shares of it.
_FEWER_SLOW = Bets.of({0.2: 0.2, 0.45: 0.4, 0.85: 0.4})
_MORE_SLOW = Bets.of({0.4: 0.15, 1: 0.25, 2.5: 0.4, 8: 0.2})
SMALLER = Bets.of({0.03: 0.15, 0.09: 0.45, 0.25: 0.4})
LARGER = Bets.of({0.04: 0.15, 0.12: 0.25, 0.3: 0.4, 1: 0.2})
BEYOND = "credibly beyond the limit"
WIDEST = 20.0  # an interval on a ratio ends here


@dataclass
class RatioCheck(Check):
    name: str
    mode: policy.Mode

    @property
    def loss(self) -> str:
        return self.name

    def _blocking_buckets(self, context: CheckContext) -> np.ndarray | None:
        # Short answers arrive first, so for a while the faster version looks longer and more expensive.
        return context.outcomes.arrived

    def _beyond(self, context: CheckContext, side: int, bets: Bets, guess: float, ratio: float) -> bool:
        baseline, candidate = context.outcomes.levels(self.loss)
        needed = context.to_block(GUARDRAIL_BEYOND)
        if not context.outcomes.within_reach(self.loss, side * (candidate / ratio - baseline), needed):
            return False
        context.close_call = True
        arms = context.outcomes.compare(self.loss, guess, self._blocking_buckets(context))
        return bool(arms.ratio(side, bets, ratio) >= needed)

    @staticmethod
    def _within(context: CheckContext, loss: str, side: int, bets: Bets, guess: float, ratio: float) -> bool:
        baseline, candidate = context.outcomes.levels(loss)
        if side * (candidate - ratio * baseline) <= 0:
            return False
        return bool(
            context.outcomes.compare(loss, guess, context.outcomes.settled).ratio(side, bets, ratio)
            >= context.to_pass
        )

    def _need(self, context: CheckContext, elapsed: float, limit: float, variance: float) -> Need:
        view = context.outcomes
        return Need(limit, variance, sum(view.counts(self.loss)) / elapsed, view.information(self.loss))

    def _amount_statistics(
        self, context: CheckContext, measure: str, scale: float, limit: float
    ) -> dict[str, Any]:
        """For a mean. The candidate's loss was divided by `scale`."""
        view = context.outcomes
        statistics = {"scale": "relative", "limit": limit, "counts": arm_counts(view.counts(self.loss))}
        baseline, candidate = view.levels(self.loss)
        if not baseline:
            return statistics
        ratio = candidate / baseline
        every, settled = (
            view.compare(self.loss, 1 / CAP, buckets) for buckets in (view.arrived, view.settled)
        )
        null = (1 + limit) / scale
        low = bound(
            lambda r: every.ratio(HIGHER, LARGER, r + TINY),
            context.to_block(GUARDRAIL_BEYOND),
            ratio,
            0,
            null,
        )
        high = bound(
            lambda r: settled.ratio(LOWER, SMALLER, r + TINY), context.to_pass, ratio, ratio + WIDEST, null
        )
        if self.loss == COST:
            baseline, candidate = view.levels(UNCAPPED_COST)
            ratio = candidate / baseline
        level = context.evidence.baseline_levels.levels[measure]
        return statistics | {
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

    def _blocking_buckets(self, context: CheckContext) -> None:
        return None

    def skip_reason(self, context: CheckContext) -> str | None:
        return super().skip_reason(context) if self.name in context.evidence.supplied else "not reported"

    def block_reason(self, context: CheckContext) -> str | None:
        return BEYOND if self._beyond(context, HIGHER, _MORE_SLOW, 1 - self.settings.quantile, 1.0) else None

    @staticmethod
    def _multiple(context: CheckContext) -> int:
        """The widest multiple of the limit that has a loss of its own, and that this step allows."""
        return max(multiple for multiple in LATENCY_MULTIPLES if multiple <= context.increase(1 + 1e-9))

    def need(self, context: CheckContext, elapsed: float) -> Need:
        return self._need(
            context, elapsed, self.settings.max_increase, latency_variance(self.settings.quantile)
        )

    def inconclusive_reason(self, context: CheckContext) -> str | None:
        if not context.outcomes.information(self.loss):
            return NO_DATA
        loss, tail = latency_loss(self.name, self._multiple(context)), 1 - self.settings.quantile
        return None if self._within(context, loss, LOWER, _FEWER_SLOW, tail, 1.0) else UNPROVED

    def statistics(self, context: CheckContext) -> dict[str, Any]:
        view, settings, blocked = context.outcomes, self.settings, self.block_reason(context)
        multiple = 1 if blocked else self._multiple(context)
        loss, limit = latency_loss(self.name, multiple), settings.max_increase * multiple
        statistics = {
            "scale": "relative",
            "unit": "s",
            "limit": limit,
            "counts": arm_counts(view.counts(loss)),
        }
        latencies, level = (
            context.evidence.baseline_levels.values(self.name, 1),
            context.evidence.baseline_levels.levels.get(self.name),
        )
        if not view.information(loss) or not level or not len(latencies):
            return statistics
        limit = max(limit, settings.slack / level)
        baseline, candidate = view.levels(loss)
        ratio, tail = candidate / (baseline + TINY), 1 - settings.quantile
        every, settled = view.compare(loss, tail), view.compare(loss, tail, view.settled)
        low = bound(
            lambda r: every.ratio(HIGHER, _MORE_SLOW, r + TINY),
            context.to_block(GUARDRAIL_BEYOND),
            ratio,
            0,
            1,
        )
        high = bound(
            lambda r: settled.ratio(LOWER, _FEWER_SLOW, r + TINY), context.to_pass, ratio, ratio + WIDEST, 1
        )
        # The test is on shares of slow calls. The candidate's own latencies turn its interval into seconds.
        within = float(np.mean(latencies <= level * (1 + limit)))
        shares = [within + (point - 1) * baseline for point in (low, ratio, high)]
        # Widen it for sampling error, but not across a limit that the test has already decided.
        blur = 1.645 * (2 * tail * (1 - tail) / len(latencies)) ** 0.5
        shortest = quantile(latencies, shares[0] - blur) / level - 1
        longest = quantile(latencies, shares[2] + blur) / level - 1
        interval = (
            max(shortest, limit) if low >= 1 else shortest,
            min(longest, limit) if high <= 1 else longest,
        )
        seconds = quantile(latencies, shares[1])
        return statistics | {
            "limit": limit,
            "estimate": seconds / level - 1,
            "interval": interval if shares[2] < 1 or blocked else None,
            "baseline": level,
            "candidate": seconds,
        }


@dataclass
class CostCheck(RatioCheck):
    settings: policy.CostConfig

    @property
    def limit(self) -> float:
        return self.settings.max_increase

    def need(self, context: CheckContext, elapsed: float) -> Need:
        view = context.outcomes
        return self._need(
            context, elapsed, self.limit, view.variance(COST) / (view.levels(COST)[0] ** 2 or 1)
        )

    def skip_reason(self, context: CheckContext) -> str | None:
        supplied, baseline_levels = context.evidence.supplied, context.evidence.baseline_levels
        if "cost" not in supplied and "tokens" not in supplied:
            return "not reported"
        if (
            baseline_levels.levels.get("cost") == 0
            and "tokens" not in supplied
            and not self._unpriced(context)
        ):
            return "both versions are free"
        return super().skip_reason(context)

    @staticmethod
    def _unpriced(context: CheckContext) -> str | None:
        """The version that has answered without a price, while the other has one."""
        baseline, candidate = (context.evidence.baseline_levels.values("cost", arm) for arm in (0, 1))
        requests, failures = context.outcomes.buckets.tally.sum(-1)
        if np.count_nonzero(baseline):
            return "candidate" if requests[1] > failures[1] and not len(candidate) else None
        return "baseline" if requests[0] > failures[0] and np.count_nonzero(candidate) else None

    def block_reason(self, context: CheckContext) -> str | None:
        return (
            BEYOND
            if self._beyond(context, HIGHER, LARGER, 1 / CAP, 1.0) and not self._unpriced(context)
            else None
        )

    def data_problem(self, context: CheckContext) -> str | None:
        return no_price(role) if (role := self._unpriced(context)) else None

    def inconclusive_reason(self, context: CheckContext) -> str | None:
        if not context.outcomes.information(COST):
            return NO_DATA
        ratio = (1 + context.increase(self.limit)) / (1 + self.limit)
        if not self._within(context, COST, LOWER, SMALLER, 1 / CAP, ratio):
            return UNPROVED
        baseline, candidate = context.outcomes.levels(UNCAPPED_COST)
        return (
            None
            if candidate <= ratio * baseline
            else "a few very expensive calls put the mean over the limit"
        )

    def statistics(self, context: CheckContext) -> dict[str, Any]:
        limit = self.limit if self.block_reason(context) else context.increase(self.limit)
        return self._amount_statistics(context, context.evidence.baseline_levels.spend, 1 + self.limit, limit)


@dataclass
class LengthCheck(RatioCheck):
    settings: policy.LengthConfig

    def skip_reason(self, context: CheckContext) -> str | None:
        return (
            super().skip_reason(context) if "output_tokens" in context.evidence.supplied else "not reported"
        )

    def block_reason(self, context: CheckContext) -> str | None:
        if self._beyond(context, HIGHER, LARGER, 1 / CAP, 1 + self.settings.max_increase):
            return "answers are credibly longer than the limit"
        if self._beyond(context, LOWER, SMALLER, 1 / CAP, 1 - self.settings.max_decrease):
            return "answers are credibly shorter than the limit"
        return None

    def inconclusive_reason(self, context: CheckContext) -> str | None:
        if not context.outcomes.information(LENGTH):
            return NO_DATA
        longest, shortest = (
            1 + context.increase(self.settings.max_increase),
            1 - context.margin(self.settings.max_decrease),
        )
        within = self._within(context, LENGTH, LOWER, SMALLER, 1 / CAP, longest)
        return (
            None if within and self._within(context, LENGTH, HIGHER, LARGER, 1 / CAP, shortest) else UNPROVED
        )

    def statistics(self, context: CheckContext) -> dict[str, Any]:
        baseline, candidate = context.outcomes.levels(LENGTH)
        longer, shorter = self.settings.max_increase, self.settings.max_decrease
        if not self.block_reason(context):
            longer, shorter = context.increase(longer), context.margin(shorter)
        return self._amount_statistics(
            context, "output_tokens", 1.0, longer if candidate >= baseline else -shorter
        )
