"""Sums of losses in a fixed number of cells, by the time at which requests started."""

import math

import numpy as np
from msgspec import Struct

CELLS = 32
SMALLEST = 20  # rows in a cell
NO_SLICE = -1
YARDSTICKS = 5
_START, _NEWEST, _WEIGHT, _EPOCH, _LOST, _YARDSTICKS = range(6)
_UNUSED = (math.inf, -math.inf, -1.0, -1.0, 0.0, *[math.nan] * YARDSTICKS)


class Buckets(Struct):
    """An epoch is a stretch under one weight. No cell spans two, so arms are only compared like for like.

    The first `sliced` losses are kept again for each slice, after the `losses` rows for all traffic.
    """

    moments: np.ndarray  # moment, loss, arm, cell
    tally: np.ndarray  # (rows, bad rows), arm, cell: every request, whatever its session
    about: np.ndarray
    losses: int
    sliced: int
    used: int = 1

    @classmethod
    def empty(cls, losses: int, sliced: int, slices: int, weight: float) -> "Buckets":
        about = np.repeat(np.array(_UNUSED)[:, None], CELLS, axis=1)
        about[:_YARDSTICKS, 0] = (-math.inf, -math.inf, weight, 0, 0)
        moments = np.zeros((3, losses + sliced * slices, 2, CELLS))
        return cls(moments, np.zeros((2, 2, CELLS)), about, losses, sliced)

    @property
    def start(self) -> np.ndarray:
        return self.about[_START, :]

    @property
    def newest(self) -> np.ndarray:
        """The latest start of a request in each cell."""
        return self.about[_NEWEST, :]

    @property
    def weight(self) -> np.ndarray:
        return self.about[_WEIGHT, :]

    @property
    def epoch(self) -> np.ndarray:
        return self.about[_EPOCH, :]

    @property
    def lost(self) -> np.ndarray:
        return self.about[_LOST, :]

    @property
    def yardsticks(self) -> np.ndarray:
        """The levels that each cell's measures are scored against."""
        return self.about[_YARDSTICKS:, :]

    def slice_row(self, slice_index: int, loss: int) -> int:
        return self.losses + slice_index * self.sliced + loss

    def outages(self) -> np.ndarray:
        """Cells where the baseline fails most calls, and the candidate is not clearly spared."""
        rows, bad = self.tally
        return np.asarray((2 * bad[0] > rows[0]) & (bad[1] + 1.4 > 0.3 * rows[1]))

    def locate(self, started: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
        """Each request's cell, or -1 if it was drawn under a weight that this rollout never had."""
        cell = self.start.searchsorted(started, "right") - 1
        if weight is not None and np.count_nonzero(strays := np.abs(self.weight[cell] - weight) > 1e-4):
            # Workers switch a moment after the controller does, and their clocks differ.
            distance = np.abs(np.arange(CELLS) - cell[strays, None])
            fits = np.abs(self.weight - weight[strays, None]) <= 1e-4
            cell[strays] = np.where(fits.any(1), np.where(fits, distance, CELLS).argmin(1), -1)
        return cell

    def count(self, started: np.ndarray, cell: np.ndarray, place: np.ndarray, bad: np.ndarray) -> None:
        """`place` is arm * CELLS + cell."""
        np.maximum.at(self.newest, cell, started)
        counts = np.bincount(place + 2 * CELLS * bad, minlength=4 * CELLS).reshape(2, 2, CELLS)
        counts[0] += counts[1]
        self.tally += counts

    def add(self, place: np.ndarray, slices: np.ndarray | None, losses: np.ndarray, sign: int = 1) -> None:
        """Adds or withdraws observations: the columns of `losses`, where NaN is no observation."""
        rows = np.arange(self.losses)[:, None]
        self._add(rows * (2 * CELLS) + place, losses, sign)
        if slices is not None and np.count_nonzero(named := slices != NO_SLICE):
            rows = rows[: self.sliced] + (self.losses + slices[named] * self.sliced)
            self._add(rows * (2 * CELLS) + place[named], losses[: self.sliced, named], sign)

    def _add(self, index: np.ndarray, losses: np.ndarray, sign: int) -> None:
        known = losses == losses
        index, values = index[known], losses[known]
        for moment, amounts in zip(self.moments.reshape(3, -1), (None, values, values * values), strict=True):
            sums = np.bincount(index, amounts, len(moment))
            moment += sums if sign > 0 else -sums

    def open(self, at: float, weight: float, epoch: float) -> None:
        """Starts a cell at a time, or just after the newest request if that is later. There must be room."""
        start = max(at, self.start[self.used - 1], math.nextafter(self.newest.max(), math.inf))
        self.about[:, self.used] = (start, -math.inf, weight, epoch, 0, *self.yardsticks[:, self.used - 1])
        self.used += 1

    def cheapest_merge(self, apart: np.ndarray) -> int:
        """The first of two neighbours to join. Early cells stay small: later bets learn from them."""
        rows = self.tally[0, 0] + self.tally[0, 1]
        cost = (rows[:-1] + rows[1:] + 1) / np.sqrt(rows.cumsum()[:-1] - rows[:-1] + SMALLEST)
        kind = self.lost + 2 * apart
        cost *= np.where(self.epoch[:-1] != self.epoch[1:], 1e18, np.where(kind[:-1] != kind[1:], 1e6, 1))
        return int(cost[:-1].argmin())

    def merge(self, first: int) -> bool:
        """Joins a cell and the next. Returns whether their evidence could be kept."""
        second = first + 1
        kept = bool(self.epoch[first] == self.epoch[second])
        for sums in (self.moments, self.tally):
            sums[..., first] = (sums[..., first] + sums[..., second]) * kept
            sums[..., second:-1] = sums[..., second + 1 :]
            sums[..., -1] = 0
        self.newest[first] = max(self.newest[first], self.newest[second])
        self.lost[first] = max(self.lost[first], self.lost[second], not kept)
        self.about[:, second:-1] = self.about[:, second + 1 :]
        self.about[:, -1] = _UNUSED
        self.used -= 1
        return kept

    def mark_lost(self, since: float, until: float) -> None:
        end = np.append(self.start[1:], math.inf)
        self.lost[(self.start < until) & (end > since)] = 1

    def pull_back(self, now: float) -> None:
        """A worker whose clock is ahead must not put cells in the future."""
        if self.newest.max() > now:
            times = self.about[: _NEWEST + 1, : self.used]
            np.minimum(times, [[math.nextafter(now, math.inf)], [now]], out=times)
