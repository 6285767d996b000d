"""A ledger as it stands at one moment."""

import math
from functools import cached_property

import numpy as np

from litecanary.evidence.betting import TINY, Comparison
from litecanary.evidence.ledger import Ledger


class Reading:
    """BLOCK reads every cell. PASS reads the settled ones: those whose results have had time to arrive."""

    def __init__(self, ledger: Ledger, now: float, delay: float) -> None:
        self.ledger, self.cells, self._now, self._delay = ledger, ledger.cells, now, delay
        self.outages = self.cells.outages() & ledger.has_outages
        self.moments = self.cells.moments
        if np.count_nonzero(self.outages):
            self.moments = self.moments * ~self.outages

    @cached_property
    def _summary(self) -> tuple[list[list[float]], list[float]]:
        count, total = self.moments[0], self.moments[1]
        precision = count[:, 0] * count[:, 1] / (count[:, 0] + count[:, 1] + TINY)
        information = precision.sum(-1)
        levels = (total / (count + TINY) * precision[:, None]).sum(-1) / (information[:, None] + TINY)
        return levels.tolist(), information.tolist()

    def levels(self, loss: int) -> list[float]:
        """The baseline's and the candidate's mean, with cells weighted alike in both, so that drift cancels."""
        return self._summary[0][loss]

    def information(self, loss: int) -> float:
        """The variance of the difference is the variance of one loss over this."""
        return self._summary[1][loss]

    def counts(self, loss: int) -> list[int]:
        return [round(count) for count in self.moments[0, loss].sum(-1).tolist()]

    def variance(self, loss: int) -> float:
        count, total, squares = self.moments[:, loss].sum((1, 2)).tolist()
        return float(max(squares / count - (total / count) ** 2, 0.0)) if count > 0.5 else 0.0

    def compare(self, loss: int, guess: float, *, settled: bool) -> Comparison:
        return Comparison(self.moments[:, loss], guess, self.settled if settled else None)

    @cached_property
    def horizon(self) -> float:
        return max(self._delay, self.ledger.lateness.horizon())

    @cached_property
    def sound(self) -> np.ndarray:
        return np.asarray((self.cells.lost == 0) & ~self.outages)

    @cached_property
    def settled(self) -> np.ndarray:
        return np.asarray(self.sound & (self.cells.newest + self.horizon <= self._now))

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
