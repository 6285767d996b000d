"""A stream as it stands at one moment."""

import math
from functools import cached_property

import numpy as np

from litecanary.analysis.evidence.stream import StreamStats
from litecanary.analysis.sequential_tests import TINY, Comparison


class StreamView:
    """BLOCK reads every bucket. PASS reads the settled ones: those whose results have had time to arrive."""

    def __init__(self, stats: StreamStats, now: float, delay: float) -> None:
        self.stats, self.buckets, self._now, self._delay = stats, stats.buckets, now, delay
        self.outages = self.buckets.outages() & stats.has_outages
        self._moments = self.buckets.moments
        if np.count_nonzero(self.outages):
            self._moments = self._moments * ~self.outages
        count, total = self._moments[0], self._moments[1]
        precision = count[:, 0] * count[:, 1] / (count[:, 0] + count[:, 1] + TINY)
        self._information: list[float] = precision.sum(-1).tolist()
        self._weighted: list[list[float]] = np.vecdot(total / (count + TINY), precision[:, None]).tolist()
        self._totals: list[list[list[float]]] = self._moments.sum(-1).tolist()
        self._rows = self.buckets.row_numbers(self.buckets.slices)

    def moments(self, loss: str) -> np.ndarray:
        """With the axes moment, arm and bucket."""
        return self._moments[:, self._rows[loss]]

    def good(self, loss: str) -> np.ndarray:
        """The observations less their losses, by arm and bucket. Of errors, these are the answers."""
        count, total, _ = self.moments(loss)
        return np.asarray(count - total)

    def levels(self, loss: str) -> tuple[float, float]:
        """The baseline's mean and the candidate's. Buckets weigh alike in both, so drift cancels."""
        (baseline, candidate), information = (
            self._weighted[self._rows[loss]],
            self._information[self._rows[loss]] + TINY,
        )
        return max(baseline / information, 0.0), max(candidate / information, 0.0)

    def information(self, loss: str) -> float:
        """The variance of the difference is the variance of one loss over this."""
        return self._information[self._rows[loss]]

    def counts(self, loss: str) -> list[int]:
        return [round(count) for count in self._totals[0][self._rows[loss]]]

    def sums(self, loss: str) -> list[float]:
        return self._totals[1][self._rows[loss]]

    def variance(self, loss: str) -> float:
        count, total, squares = (sum(moment[self._rows[loss]]) for moment in self._totals)
        return max(squares / count - (total / count) ** 2, 0.0) if count else 0.0

    def within_reach(self, loss: str, gap: float, needed: float) -> bool:
        """Whether a gap is worth testing: by the normal approximation, a third of the way there."""
        return gap > 0 and 3 * gap * gap * self.information(loss) >= 2 * self.variance(loss) * needed

    def compare(self, loss: str, guess: float, buckets: np.ndarray | None = None) -> Comparison:
        return Comparison(self.moments(loss), guess, buckets)

    def compare_failures(self, loss: str, guess: float) -> Comparison:
        """Failures often return at once, so a slow candidate gets credit for calls that must be in flight."""
        moments, weight = self.moments(loss).copy(), np.clip(self.buckets.weight, 0, 0.999)
        expected = moments[0, 0] * weight / (1 - weight) * (self.unanswered | ~self.arrived)
        moments[0, 1] = np.maximum(moments[0, 1], expected - np.sqrt(np.abs(expected)))
        return Comparison(moments, guess)

    @cached_property
    def unanswered(self) -> bool:
        """Whether the candidate's first answers may still be on their way."""
        if not self.stats.arrival_delay.any_late or not self.stats.has_outages:
            return False
        rows, failures = self.buckets.tally[:, 1].sum(-1).tolist()
        return bool(rows == failures)

    @cached_property
    def horizon(self) -> float:
        return max(self._delay, self.stats.arrival_delay.horizon())

    @cached_property
    def sound(self) -> np.ndarray:
        return np.asarray((self.buckets.lost == 0) & ~self.outages)

    @cached_property
    def arrived(self) -> np.ndarray:
        return np.asarray((self.buckets.newest + self.horizon <= self._now) | (self.horizon == 0))

    @cached_property
    def settled(self) -> np.ndarray:
        return np.asarray(self.sound & self.arrived)

    @cached_property
    def current(self) -> np.ndarray:
        """The buckets since the weight last changed."""
        return np.asarray(self.buckets.epoch == self.buckets.epoch[self.buckets.used - 1])

    @property
    def stage_began(self) -> float:
        return float(self.buckets.start[self.current][0])

    def next_settling(self) -> float:
        if not self.horizon:
            return math.inf
        times = self.buckets.newest + self.horizon
        return float(times.min(where=times > self._now, initial=math.inf))

    def tally(self, buckets: np.ndarray) -> list[list[float]]:
        """Each arm's rows, then each arm's bad rows."""
        rows: list[list[float]] = (self.buckets.tally @ buckets).tolist()
        return rows
