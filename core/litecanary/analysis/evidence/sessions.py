"""Sessions are what is randomised, so each is one observation, revised as its requests arrive."""

import numpy as np
from msgspec import Struct

from litecanary.analysis.evidence.buckets import BUCKETS, Buckets
from litecanary.analysis.evidence.grouping import Groups, find, with_blank_rows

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
        epoch, groups = buckets.epoch[rows[:, _BUCKET]], Groups(rows[:, _KEY])
        leading = groups.first_rows(priority=epoch)
        slots, present = self._admit(rows.take(leading, 0))
        if not len(slots):
            return slots
        about, sums, leading = self.about.take(slots, 0), self.sums.take(slots, 0), leading[present]
        if np.count_nonzero(is_old := about[:, _SEEN] >= 0):
            self._enter(buckets, about.compress(is_old, 0), sums.compress(is_old, 0), -1)

        # At 100% there is nothing to compare, so the earlier observation stays.
        moves = (epoch[leading] > buckets.epoch[about[:, _BUCKET]]) & (
            buckets.weight[rows[leading, _BUCKET]] < 1
        )
        if np.count_nonzero(moves):
            about[moves, :_SEEN], sums[moves] = rows[leading[moves], :_SEEN], 0
            # A session that the step has moved meets a cold cache once. Both arms leave that call out alike.
            losses = losses.copy()
            losses[np.ix_(np.isin(buckets.losses, BILLED_LOSSES), leading[moves])] = np.nan
        group = groups.numbers()
        session = (present.cumsum() - 1)[group]
        own_epoch, own_arm = buckets.epoch[about[:, _BUCKET]][session], about[:, _ARM][session]
        counted = (present[group] & (epoch == own_epoch) & (rows[:, _ARM] == own_arm)).nonzero()[0]
        _add_losses(sums, session[counted], losses.take(counted, 1))
        fresh = rows[:, _SEEN][groups.first_rows()[present][about[:, _SEEN] < since]]
        about[:, _SEEN] = rows[:, _SEEN][groups.last_rows()[present]]

        self._enter(buckets, about, sums, 1)
        self.about[slots], self.sums[slots] = about, sums
        return np.asarray(fresh)

    def revise(
        self, buckets: Buckets, units: np.ndarray, bucket: np.ndarray, arm: np.ndarray, change: np.ndarray
    ) -> None:
        """Changes the losses of requests that were added before, in the sessions that still count them."""
        if not len(self.about):
            return
        slot, counted = find(self.about[:, _KEY], units)
        own = self.about.take(slot, 0, mode="clip")
        counted &= own[:, _ARM] == arm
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
        at, known = find(self.about[:, _KEY], keys)
        new = ~(known | self._is_retired(keys))
        slots, present = at + new.cumsum() - new, known | new
        if np.count_nonzero(new):
            entries = heads.compress(new, 0)
            entries[:, _SEEN] = -1
            self.about, self.sums = with_blank_rows(at[new], self.about, self.sums)
            self.about[slots[new]] = entries
        return slots[present], present

    def _enter(self, buckets: Buckets, about: np.ndarray, sums: np.ndarray, sign: int) -> None:
        count, total = sums.transpose(1, 2, 0).astype(float, order="C")
        values = total / np.where(count > 0, count, np.nan)
        if self.summed is not None:
            row = buckets.losses.index(self.summed)
            values[row] = np.minimum(values[row] * count[row] / MAX_COMPLAINTS, 1)
        buckets.add(about[:, _ARM] * BUCKETS + about[:, _BUCKET], about[:, _SLICE], values, sign)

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
        if np.bitwise_count(self.retired.view(np.uint64)).sum(dtype=np.uint32) > 2**RETIRED_BITS // 2:
            self.retired[:] = 0  # when half full, it would turn away too many new sessions
        seen = self.about[:, _SEEN].copy()
        is_idle = seen < np.partition(seen, surplus)[surplus]
        np.bitwise_or.at(self.retired, *_bit(self.about[:, _KEY].compress(is_idle)))
        kept = (~is_idle).nonzero()[0]
        self.about, self.sums = self.about.take(kept, 0), self.sums.take(kept, 0)

    def _is_retired(self, keys: np.ndarray) -> np.ndarray:
        if not len(self.retired):
            self.retired = np.zeros(2**RETIRED_BITS // 8, np.uint8)
        byte, mask = _bit(keys)
        return np.asarray(self.retired[byte] & mask != 0)


def _add_losses(sums: np.ndarray, session: np.ndarray, losses: np.ndarray) -> None:
    """Adds each column of `losses` to its session's counts and totals."""
    cell = (session * len(losses) + np.arange(len(losses))[:, None]).ravel()
    for part, amounts in enumerate((losses == losses, np.fmax(losses, 0))):
        sums[:, part] += np.bincount(cell, amounts.ravel(), sums[:, part].size).reshape(len(sums), -1)


def mixed_bits(keys: np.ndarray, bits: int) -> np.ndarray:
    """A number for each session that says nothing about the arm that the same hash chose."""
    mixed = keys.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)
    return np.asarray(mixed >> np.uint64(64 - bits)).astype(np.intp)


def _bit(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    number = mixed_bits(keys, RETIRED_BITS)
    return number >> 3, (1 << (number & 7)).astype(np.uint8)
