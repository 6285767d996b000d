"""Sums of losses in a fixed number of buckets, by the time at which requests started."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from msgspec import Struct, field

from litecanary.analysis.evidence.grouping import is_first
from litecanary.analysis.evidence.names import reindex

BUCKETS = 32
PLACES = 2 * BUCKETS  # an observation's place is arm * BUCKETS + bucket
SMALLEST = 20  # rows in a bucket
AT_FULL_TRAFFIC = 8  # buckets; more would take the room of those in which the arms can be compared
NO_SLICE = -1
LEVELS = 5
_START, _NEWEST, _WEIGHT, _EPOCH, _LOST, _LEVELS = range(6)
_UNUSED = (math.inf, -math.inf, -1.0, -1.0, 0.0, *[math.nan] * LEVELS)


def in_slice(loss: str, number: int) -> str:
    return f"{loss} in slice {number}"


@lru_cache(maxsize=1024)
def _row_numbers(losses: tuple[str, ...], sliced: int, slices: int) -> dict[str, int]:
    names = [*losses, *(in_slice(loss, number) for number in range(slices) for loss in losses[:sliced])]
    return {name: row for row, name in enumerate(names)}


class Buckets(Struct):
    """An epoch is a stretch under one weight. No bucket spans two, so arms are only compared like for like.

    The first `sliced` losses are kept again for each slice, after the rows for all traffic.
    """

    moments: np.ndarray  # moment, loss, arm, bucket
    tally: np.ndarray  # (rows, bad rows), arm, bucket: every request, whatever its session
    about: np.ndarray
    losses: list[str]
    sliced: int
    used: int = 1
    shared_failures: np.ndarray = field(default_factory=lambda: np.zeros(BUCKETS))  # of the candidate

    @classmethod
    def empty(cls, losses: Sequence[str], sliced: int, slices: int, weight: float) -> "Buckets":
        about = np.repeat(np.array(_UNUSED)[:, None], BUCKETS, axis=1)
        about[:_LEVELS, 0] = (-math.inf, -math.inf, weight, 0, 0)
        moments = np.zeros((3, len(losses) + sliced * slices, 2, BUCKETS))
        return cls(moments, np.zeros((2, 2, BUCKETS)), about, list(losses), sliced)

    @property
    def start(self) -> np.ndarray:
        return self.about[_START, :]

    @property
    def newest(self) -> np.ndarray:
        """The latest start of a request in each bucket."""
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
    def baseline_levels(self) -> np.ndarray:
        """The levels that each bucket's measures are scored against."""
        return self.about[_LEVELS:, :]

    def row_numbers(self, slices: int) -> dict[str, int]:
        """Of `moments`, by name."""
        return _row_numbers(tuple(self.losses), self.sliced, slices)

    @property
    def slices(self) -> int:
        return int(self.moments.shape[1] - len(self.losses)) // self.sliced

    def keep_losses(self, losses: Sequence[str], sliced: int) -> None:
        slices = self.slices
        old, self.losses, self.sliced = list(self.row_numbers(slices)), list(losses), sliced
        self.moments = reindex(self.moments, 1, old, list(self.row_numbers(slices)))

    def outages(self) -> np.ndarray:
        """Buckets where the baseline fails most calls, and the candidate is not clearly spared."""
        rows, bad = self.tally
        return np.asarray((2 * bad[0] > rows[0]) & (bad[1] + 1.4 > 0.3 * rows[1]))

    def locate(self, started: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
        """Each request's bucket, or -1 if it was assigned under a weight that this rollout never had."""
        bucket = self.start.searchsorted(started, "right") - 1
        if weight is not None and np.count_nonzero(strays := np.abs(self.weight[bucket] - weight) > 1e-4):
            # Workers switch a moment after the controller does, and their clocks differ.
            distance = np.abs(np.arange(BUCKETS) - bucket[strays, None])
            fits = np.abs(self.weight - weight[strays, None]) <= 1e-4
            bucket[strays] = np.where(fits.any(1), np.where(fits, distance, BUCKETS).argmin(1), -1)
        return bucket

    def count(self, started: np.ndarray, bucket: np.ndarray, place: np.ndarray, bad: np.ndarray) -> None:
        np.maximum.at(self.newest, bucket, started)
        counts = np.bincount(place + PLACES * bad, minlength=2 * PLACES).reshape(2, 2, BUCKETS)
        counts[0] += counts[1]
        self.tally += counts

    def add(self, place: np.ndarray, slices: np.ndarray | None, losses: np.ndarray, sign: int = 1) -> None:
        """Adds or withdraws observations: the columns of `losses`, where NaN is no observation."""
        self._add(place, losses, sign)
        if slices is not None and len(named := (slices != NO_SLICE).nonzero()[0]):
            first_row = len(self.losses) + slices[named] * self.sliced
            self._add(first_row * PLACES + place[named], losses[: self.sliced].take(named, 1), sign)

    def _add(self, cell: np.ndarray, losses: np.ndarray, sign: int) -> None:
        """`cell` is where each observation's first loss goes in a flattened moment."""
        # They fall in few cells, so they are sorted and added up in stretches. Short keys sort fastest.
        order = cell.astype(np.min_scalar_type(self.moments[0].size)).argsort(kind="stable")
        cell, values = cell[order], losses.take(order, 1)
        firsts = is_first(cell).nonzero()[0]
        sums = np.empty((3, len(values), len(firsts)))
        sums[0] = np.add.reduceat(values == values, firsts, axis=1, dtype=np.int32)
        np.add.reduceat(np.fmax(values, 0, out=values), firsts, axis=1, out=sums[1])
        np.add.reduceat(np.square(values, out=values), firsts, axis=1, out=sums[2])
        self.moments.reshape(3, -1)[:, np.arange(len(values))[:, None] * PLACES + cell[firsts]] += sign * sums

    def open(self, at: float, weight: float, epoch: float) -> None:
        """Starts a bucket at a time, or just after the newest request if later. There must be room."""
        start = max(at, self.start[self.used - 1], math.nextafter(self.newest.max(), math.inf))
        self.about[:, self.used] = (
            start,
            -math.inf,
            weight,
            epoch,
            0,
            *self.baseline_levels[:, self.used - 1],
        )
        self.used += 1

    def cheapest_merge(self, apart: np.ndarray) -> int:
        """The first of two neighbours to join. Early buckets stay small: later bets learn from them."""
        rows = self.tally[0, 0] + self.tally[0, 1]
        cost = (rows[:-1] + rows[1:] + 1) / np.sqrt(rows.cumsum()[:-1] - rows[:-1] + SMALLEST)
        kind = self.lost + 2 * apart
        cost *= np.where(self.epoch[:-1] != self.epoch[1:], 1e18, np.where(kind[:-1] != kind[1:], 1e6, 1))
        if np.count_nonzero(self.weight == 1) > AT_FULL_TRAFFIC:
            cost[self.weight[:-1] < 1] *= 1e9
        return int(cost[:-1].argmin())

    def merge(self, first: int) -> bool:
        """Joins a bucket and the next. Returns whether their evidence could be kept."""
        second = first + 1
        kept = bool(self.epoch[first] == self.epoch[second])
        for sums in (self.moments, self.tally, self.shared_failures):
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

    def clamp_times(self, now: float) -> None:
        """A worker whose clock is ahead must not put buckets in the future."""
        if self.newest.max() > now:
            times = self.about[: _NEWEST + 1, : self.used]
            np.minimum(times, [[math.nextafter(now, math.inf)], [now]], out=times)
