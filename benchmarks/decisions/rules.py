"""Other tools' rules for the quality metric. These are re-implementations, not the tools themselves.

Each sees the same 20,000 requests in three stages, and promotes whatever it has not rolled back.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from litecanary.models.phase import Phase
from litecanary.planning.simulation import Ending, Workload
from litecanary.planning.simulation.workload import TrafficGenerator

STAGES = ((0.05, 4_000), (0.25, 8_000), (0.5, 8_000))
MARGIN = 0.02
_ENDS = np.cumsum([requests for _, requests in STAGES])
_LOOKS = np.arange(100, _ENDS[-1] + 1, 100)


@dataclass(frozen=True)
class Run:
    candidate: np.ndarray
    control: np.ndarray  # a part of the baseline as large as the candidate's share
    good: np.ndarray
    threshold: float  # the baseline's true quality at the start, less the margin
    rate: float

    def totals(self, arm: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """An arm's requests and good answers up to each end."""
        return np.array((arm, arm & self.good)).cumsum(1)[:, ends - 1]

    def windows(self, arm: np.ndarray, ends: np.ndarray) -> np.ndarray:
        return np.diff(self.totals(arm, ends), prepend=0)


def draw(workload: Workload, seed: list[int]) -> Run:
    traffic = TrafficGenerator(workload, seed)
    labels = [traffic.send(requests, weight)[1] for weight, requests in STAGES]
    _, candidate, good = np.concatenate([batch.table for batch in labels], axis=1) > 0
    odds = np.repeat([weight / (1 - weight) for weight, _ in STAGES], [requests for _, requests in STAGES])
    control = ~candidate & (np.random.default_rng([*seed, 1]).random(len(odds)) < odds)
    return Run(candidate, control, good, workload.baseline.quality - MARGIN, workload.rate)


def difference(candidate: np.ndarray, baseline: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The difference of two proportions and its standard error, from counts and successes."""
    counts = np.maximum((candidate[0], baseline[0]), 1)
    rates = np.array((candidate[1], baseline[1])) / counts
    return rates[0] - rates[1], np.sqrt((rates * (1 - rates) / counts).sum(0))


def fixed_horizon(run: Run) -> np.ndarray:
    gap, error = difference(run.windows(run.candidate, _ENDS), run.windows(~run.candidate, _ENDS))
    return _ENDS[gap + 1.645 * error < -MARGIN]


def repeated_test(run: Run) -> np.ndarray:
    candidate = run.totals(run.candidate, _LOOKS)
    gap, error = difference(candidate, run.totals(~run.candidate, _LOOKS))
    return _LOOKS[(candidate[0] >= 30) & (gap + 1.645 * error < -MARGIN)]


def growthbook_bound(candidate: np.ndarray, control: np.ndarray) -> np.ndarray:
    """The upper end of its one-sided sequential interval."""
    gap, error = difference(candidate, control)
    x = 0.00126577 * np.maximum(candidate[0] + control[0], 1)
    return gap + error * np.sqrt(2 * (x + 1) / x * np.log(1 + np.sqrt(x + 1) / 0.1))


def growthbook(run: Run) -> np.ndarray:
    candidate, control = run.totals(run.candidate, _LOOKS), run.totals(run.control, _LOOKS)
    return _LOOKS[(np.maximum(candidate[1], control[1]) >= 150) & (growthbook_bound(candidate, control) < 0)]


def _threshold_rule(seconds: int, failures: int) -> Callable[[Run], np.ndarray]:
    def rule(run: Run) -> np.ndarray:
        length = round(seconds * run.rate)
        ends = np.arange(length, _ENDS[-1] + 1, length)
        requests, good = run.windows(run.candidate, ends)
        return ends[good < run.threshold * requests][failures - 1 :]

    return rule


# Each returns the request numbers at which it would roll back.
RULES = {
    "Fixed horizon": fixed_horizon,
    "Repeated z-test": repeated_test,
    "GrowthBook": growthbook,
    "Flagger": _threshold_rule(60, 10),
    "Argo Rollouts": _threshold_rule(300, 4),
}


def ending(rule: Callable[[Run], np.ndarray], run: Run) -> Ending:
    alarms = rule(run)
    requests = int(alarms[0] if len(alarms) else _ENDS[-1])
    phase = Phase.ROLLED_BACK if len(alarms) else Phase.PROMOTED
    return Ending(phase, int(run.candidate[:requests].sum()), requests, requests / run.rate)
