"""Measures of amounts whose limit is a ratio: cost, latency and length."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import exp, log

import numpy as np
from msgspec.structs import replace

from litecanary.analysis.checks.base import NO_DATA, arm_counts
from litecanary.analysis.evidence.losses import CAP, quantile, slowness
from litecanary.analysis.paired_differences import Decision, Differences, PairedTest, boundary
from litecanary.config.policy import LatencyConfig
from litecanary.models.check_result import CheckResult, Verdict
from litecanary_gate.comparison.measures import AllOf, Measure, around

FIRST_LEVEL = 16  # pairs that only show the baseline's level, for a ratio
WIDEST_RATIO = 100.0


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
        interval = around(self.estimate, (low, high))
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


class Length(AllOf):
    def _described(self, check: CheckResult) -> CheckResult:
        """Always as the candidate's length against the baseline's."""
        longer, shorter = (part.result() for part in self.parts)
        limit = 1 / (1 + (shorter.limit or 0)) - 1 if (longer.estimate or 0) < 0 else longer.limit
        return replace(longer, name=check.name, verdict=check.verdict, detail=check.detail, limit=limit)
