"""A ledger as it stands at one moment."""

import math
from functools import cached_property

import numpy as np

from litecanary.analysis.evidence.stream import StreamStats
from litecanary.analysis.sequential_tests import TINY, Comparison


class StreamView:
    """BLOCK reads every cell. PASS reads the settled ones: those whose results have had time to arrive."""

    def __init__(self, ledger: StreamStats, now: float, delay: float) -> None:
        self.ledger, self.cells, self._now, self._delay = ledger, ledger.cells, now, delay
        self.outages = self.cells.outages() & ledger.has_outages
        self.moments = self.cells.moments
        if np.count_nonzero(self.outages):
            self.moments = self.moments * ~self.outages
        count, total = self.moments[0], self.moments[1]
        precision = count[:, 0] * count[:, 1] / (count[:, 0] + count[:, 1] + TINY)
        self._information: list[float] = precision.sum(-1).tolist()
        self._weighted: list[list[float]] = np.vecdot(total / (count + TINY), precision[:, None]).tolist()
        self._totals: list[list[list[float]]] = self.moments.sum(-1).tolist()

    def levels(self, loss: int) -> tuple[float, float]:
        """The baseline's mean and the candidate's. Cells weigh alike in both, so drift cancels."""
        (baseline, candidate), information = self._weighted[loss], self._information[loss] + TINY
        return max(baseline / information, 0.0), max(candidate / information, 0.0)

    def information(self, loss: int) -> float:
        """The variance of the difference is the variance of one loss over this."""
        return self._information[loss]

    def counts(self, loss: int) -> list[int]:
        return [round(count) for count in self._totals[0][loss]]

    def sums(self, loss: int) -> list[float]:
        return self._totals[1][loss]

    def variance(self, loss: int) -> float:
        count, total, squares = (sum(moment[loss]) for moment in self._totals)
        return max(squares / count - (total / count) ** 2, 0.0) if count else 0.0

    def within_reach(self, loss: int, gap: float, needed: float) -> bool:
        """Whether a gap is worth testing: by the normal approximation, a third of the way there."""
        return gap > 0 and 3 * gap * gap * self.information(loss) >= 2 * self.variance(loss) * needed

    def compare(self, loss: int, guess: float, cells: np.ndarray | None = None) -> Comparison:
        return Comparison(self.moments[:, loss], guess, cells)

    def compare_failures(self, loss: int, guess: float) -> Comparison:
        """Failures often return at once, so a slow candidate gets credit for calls that must be in flight."""
        moments, weight = self.moments[:, loss].copy(), np.clip(self.cells.weight, 0, 0.999)
        expected = moments[0, 0] * weight / (1 - weight) * (self.unanswered | ~self.arrived)
        moments[0, 1] = np.maximum(moments[0, 1], expected - np.sqrt(np.abs(expected)))
        return Comparison(moments, guess)

    @cached_property
    def unanswered(self) -> bool:
        """Whether the candidate's first answers may still be on their way."""
        if not self.ledger.lateness.any_late or not self.ledger.has_outages:
            return False
        rows, failures = self.cells.tally[:, 1].sum(-1).tolist()
        return bool(rows == failures)

    @cached_property
    def horizon(self) -> float:
        return max(self._delay, self.ledger.lateness.horizon())

    @cached_property
    def sound(self) -> np.ndarray:
        return np.asarray((self.cells.lost == 0) & ~self.outages)

    @cached_property
    def arrived(self) -> np.ndarray:
        return np.asarray((self.cells.newest + self.horizon <= self._now) | (self.horizon == 0))

    @cached_property
    def settled(self) -> np.ndarray:
        return np.asarray(self.sound & self.arrived)

    @cached_property
    def current(self) -> np.ndarray:
        """The cells since the weight last changed."""
        return np.asarray(self.cells.epoch == self.cells.epoch[self.cells.used - 1])

    def next_settling(self) -> float:
        if not self.horizon:
            return math.inf
        times = self.cells.newest + self.horizon
        return float(times.min(where=times > self._now, initial=math.inf))

    def tally(self, cells: np.ndarray) -> list[list[float]]:
        """Each arm's rows, then each arm's bad rows."""
        rows: list[list[float]] = (self.cells.tally @ cells).tolist()
        return rows
