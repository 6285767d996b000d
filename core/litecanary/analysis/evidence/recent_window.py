"""The newest observations, which show a change point however much good evidence came before."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from litecanary.analysis.evidence.grouping import Groups
from litecanary.analysis.evidence.names import reindex
from litecanary.analysis.sequential_tests import divergence

LENGTH = 512
WINDOWS = np.array([16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512])
NEAR = 0.4  # of the evidence that proves a change point, from which one is reported
_STARTED, _ARM, _LOSSES = range(3)


class ChangePoint(NamedTuple):
    observations: int  # of the candidate
    candidate: float
    baseline: float
    is_proved: bool = True


class RecentWindow(Struct):
    """In order of arrival, with only the latest request of each session."""

    table: np.ndarray  # start, arm and losses; observation
    units: np.ndarray

    @classmethod
    def empty(cls, losses: int) -> "RecentWindow":
        return cls(np.zeros((_LOSSES + losses, 0)), np.zeros(0, np.int64))

    def keep_losses(self, old: Sequence[str], new: Sequence[str]) -> None:
        self.table = np.concatenate(
            (self.table[:_LOSSES], reindex(self.table[_LOSSES:], 0, old, new, np.nan))
        )

    def add(self, started: np.ndarray, arm: np.ndarray, units: np.ndarray | None, losses: np.ndarray) -> None:
        rows = np.concatenate((started[None], arm[None], losses[: len(self.table) - _LOSSES]))
        table = np.concatenate((self.table, rows), axis=1)
        every = np.concatenate((self.units, np.zeros(len(arm), np.int64) if units is None else units))
        if units is None:
            self.table, self.units = table[:, -LENGTH:].copy(), every[-LENGTH:].copy()
            return
        is_latest = every == 0
        is_latest[Groups(every).last_rows()] = True
        kept = is_latest.nonzero()[0][-LENGTH:]
        self.table, self.units = table.take(kept, 1), every[kept]

    def revise(self, started: np.ndarray, arm: np.ndarray, previous: np.ndarray, loss: np.ndarray) -> None:
        """Replaces the first loss of those observations that are still here."""
        for start, side, old, new in zip(started, arm, previous, loss, strict=True):
            matches = np.all(np.array((start, side, old)) == self.table[: _LOSSES + 1].T, axis=1)
            self.table[_LOSSES, np.flatnonzero(matches)[-1:]] = new

    def last(self, arm: int, count: int) -> np.ndarray:
        """An arm's latest values of the first loss."""
        return np.asarray(self.table[_LOSSES][self.table[_ARM] == arm][-count:])

    def since(self, arm: int, since: float) -> tuple[np.ndarray, np.ndarray]:
        """The start and the first loss of each of an arm's observations."""
        kept = self.table[:, (self.table[_ARM] == arm) & (self.table[_STARTED] >= since)]
        return kept[_STARTED], kept[_LOSSES]

    def both_failing(self) -> bool:
        """Whether the baseline fails most calls now, and the candidate has not shown that it is spared."""
        failed, arm = self.table[_LOSSES], self.table[_ARM]
        if not np.count_nonzero(failed[-16:]) or np.count_nonzero(self.last(0, 10)) <= 5:
            return False
        latest = np.flatnonzero(arm)[-5:]
        if not len(latest) or failed[latest].mean() > 0.5:
            return bool(len(latest))
        meanwhile = failed[latest[0] :][arm[latest[0] :] == 0]
        return bool(len(meanwhile) and meanwhile.mean() < 1 / 3)

    def change_point(self, loss: int, gap: float, chance: float, seen: int) -> ChangePoint | None:
        """A window in which the candidate is worse than the baseline by over `gap`, or soon may be."""
        values, arm = self.table[_LOSSES + loss, ::-1], self.table[_ARM, ::-1]
        known = values == values
        values = np.where(known, values, 0)
        if values @ arm < 2:
            return None
        ends = np.minimum(WINDOWS, len(values)) - 1
        count, total, n_cand, sum_cand = np.array((known, values, known * arm, values * arm)).cumsum(1)[
            :, ends
        ]
        n_base = count - n_cand
        cand, base = sum_cand / np.maximum(n_cand, 1), (total - sum_cand) / np.maximum(n_base, 1)
        pooled, needed = total / np.maximum(count, 1), needed_evidence(chance, seen)
        # The chi-squared distance bounds the divergence, and is cheaper.
        distance = (cand - base) ** 2 * np.minimum(n_cand, n_base)
        if not np.count_nonzero((cand - base > gap) & (distance > NEAR * needed * pooled * (1 - pooled))):
            return None
        evidence = np.maximum(n_cand * divergence(cand, pooled), n_base * divergence(base, pooled))
        best = int((evidence * (cand - base > gap)).argmax())
        if evidence[best] < NEAR * needed or cand[best] - base[best] <= gap:
            return None
        is_proved = bool(evidence[best] >= needed)
        found = ChangePoint(int(n_cand[best]), float(cand[best]), float(base[best]), is_proved)
        return None if self._shared(loss, int(ends[best]) + 1, found) else found

    def _shared(self, loss: int, window: int, found: ChangePoint) -> bool:
        """Whether the baseline did as badly at the time, and the candidate's results only came in later."""
        started, arm, values = self.table[[_STARTED, _ARM, _LOSSES + loss]]
        bad = started[-window:][(arm * values)[-window:] > found.baseline]
        then = values[(arm == 0) & (started >= bad.min()) & (started <= bad.max()) & (values == values)]
        return bool(len(then) and then.mean() > (found.candidate + found.baseline) / 2)

    def over(self, level: float, since: float, chance: float, seen: int) -> ChangePoint | None:
        """A window in which the candidate's failures are over a level, beyond doubt.

        Failures return before answers do, so the answers to requests from before `since` count too.
        """
        after = np.maximum.accumulate(self.table[_STARTED]) >= since
        values = (self.table[_LOSSES] * self.table[_ARM])[after][::-1]
        if not np.count_nonzero(values):
            return None
        count = np.minimum(WINDOWS, len(values))
        mean = values.cumsum()[count - 1] / count
        evidence = count * divergence(mean, level) * (mean > level)
        best = int(evidence.argmax())
        return (
            ChangePoint(int(count[best]), float(mean[best]), level)
            if evidence[best] > needed_evidence(chance, seen)
            else None
        )


def needed_evidence(chance: float, seen: int) -> float:
    # The chance is spread over every window at every moment: the sum of t ** -1.1 is under 11.
    return math.log(len(WINDOWS) * 11 * max(seen, 1) ** 1.1 / chance)
