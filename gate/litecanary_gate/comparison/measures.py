"""Measures of both versions, held against limits. A decision is cheap, and a result adds the interval."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import exp, log

import numpy as np
from msgspec.structs import replace

from litecanary.analysis.checks.base import NO_DATA, UNPROVED, arm_counts
from litecanary.analysis.checks.behaviour import NOTABLE, Shares
from litecanary.analysis.evidence.losses import CAP, quantile, slowness
from litecanary.analysis.paired_differences import Decision, Differences, PairedTest, boundary, cluster_means
from litecanary.config.policy import LatencyConfig
from litecanary.models.answers import TRAITS, Aspect
from litecanary.models.check_result import CheckResult, Verdict

FIRST_LEVEL = 16  # pairs that only show the baseline's level, for a ratio
WIDEST_RATIO = 100.0


@dataclass
class Measure(ABC):
    name: str

    @cached_property
    def decision(self) -> Decision:
        return self._decide()

    @property
    def verdict(self) -> Verdict:
        return self.decision.verdict

    @property
    def is_open(self) -> bool:
        """Whether more pairs are wanted for it."""
        return self.verdict is Verdict.INCONCLUSIVE

    def result(self) -> CheckResult:
        return self._described(CheckResult(name=self.name, verdict=self.verdict, detail=self.decision.reason))

    @abstractmethod
    def _decide(self) -> Decision: ...

    def _described(self, check: CheckResult) -> CheckResult:
        return check


@dataclass
class Unprovable(Measure):
    """One that no number of these pairs can show."""

    reason: str

    @property
    def is_open(self) -> bool:
        return False

    def _decide(self) -> Decision:
        return Decision(Verdict.INCONCLUSIVE, 0, self.reason)


@dataclass
class Rate(Measure):
    test: PairedTest
    values: np.ndarray  # pair, version
    clusters: np.ndarray

    @cached_property
    def differences(self) -> Differences:
        return Differences.of(self.values[:, 1] - self.values[:, 0], self.clusters)

    @property
    def means(self) -> list[float]:
        return [float(cluster_means(arm, self.clusters).mean()) for arm in self.values.T]

    def _decide(self) -> Decision:
        if not len(self.values):
            return Decision(Verdict.INCONCLUSIVE, 0, NO_DATA)
        return self.test.decide(self.differences)

    def _described(self, check: CheckResult) -> CheckResult:
        check = replace(check, limit=self.test.margin, counts=arm_counts([len(self.values)] * 2))
        if not len(self.values):
            return check
        (baseline, candidate), interval = self.means, self.test.interval(self.differences)
        estimate = candidate - baseline
        return replace(
            check,
            baseline=baseline,
            candidate=candidate,
            estimate=estimate,
            interval=_around(estimate, interval),
        )


@dataclass
class Quality(Measure):
    """Wins less losses, as a share of the pairs."""

    test: PairedTest
    labels: np.ndarray  # 1 where the candidate is worse, and NaN for a pair that waits for its label
    clusters: np.ndarray

    @cached_property
    def differences(self) -> Differences:
        return Differences.of(self.labels, self.clusters)

    @cached_property
    def read(self) -> int:
        """The clusters that the labels have reached. After them only ties are known, which prove nothing."""
        lowest, highest = self.differences
        decided = 0 if self.is_open else self.decision.pairs
        reached = max(np.flatnonzero((lowest == highest) & (lowest != 0)).max(initial=0), decided)
        waiting = np.flatnonzero(lowest[reached:] < highest[reached:])
        return int(reached + waiting[0]) if waiting.size else len(lowest)

    def _decide(self) -> Decision:
        return self.test.decide(self.differences)

    def _described(self, check: CheckResult) -> CheckResult:
        last = np.unique(self.clusters)[: self.read].max(initial=-1)
        pairs = int(np.count_nonzero(self.clusters <= last))
        check = replace(check, limit=-self.test.margin, counts=arm_counts([pairs] * 2))
        if not self.read:
            return check
        estimate = -float(np.mean(self.differences, 0)[: self.read].mean())
        low, high = self.test.interval(self.differences)
        return replace(check, estimate=estimate + 0.0, interval=_around(estimate, (-high, -low)))


@dataclass
class Ratio(Measure):
    """The candidate's amounts, shrunk by the limit, against the baseline's. The test's margin is 0."""

    test: PairedTest
    values: np.ndarray
    clusters: np.ndarray
    max_increase: float
    unit: str

    @abstractmethod
    def _level(self, values: np.ndarray) -> float:
        """What the check compares, such as the mean."""

    @abstractmethod
    def _loss(self, values: np.ndarray, levels: np.ndarray) -> np.ndarray: ...

    @property
    def estimate(self) -> float:
        baseline, candidate = map(self._level, self.values.T)
        return candidate / baseline - 1 if baseline else 0.0

    @property
    def limit(self) -> float:
        return self.max_increase

    def _at_limit(self) -> np.ndarray:
        return np.asarray(self.values[:, 1] / (1 + self.max_increase))

    @cached_property
    def _levels(self) -> np.ndarray:
        """For each pair, the baseline's level in earlier clusters: no bet may depend on its own outcome."""
        levels, start = np.zeros(len(self.values)), FIRST_LEVEL
        while start < len(levels):
            start = int(np.searchsorted(self.clusters, self.clusters[start - 1], "right"))
            levels[start:] = self._level(self.values[:start, 0])
            start *= 2
        return levels

    def _differences(self, shrunk: np.ndarray) -> Differences:
        known = self._levels > 0
        baseline, candidate = (
            self._loss(arm[known], self._levels[known]) for arm in (self.values[:, 0], shrunk)
        )
        return Differences.of(candidate - baseline, self.clusters[known])

    def _decide(self) -> Decision:
        if not len(self.values):
            return Decision(Verdict.INCONCLUSIVE, 0, NO_DATA)
        decision = self.test.decide(self._differences(self._at_limit()))
        if decision.verdict is Verdict.PASS and self.estimate > self.limit:
            return Decision(
                Verdict.INCONCLUSIVE, len(self.values), "a few extreme calls put it over the limit"
            )
        return decision._replace(reason=decision.reason.replace("margin", "limit"))

    def _described(self, check: CheckResult) -> CheckResult:
        counts = arm_counts([len(self.values)] * 2)
        check = replace(check, scale="relative", unit=self.unit, limit=self.max_increase, counts=counts)
        if not len(self.values):
            return check
        low, high = self._end(self.test.is_above, -1), self._end(self.test.is_below, 1)
        low = max(low, self.limit) if self.verdict is Verdict.BLOCK else low
        high = min(high, self.limit) if self.verdict is Verdict.PASS else high
        baseline, candidate = map(self._level, self.values.T)
        interval = _around(self.estimate, (low, high))
        return replace(
            check,
            baseline=baseline,
            candidate=candidate,
            estimate=self.estimate,
            interval=interval,
            limit=self.limit,
        )

    def _end(self, rejects: Callable[[Differences, float], bool], direction: int) -> float:
        def is_rejected(log_ratio: float) -> bool:
            return rejects(self._differences(self.values[:, 1] / exp(log_ratio)), 0.0)

        far = direction * log(WIDEST_RATIO)
        return exp(boundary(is_rejected, far, -far, log(1 + self.limit))) - 1


class MeanRatio(Ratio):
    def _level(self, values: np.ndarray) -> float:
        return float(values.mean())

    def _loss(self, values: np.ndarray, levels: np.ndarray) -> np.ndarray:
        return np.asarray(np.minimum(values / (CAP * levels), 1))


@dataclass
class LatencyRatio(Ratio):
    settings: LatencyConfig

    @property
    def limit(self) -> float:
        return max(self.max_increase, self.settings.slack / (self._level(self.values[:, 0]) or 1))

    def _at_limit(self) -> np.ndarray:
        return np.asarray(np.minimum(super()._at_limit(), self.values[:, 1] - self.settings.slack))

    def _level(self, values: np.ndarray) -> float:
        return quantile(values, self.settings.quantile)

    def _loss(self, values: np.ndarray, levels: np.ndarray) -> np.ndarray:
        return slowness(self.settings, values, levels)


@dataclass
class AllOf(Measure):
    """Passes when all its parts do, and shows the part that decides."""

    parts: Sequence[Measure]

    @cached_property
    def deciding(self) -> Measure:
        order = (Verdict.BLOCK, Verdict.INCONCLUSIVE, Verdict.PASS)
        return min(self.parts, key=lambda part: order.index(part.verdict))

    def _decide(self) -> Decision:
        decision = self.deciding.decision
        return decision._replace(reason=decision.reason and f"{self.deciding.name}: {decision.reason}")

    def _described(self, check: CheckResult) -> CheckResult:
        return replace(self.deciding.result(), name=check.name, detail=check.detail)


class Length(AllOf):
    def _described(self, check: CheckResult) -> CheckResult:
        """Always as the candidate's length against the baseline's."""
        longer, shorter = (part.result() for part in self.parts)
        limit = 1 / (1 + (shorter.limit or 0)) - 1 if (longer.estimate or 0) < 0 else longer.limit
        return replace(longer, name=check.name, verdict=check.verdict, detail=check.detail, limit=limit)


@dataclass
class TraitShares(Measure):
    """Each trait's share, in both directions. A change may be harmless, so it never blocks."""

    traits: list[Rate]

    @cached_property
    def _widest_first(self) -> list[Rate]:
        def gap(trait: Rate) -> float:  # what the candidate does more often is easier to picture
            more = float(trait.differences.lowest.sum())
            return -max(more, -0.8 * more)

        return sorted(self.traits, key=gap)

    @cached_property
    def changes(self) -> list[Shares]:
        """The clearest credible change of each aspect."""
        found: dict[Aspect, Shares] = {}
        for trait in self._widest_first if len(self.traits[0].values) else ():
            shares, margin = Shares(trait.name, *trait.means), trait.test.margin
            toward = _swapped(trait) if shares.gap < 0 else trait
            if shares.size > margin and trait.test.is_above(toward.differences, NOTABLE * margin):
                found.setdefault(TRAITS[trait.name].aspect, shares)
        return list(found.values())

    @property
    def is_open(self) -> bool:
        return super().is_open and not self.changes

    def _decide(self) -> Decision:
        both_ways = (one for trait in self._widest_first for one in (trait, _swapped(trait)))
        if not self.changes and all(one.verdict is Verdict.PASS for one in both_ways):
            return Decision(Verdict.PASS, len(self.traits[0].values))
        return Decision(Verdict.INCONCLUSIVE, 0, "; ".join(map(str, self.changes)) or UNPROVED)

    def _described(self, check: CheckResult) -> CheckResult:
        widest = self._widest_first[0]
        shown = widest.result()
        if (shown.estimate or 0) < 0:  # the end that faces the limit is the one that PASS goes by
            low, high = _swapped(widest).result().interval or (0, 0)
            shown = replace(shown, interval=(-high, -low), limit=-widest.test.margin)
        detail = check.detail
        if shown.estimate and not self.changes:
            detail = "; ".join(
                filter(None, (detail, f"the widest gap: {Shares(widest.name, *widest.means)}"))
            )
        return replace(shown, name=check.name, verdict=check.verdict, detail=detail)


def _swapped(rate: Rate) -> Rate:
    return Rate(rate.name, rate.test, rate.values[:, ::-1], rate.clusters)


def _around(estimate: float, interval: tuple[float, float]) -> tuple[float, float]:
    """An end that was proved early stands, though the estimate may have moved past it."""
    return min(interval[0], estimate), max(interval[1], estimate)
