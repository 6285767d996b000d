"""What whole sessions cost. A session is counted once it has had time to end, however long it has run."""

import numpy as np
from msgspec import Struct, field

from litecanary.analysis.evidence.arrival_delay import ArrivalDelay
from litecanary.analysis.evidence.buckets import BUCKETS, Buckets
from litecanary.analysis.evidence.grouping import find, is_first, with_blank_rows
from litecanary.analysis.evidence.losses import CAP, SESSION_LOSSES
from litecanary.analysis.evidence.sessions import mixed_bits
from litecanary.analysis.evidence.stream import Rows

KEPT = 3000  # sessions; beyond that many open ones, a random part is followed
MAX_CALLS = 256  # of one session, so that a few that never end cannot keep all the others open
SHORTEST_WAIT = 60.0  # seconds
_MEMORY = 200  # sessions in the baseline's running mean
_ARM, _FIRST, _LAST, _COUNTED, _CALLS, _COST, _TOKENS = range(7)
_SPEND = {"cost": _COST, "tokens": _TOKENS}


class SessionTotals(Struct):
    """Sorted by hash. A session that a step moves still counts for the version that it began with.

    Counting those that have gone quiet would favour short sessions, and counting open ones would tell against
    the faster version. So each is counted at the same age: twice that by which 95% of calls have ended.
    """

    units: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    table: np.ndarray = field(default_factory=lambda: np.zeros((0, 7)))
    ages: ArrivalDelay = field(default_factory=ArrivalDelay.empty)
    halvings: int = 0  # of the share of sessions that are followed
    usual: np.ndarray = field(default_factory=lambda: np.zeros(7))  # the baseline's mean row
    known: int = 0  # sessions in that mean
    has_repeats: bool = False  # some session has had a second call

    def add(self, rows: Rows, is_split: np.ndarray) -> None:
        if rows.unit is None:
            return
        kept = is_split & (rows.unit != 0) & (rows.columns["failed"] == 0) & self._follows(rows.unit)
        if not np.count_nonzero(kept):
            return
        order = np.flatnonzero(kept)[rows.unit[kept].argsort(kind="stable")]
        units, started, arm = (
            rows.unit[order],
            rows.columns["started"][order],
            rows.columns["candidate"][order],
        )
        latency, cost, tokens = (
            np.fmax(rows.columns[name][order], 0) if name in rows.columns else np.zeros(len(order))
            for name in ("latency", "cost", "tokens")
        )
        slot = self._admit(units, arm, started)
        np.minimum.at(self.table[:, _FIRST], slot, started)
        np.maximum.at(self.table[:, _LAST], slot, started)
        number = self.table[slot, _CALLS] + np.arange(len(units)) - units.searchsorted(units)
        counts = number < MAX_CALLS
        for column, amounts in ((_CALLS, 1), (_COST, cost), (_TOKENS, tokens)):
            np.add.at(self.table[:, column], slot, amounts * counts)
        # First calls are left out, or a mass of single requests would hide how long the other sessions last.
        if np.count_nonzero(later := counts & (number > 0)):
            age = (started + latency - self.table[slot, _FIRST])[later]
            self.ages.add(age, arm[later].astype(np.intp), np.zeros(len(age), bool))
            self.has_repeats = True

    def count_ended(self, buckets: Buckets, spend: str, limit: float) -> None:
        """Each becomes one observation, in the bucket of its first request."""
        if not len(self.units):
            return
        latest_start = buckets.newest.max() - max(self.ages.horizon(), SHORTEST_WAIT)
        due = (self.table[:, _COUNTED] == 0) & (self.table[:, _FIRST] <= latest_start)
        if np.count_nonzero(due):
            self._count(buckets, self.table[due], _SPEND[spend], limit)
            # What it spent is never read again, and zeros take no room in a checkpoint.
            self.table[np.ix_(due, (_COUNTED, _COST, _TOKENS))] = 1, 0, 0
        self.ages.fade()
        self._make_room()

    def open_totals(self, spend: str) -> list[np.ndarray]:
        """What each arm's open sessions have spent so far."""
        rows = self.table[self.table[:, _COUNTED] == 0]
        return [rows[rows[:, _ARM] == arm, _SPEND[spend]] for arm in (0, 1)]

    def usual_total(self, measure: str) -> float:
        """The baseline's, of calls, cost or tokens."""
        return float(self.usual[_SPEND.get(measure, _CALLS)])

    def _count(self, buckets: Buckets, ended: np.ndarray, spend: int, limit: float) -> None:
        arm, usual = ended[:, _ARM], self.usual if self.known >= 20 else ended.mean(0)
        losses = np.full((len(buckets.losses), len(ended)), np.nan)
        capped, uncapped, calls = map(buckets.losses.index, SESSION_LOSSES)
        if usual[spend]:
            losses[uncapped] = np.minimum(ended[:, spend] / (CAP * usual[spend] * (1 + limit * arm)), 1e9)
            losses[capped] = np.minimum(losses[uncapped], 1)
        losses[calls] = ended[:, _CALLS] / (CAP * usual[_CALLS])
        bucket = buckets.locate(ended[:, _FIRST], None)
        buckets.add(arm.astype(np.intp) * BUCKETS + bucket, None, losses)
        if len(own := ended[arm == 0]):
            self.usual = (self.usual * self.known + own.sum(0)) / (self.known + len(own))
            self.known = min(self.known + len(own), _MEMORY)

    def _admit(self, units: np.ndarray, arm: np.ndarray, started: np.ndarray) -> np.ndarray:
        """Each request's row in the table. `units` is sorted."""
        at, known = find(self.units, units)
        if not len(new := (is_first(units) & ~known).nonzero()[0]):
            return at
        self.units, self.table = with_blank_rows(at[new], self.units, self.table)
        slots = at[new] + np.arange(len(new))
        self.units[slots] = units[new]
        for column, values in ((_ARM, arm), (_FIRST, started), (_LAST, started)):
            self.table[slots, column] = values[new]
        return self.units.searchsorted(units)

    def _follows(self, units: np.ndarray) -> np.ndarray:
        return np.asarray(mixed_bits(units, 32) < 2**32 >> self.halvings)

    def _make_room(self) -> None:
        """Counted sessions stay while there is room: their late calls show how long sessions really last."""
        while np.count_nonzero(self.table[:, _COUNTED] == 0) > KEPT * 2 // 3:
            self.halvings += 1
            self._keep(self._follows(self.units))
        if (surplus := len(self.units) - KEPT) > 0:
            activity = np.where(self.table[:, _COUNTED] == 0, np.inf, self.table[:, _LAST])
            self._keep(np.sort(activity.argsort(kind="stable")[surplus:]))

    def _keep(self, which: np.ndarray) -> None:
        self.units, self.table = self.units[which], self.table[which]
