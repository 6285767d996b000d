"""Measures of both versions, held against limits. A decision is cheap, and a result adds the interval."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from litecanary.analysis.checks.base import NO_DATA, arm_counts
from litecanary.analysis.paired_differences import Decision, Differences, PairedTest, cluster_means
from litecanary.models.check_result import CheckResult, Verdict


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
            interval=around(estimate, interval),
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
        return replace(check, estimate=estimate + 0.0, interval=around(estimate, (-high, -low)))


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


def around(estimate: float, interval: tuple[float, float]) -> tuple[float, float]:
    """An end that was proved early stands, though the estimate may have moved past it."""
    return min(interval[0], estimate), max(interval[1], estimate)
