"""Checks on billed cost and on the cost of a session. They hold a rollout, and never roll it back.

Both are far noisier than `cost`, which proves the limit itself. So they pass when the estimate is within the
limit and a wider one is proved.
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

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
from litecanary.analysis.checks.ratios import BEYOND, LARGER, SMALLER, WIDEST
from litecanary.analysis.evidence.evidence import DISCOUNT
from litecanary.analysis.evidence.losses import CAP, SESSION_LOSSES
from litecanary.analysis.evidence.sessions import BILLED_LOSSES
from litecanary.analysis.sequential_tests import HIGHER, LOWER, TINY, Bets, Comparison
from litecanary.config.metrics import BILLED_COST
from litecanary.config.policy import Mode

PROVED_MULTIPLE = 3  # of the limit
CACHE_WRITE_PRICE = 1.25  # times the list price, at Anthropic
ONE_IN_TWENTY = 1.645  # standard errors
FEWEST_SESSIONS = 30  # in each arm


@dataclass
class BillCheck(Check):
    name: str
    mode: Mode
    limit: float
    rolls_back: ClassVar[bool] = False
    losses: ClassVar[tuple[str, ...]]  # the capped one, then the uncapped

    def _buckets(self, context: CheckContext) -> np.ndarray:
        return context.outcomes.settled

    def _step_limit(self, context: CheckContext) -> float:
        return context.increase(self.limit)

    def _final_limit(self, context: CheckContext) -> float:
        return self.limit

    @abstractmethod
    def _usual(self, context: CheckContext) -> tuple[float, str]:
        """The baseline's mean, and its unit."""

    def _ratio(self, context: CheckContext, loss: str) -> float | None:
        """The candidate's mean loss over the baseline's, with the same bucket weights in both arms."""
        count, total, _ = context.outcomes.moments(loss)
        precision = count[0] * count[1] / (count.sum(0) + TINY) * self._buckets(context)
        baseline, candidate = total / (count + TINY) @ precision
        return float(candidate / baseline) if baseline > TINY else None

    def _increase(self, context: CheckContext) -> float | None:
        ratio = self._ratio(context, self.losses[1])
        return None if ratio is None else ratio * (1 + self.limit) - 1

    def _null(self, increase: Any) -> Any:
        return (1 + increase) / (1 + self.limit)  # the candidate's losses were divided by this

    def _arms(self, context: CheckContext) -> Comparison:
        return context.outcomes.compare(self.losses[0], 1 / CAP, self._buckets(context))

    def _counts(self, context: CheckContext, loss: str) -> list[int]:
        return [round(count) for count in context.outcomes.moments(loss)[0] @ self._buckets(context)]

    def skip_reason(self, context: CheckContext) -> str | None:
        return "accepted by a person" if self.name in context.accepted_costs else super().skip_reason(context)

    def block_reason(self, context: CheckContext) -> str | None:
        limit = self._final_limit(context)
        if (self._increase(context) or 0) <= limit:
            return None
        evidence = self._arms(context).ratio(HIGHER, LARGER, self._null(limit))
        return BEYOND if evidence >= context.to_block(GUARDRAIL_BEYOND) else None

    def inconclusive_reason(self, context: CheckContext) -> str | None:
        increase, limit = self._increase(context), self._step_limit(context)
        if increase is None:
            return NO_DATA
        if increase > limit:
            return UNPROVED
        evidence = self._arms(context).ratio(LOWER, SMALLER, self._null(PROVED_MULTIPLE * limit))
        return None if evidence >= context.to_pass else UNPROVED

    def statistics(self, context: CheckContext) -> dict[str, Any]:
        limit = self._final_limit(context) if self.block_reason(context) else self._step_limit(context)
        counts = arm_counts(self._counts(context, self.losses[0]))
        statistics = {"scale": "relative", "limit": limit, "counts": counts}
        if (increase := self._increase(context)) is None:
            return statistics
        arms, (usual, unit) = self._arms(context), self._usual(context)

        def end(side: int, bets: Bets, needed: float, furthest: float) -> float:
            return bound(
                lambda x: arms.ratio(side, bets, self._null(x) + TINY), needed, increase, furthest, limit
            )

        low = end(HIGHER, LARGER, context.to_block(GUARDRAIL_BEYOND), -1.0)
        high = end(LOWER, SMALLER, context.to_pass, increase + WIDEST)
        return statistics | {
            "estimate": increase,
            "interval": (low, high),
            "baseline": usual,
            "candidate": usual * (1 + increase),
            "unit": unit,
        }


class BilledCostCheck(BillCheck):
    """Decides at the last stage with two arms: before that, the candidate's prompt cache is cold."""

    losses = BILLED_LOSSES

    def applies(self, context: CheckContext) -> bool:
        return BILLED_COST in context.evidence.supplied

    def skip_reason(self, context: CheckContext) -> str | None:
        if DISCOUNT not in context.evidence.supplied or not context.evidence.baseline_levels.levels.get(
            "cost"
        ):
            return "the same as cost so far"
        if context.step < 1:
            return f"only reported before {context.policy.stages[-2]:g}%: the candidate's cache may be cold"
        return super().skip_reason(context)

    def block_reason(self, context: CheckContext) -> str | None:
        if context.step < 1 or context.now < context.stage_ends or DISCOUNT not in context.evidence.supplied:
            return None
        return super().block_reason(context) if self._warming_up(context).any() else None

    def _stage(self, context: CheckContext) -> np.ndarray:
        """The buckets of the latest stretch at the highest weight below 100%."""
        buckets = context.outcomes.buckets
        weight = np.where(buckets.weight < 1, buckets.weight, -1)
        return np.asarray(buckets.epoch == buckets.epoch[weight == weight.max()].max())

    def _warming_up(self, context: CheckContext) -> np.ndarray:
        """The buckets that hold the first third of that stage's observations."""
        counts = context.outcomes.moments(self.losses[0])[0].sum(0) * self._stage(context)
        return np.asarray((counts > 0.5) & (counts.cumsum() <= counts.sum() / 3))

    def _buckets(self, context: CheckContext) -> np.ndarray:
        return np.asarray(context.outcomes.settled & self._stage(context) & ~self._warming_up(context))

    def _final_limit(self, context: CheckContext) -> float:
        """With room for a colder cache, if the candidate never gets half of the traffic.

        A prefix expires from the cache when idle. The log of the miss rate is proportional to traffic.
        """
        weight, share = context.policy.stages[-2] / 100, context.evidence.baseline_levels.billed_share
        if weight >= 0.5:
            return self.limit
        return float((1 + self.limit) * CACHE_WRITE_PRICE * min(share, 1) ** (weight / (1 - weight) - 1) - 1)

    _step_limit = _final_limit

    def _usual(self, context: CheckContext) -> tuple[float, str]:
        return context.evidence.baseline_levels.levels.get(BILLED_COST, 0.0), "$"


class SessionCostCheck(BillCheck):
    """At list prices. More calls may also mean that users like the candidate, so a person decides."""

    losses = SESSION_LOSSES

    def applies(self, context: CheckContext) -> bool:
        return context.evidence.session_totals.has_repeats and (
            "cost" in context.evidence.supplied or "tokens" in context.evidence.supplied
        )

    def skip_reason(self, context: CheckContext) -> str | None:
        if not self.applies(context):
            return "no session has had a second call"
        if reason := super().skip_reason(context):
            return reason
        if self._is_suspect(context) or not super().inconclusive_reason(context):
            return None
        return "nothing suggests that sessions cost more"

    def block_reason(self, context: CheckContext) -> str | None:
        return super().block_reason(context) if self.applies(context) else None

    def inconclusive_reason(self, context: CheckContext) -> str | None:
        if self._is_suspect(context):
            return "sessions seem to cost more: waiting for more of them to end"
        return super().inconclusive_reason(context)

    def _is_suspect(self, context: CheckContext) -> bool:
        """Sessions may last hours, or never end, so promotion waits for them only on a sign of trouble."""
        if self.block_reason(context):
            return True
        view, loss, increase = context.outcomes, self.losses[0], self._increase(context)
        if min(view.counts(loss)) < FEWEST_SESSIONS and self._open_sessions_cost_more(context):
            return True
        if increase is None or increase <= self._step_limit(context):
            return False
        error = (view.variance(loss) / view.information(loss)) ** 0.5
        return bool(increase * view.levels(loss)[0] > ONE_IN_TWENTY * error)

    def _open_sessions_cost_more(self, context: CheckContext) -> bool:
        """A faster version looks like this too, so it is a reason only to wait."""
        evidence = context.evidence
        baseline, candidate = evidence.session_totals.open_totals(evidence.baseline_levels.spend)
        if min(len(baseline), len(candidate)) < 2:
            return False
        allowed = baseline * (1 + self._step_limit(context))
        error = np.sqrt(allowed.var() / len(allowed) + max(candidate.var(), allowed.var()) / len(candidate))
        return bool(candidate.mean() - allowed.mean() > ONE_IN_TWENTY * error)

    def _usual(self, context: CheckContext) -> tuple[float, str]:
        spend = context.evidence.baseline_levels.spend
        return context.evidence.session_totals.usual_total(spend), "$" if spend == "cost" else "tokens"


class SessionCallsReport(SessionCostCheck):
    def skip_reason(self, context: CheckContext) -> str | None:
        return "only reported"

    def block_reason(self, context: CheckContext) -> str | None:
        return None

    def statistics(self, context: CheckContext) -> dict[str, Any]:
        calls = self.losses[2]
        statistics = {
            "scale": "relative",
            "unit": "calls",
            "counts": arm_counts(self._counts(context, calls)),
        }
        if (ratio := self._ratio(context, calls)) is None:
            return statistics
        usual = context.evidence.session_totals.usual_total("calls")
        return statistics | {"estimate": ratio - 1, "baseline": usual, "candidate": usual * ratio}
