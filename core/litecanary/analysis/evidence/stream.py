"""Everything kept about one stream of observations: the outcomes, or one feedback signal."""

import builtins
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from litecanary.analysis.evidence.arrival_delay import ArrivalDelay
from litecanary.analysis.evidence.buckets import BUCKETS, NO_SLICE, SMALLEST, Buckets
from litecanary.analysis.evidence.names import reindex
from litecanary.analysis.evidence.recent_window import RecentWindow
from litecanary.analysis.evidence.request_window import SHARED, results_of
from litecanary.analysis.evidence.sessions import Sessions
from litecanary.config.metrics import SHARED_FAILURE

LONGEST_RUN = 1024  # rows between two tidyings


@dataclass
class Rows:
    """Observations on their way into a stream."""

    columns: dict[str, np.ndarray]
    missed: np.ndarray  # the time of the last decision that was made without each
    unit: np.ndarray | None
    slice: np.ndarray | None

    def __len__(self) -> int:
        return len(self.missed)

    def __getitem__(self, which: builtins.slice | np.ndarray) -> "Rows":
        columns = {name: column[which] for name, column in self.columns.items()}
        unit, slices = (None if column is None else column[which] for column in (self.unit, self.slice))
        return Rows(columns, self.missed[which], unit, slices)


class StreamStats(Struct):
    """The first loss says whether a result was bad.

    Whatever adapts does so after set numbers of rows, so the way that rows are batched changes nothing.
    """

    buckets: Buckets
    sessions: Sessions
    recent: RecentWindow
    arrival_delay: ArrivalDelay
    has_outages: bool
    seen: int = 0
    tidied_at: int = 0
    opened_at: int = 0

    @classmethod
    def empty(
        cls, buckets: Buckets, *, has_outages: bool = False, summed: str | None = None
    ) -> "StreamStats":
        sessions = Sessions.empty(len(buckets.losses), summed)
        return cls(buckets, sessions, RecentWindow.empty(buckets.sliced), ArrivalDelay.empty(), has_outages)

    def keep_losses(self, losses: Sequence[str], sliced: int) -> None:
        """From now on keeps these losses. One that is new starts empty."""
        old = self.buckets.losses
        self.sessions.sums = reindex(self.sessions.sums, 2, old, losses)
        self.recent.keep_losses(old[: self.buckets.sliced], losses[:sliced])
        self.buckets.keep_losses(losses, sliced)

    def add_loss(self, name: str, like: str, losses: Sequence[str]) -> None:
        """Starts a loss with another's observations so far. `losses` is the new list, with its name."""
        self.keep_losses(losses, self.buckets.sliced)
        new, old = losses.index(name), losses.index(like)
        self.buckets.moments[:, new] = self.buckets.moments[:, old]
        self.sessions.sums[:, :, new] = self.sessions.sums[:, :, old]

    def runs(self, rows: Rows) -> Iterator[Rows]:
        """Cuts the rows where a tidying is due. Each run must be added before the next is asked for."""
        done = 0
        while done < len(rows):
            room = self._tidy_at() - self.seen
            yield rows if room >= len(rows) and not done else rows[done : done + room]
            done += room

    def locate(self, rows: Rows) -> np.ndarray:
        return self.buckets.locate(rows.columns["started"], rows.columns.get("weight"))

    def add(self, rows: Rows, bucket: np.ndarray, losses: np.ndarray) -> np.ndarray:
        """Returns which rows make a fair sample: one in which no busy session drowns the others."""
        fair = bucket >= 0
        first, self.seen = self.seen, self.seen + len(rows)
        if np.count_nonzero(fair) < len(rows):
            kept = np.flatnonzero(fair)
            fair[kept] = self._add(rows[kept], losses[:, kept], bucket[kept], first + kept)
            return fair
        return self._add(rows, losses, bucket, np.arange(first, self.seen))

    def _add(self, rows: Rows, losses: np.ndarray, bucket: np.ndarray, serial: np.ndarray) -> np.ndarray:
        buckets, started = self.buckets, rows.columns["started"]
        arm, bad = (rows.columns["candidate"] != 0).astype(np.intp), losses[0] > 0.5
        place = arm * BUCKETS + bucket
        buckets.count(started, bucket, place, bad)
        if SHARED_FAILURE in rows.columns:
            shared = results_of(rows.columns) == SHARED
            buckets.shared_failures += np.bincount(bucket[shared], minlength=BUCKETS)
            # In a split the baseline has its part of such failures. At full traffic nothing offsets them.
            losses[0, shared & (buckets.weight[bucket] == 1)] = 0
        # Rows from a lost stretch are late because of the gap, so they count as on time.
        self.arrival_delay.add((rows.missed - started) * (1 - buckets.lost[bucket]), arm, bad)
        unit = rows.unit if rows.unit is not None and np.count_nonzero(rows.unit) else None
        self.recent.add(started, arm, unit, losses)
        if unit is None:
            buckets.add(place, rows.slice, losses)
            return np.ones(len(rows), bool)
        fair = unit == 0
        slices = np.full(len(rows), NO_SLICE) if rows.slice is None else rows.slice
        members = np.array((unit, bucket, arm, slices, serial)).T
        if np.count_nonzero(fair):
            buckets.add(place[fair], slices[fair], losses.compress(fair, 1))
            members, losses = members.compress(~fair, 0), losses.compress(~fair, 1)
        fresh = self.sessions.add(buckets, members, losses, self.tidied_at)
        fair[serial.searchsorted(fresh)] = True
        return np.asarray(fair)

    def revise(self, rows: Rows, previous: np.ndarray, losses: np.ndarray) -> None:
        """Replaces the `previous` losses of rows that were added before. They are not counted again."""
        buckets, bucket = self.buckets, self.locate(rows)
        kept = bucket >= 0
        rows, bucket, previous, losses = rows[kept], bucket[kept], previous[:, kept], losses[:, kept]
        started, arm = rows.columns["started"], (rows.columns["candidate"] != 0).astype(np.intp)
        bad = losses[0] > 0.5
        np.add.at(buckets.tally[1], (arm, bucket), bad.astype(float) - (previous[0] > 0.5))
        self.arrival_delay.add((rows.missed - started) * (1 - buckets.lost[bucket]), arm, bad)
        self.recent.revise(started, arm, previous[0], losses[0])
        unit = np.zeros(len(rows), np.int64) if rows.unit is None else rows.unit
        lone = unit == 0
        for values, sign in ((previous, -1), (losses, 1)):
            buckets.add((arm * BUCKETS + bucket)[lone], rows[lone].slice, values[:, lone], sign)
        self.sessions.revise(buckets, unit[~lone], bucket[~lone], arm[~lone], (losses - previous)[:, ~lone])
        # The first score may be in a bucket that has since been emptied to make room.
        for sums in (buckets.moments, buckets.tally):
            np.clip(sums[1:], 0, sums[0], out=sums[1:])

    def tidy(self) -> bool:
        """Does the housekeeping if it is due, and says whether it was."""
        if self.seen < self._tidy_at():
            return False
        self.tidied_at = self.seen
        self.sessions.retire_idle()
        self.arrival_delay.fade()
        full = self.seen - self.opened_at >= _bucket_size(self.opened_at)
        if full and self.buckets.newest[self.buckets.used - 1] > -math.inf:
            self._split(-math.inf)
        return True

    def _tidy_at(self) -> int:
        return self.tidied_at + min(_bucket_size(self.tidied_at), LONGEST_RUN)

    def open_bucket(self, at: float, weight: float, epoch: float) -> None:
        buckets = self.buckets
        if buckets.used == BUCKETS:
            first = buckets.cheapest_merge(buckets.outages() & self.has_outages)
            self.sessions.follow_merge(first, buckets.merge(first))
        buckets.open(at, weight, epoch)
        self.opened_at = self.seen

    def _split(self, at: float) -> None:
        last = self.buckets.used - 1
        self.open_bucket(at, self.buckets.weight[last], self.buckets.epoch[last])

    def mark_lost(self, since: float, until: float) -> None:
        for edge in (since, until):
            if edge > self.buckets.start[self.buckets.used - 1]:
                self._split(edge)
        self.buckets.mark_lost(since, until)


def _bucket_size(rows_before: int) -> int:
    return max(SMALLEST, min(rows_before // 2, 100), rows_before // 12)
