"""Sessions are what is randomised, so each is one observation, revised as its requests arrive."""

import numpy as np
from msgspec import Struct

from litecanary.analysis.evidence.buckets import BUCKETS, NO_SLICE, Buckets

KEPT = 2500  # sessions that can still be revised
RETIRED_BITS = 18  # a bit for each hash of this length remembers the sessions that cannot
MAX_COMPLAINTS = 4  # from one session
BILLED_LOSSES = "billed cost", "uncapped billed cost"
_KEY, _BUCKET, _ARM, _SLICE, _SEEN = range(5)


class Sessions(Struct):
    """The most recently active sessions, sorted by hash.

    A session that goes on under a new weight starts again there, and its earlier observation is withdrawn:
    it may have changed arms, and must not count twice.
    """

    about: np.ndarray  # session, field
    sums: np.ndarray  # session, (count, total), loss
    retired: np.ndarray
    summed: str | None  # the loss that adds up over a session; the others are averaged

    @classmethod
    def empty(cls, losses: int, summed: str | None) -> "Sessions":
        about, sums = np.zeros((0, 5), np.int64), np.zeros((0, 2, losses), np.float32)
        return cls(about, sums, np.zeros(0, np.uint8), summed)

    def add(self, buckets: Buckets, rows: np.ndarray, losses: np.ndarray, since: int) -> np.ndarray:
        """Revises the buckets. `rows` has a row for each request: unit, bucket, arm, slice and serial number.

        Returns the serial numbers of the requests that are their session's first since the number `since`.
        """
        epoch = buckets.epoch[rows[:, _BUCKET]]
        order = np.lexsort((-epoch, rows[:, _KEY]))
        rows, losses, epoch = rows[order], losses[:, order], epoch[order]
        opens = np.append(True, rows[1:, _KEY] != rows[:-1, _KEY])
        firsts, group = np.flatnonzero(opens), opens.cumsum() - 1
        slots, present = self._admit(rows[firsts])
        if not len(slots):
            return slots
        about, sums, heads = self.about[slots], self.sums[slots], rows[firsts[present]]
        self._enter(buckets, about, sums, -1)

        # At 100% there is nothing to compare, so the earlier observation stays.
        moves = (epoch[firsts[present]] > buckets.epoch[about[:, _BUCKET]]) & (
            buckets.weight[heads[:, _BUCKET]] < 1
        )
        about[moves, :_SEEN], sums[moves] = heads[moves, :_SEEN], 0
        own = about[(present.cumsum() - 1)[group]]
        belongs = (epoch == buckets.epoch[own[:, _BUCKET]]) & (rows[:, _ARM] == own[:, _ARM])
        known = (losses == losses) & belongs
        # A session that the step has moved meets a cold cache once. Both arms leave that call out alike.
        if np.count_nonzero(moves):
            known[np.ix_(np.isin(buckets.losses, BILLED_LOSSES), firsts[present][moves])] = False
        sums[:, 0] += np.add.reduceat(known, firsts, axis=1, dtype=np.float32).T[present]
        sums[:, 1] += np.add.reduceat(np.where(known, losses, 0), firsts, axis=1).T[present]
        fresh = np.minimum.reduceat(rows[:, _SEEN], firsts)[present][about[:, _SEEN] < since]
        about[:, _SEEN] = np.maximum.reduceat(rows[:, _SEEN], firsts)[present]

        self._enter(buckets, about, sums, 1)
        self.about[slots], self.sums[slots] = about, sums
        return np.asarray(fresh)

    def revise(
        self, buckets: Buckets, units: np.ndarray, bucket: np.ndarray, arm: np.ndarray, change: np.ndarray
    ) -> None:
        """Changes the losses of requests that were added before, in the sessions that still count them."""
        if not len(self.about):
            return
        slot = np.minimum(self.about[:, _KEY].searchsorted(units), len(self.about) - 1)
        own = self.about[slot]
        counted = (own[:, _KEY] == units) & (own[:, _ARM] == arm)
        counted &= buckets.epoch[own[:, _BUCKET]] == buckets.epoch[bucket]
        if not len(slots := np.unique(slot[counted])):
            return
        self._enter(buckets, self.about[slots], self.sums[slots], -1)
        np.add.at(self.sums[:, 1], slot[counted], change.T[counted])
        self.sums[slots, 1] = np.clip(self.sums[slots, 1], 0, self.sums[slots, 0])
        self._enter(buckets, self.about[slots], self.sums[slots], 1)

    def _admit(self, heads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Makes room for new sessions. Returns the slots of all but the retired, and which those are."""
        keys = heads[:, _KEY]
        at = self.about[:, _KEY].searchsorted(keys)
        known = self.about[:, _KEY].searchsorted(keys, "right") > at
        new = ~known & ~self._is_retired(keys)
        if np.count_nonzero(new):
            entries = heads[new]
            entries[:, _SEEN] = -1
            self.about = np.insert(self.about, at[new], entries, axis=0)
            self.sums = np.insert(self.sums, at[new], 0, axis=0)
        present = known | new
        return (at + new.cumsum() - new)[present], present

    def _enter(self, buckets: Buckets, about: np.ndarray, sums: np.ndarray, sign: int) -> None:
        count, total = sums[:, 0].T.astype(float), sums[:, 1].T
        values = total / np.where(count > 0, count, np.nan)
        if self.summed is not None:
            row = buckets.losses.index(self.summed)
            values[row] = np.minimum(values[row] * count[row] / MAX_COMPLAINTS, 1)
        slices = about[:, _SLICE] if about[:, _SLICE].max() != NO_SLICE else None
        buckets.add(about[:, _ARM] * BUCKETS + about[:, _BUCKET], slices, values, sign)

    def follow_merge(self, first: int, kept: bool) -> None:
        bucket = self.about[:, _BUCKET]
        bucket -= bucket > first
        if not kept:
            self.sums[bucket == first] = 0

    def retire_idle(self) -> None:
        """A retired session keeps its observation, and its later requests add nothing to it."""
        surplus = len(self.about) - KEPT
        if surplus <= 0:
            return
        if np.bitwise_count(self.retired.view(np.uint64)).mean() > 32:
            self.retired[:] = 0  # when half full, it would turn away too many new sessions
        idle = self.about[:, _SEEN] < np.partition(self.about[:, _SEEN], surplus)[surplus]
        np.bitwise_or.at(self.retired, *_bit(self.about[idle, _KEY]))
        self.about, self.sums = self.about.compress(~idle, 0), self.sums.compress(~idle, 0)

    def _is_retired(self, keys: np.ndarray) -> np.ndarray:
        if not len(self.retired):
            self.retired = np.zeros(2**RETIRED_BITS // 8, np.uint8)
        byte, mask = _bit(keys)
        return np.asarray(self.retired[byte] & mask != 0)


def mixed_bits(keys: np.ndarray, bits: int) -> np.ndarray:
    """A number for each session that says nothing about the arm that the same hash chose."""
    mixed = keys.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)
    return np.asarray(mixed >> np.uint64(64 - bits)).astype(np.intp)


def _bit(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    number = mixed_bits(keys, RETIRED_BITS)
    return number >> 3, (1 << (number & 7)).astype(np.uint8)
