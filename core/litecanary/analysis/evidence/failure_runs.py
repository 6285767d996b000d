"""Sessions whose calls the candidate fails and the baseline then answers.

If both versions fail a call with the chance p, both fail it with the chance p * p. So for any rate q,
2 * q * failed - shared - q * q has the mean -(p - q) ** 2, and a bet on it cannot be expected to gain. That
holds however p changes from call to call, as it does in an outage or with requests that any model rejects.
"""

import math

import numpy as np
from msgspec import Struct, field

from litecanary.analysis.evidence.grouping import find
from litecanary.analysis.evidence.request_window import OWN, SHARED, results_of
from litecanary.config.metrics import SHARED_FAILURE
from litecanary.config.policy import Policy

# A rate q and a stake. The smaller stake is for sessions that also have failures on both versions.
BETS = [
    (rate, stake / max(rate, 1 - rate) ** 2)
    for rate in (0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75)
    for stake in (0.95, 0.3)
]
MOST_EVIDENCE = 45.0  # with more, a burst would be held against the candidate long after it had ended
FULL_LOAD = 56  # the load of failures that stay exactly at the limit, and so the fewest that can block
KEPT = 24  # sessions, when there have come to be twice as many


def _gains(*, failed: bool, shared: bool) -> list[float]:
    return [math.log1p(stake * (2 * rate * failed - shared - rate * rate)) for rate, stake in BETS]


_ANSWERED = _gains(failed=False, shared=False)
_FAILED = {OWN: _gains(failed=True, shared=False), SHARED: _gains(failed=True, shared=True)}


def _added(gains: list[float], steps: list[float], times: int = 1) -> list[float]:
    """A bet that has lost begins again at 0."""
    totals = (gain + times * step for gain, step in zip(gains, steps, strict=True))
    return [total if total > 0 else 0.0 for total in totals]


def failure_limit(policy: Policy) -> float:
    """The share of the alias's requests that such sessions may fail."""
    return min(policy.checks.errors.margin, policy.checks.errors.ceiling)


def fading(requests: int, limit: float) -> float:
    """What is left of a failure's weight after so many of the alias's requests."""
    return math.exp(-requests * limit / FULL_LOAD)


class FailureRun(Struct, array_like=True):
    """One session's calls on the candidate, from a rescued failure on. Times count the alias's requests."""

    began: int
    failed_at: int  # the latest rescued failure
    calls: int = 0
    rescued: int = 0
    load: float = 0.0  # the rescued failures, faded until `failed_at`
    # Each bet's log gain since its best moment to begin, without the latest `answered` calls.
    gains: list[float] = field(default_factory=lambda: [0.0] * len(BETS))
    answered: int = 0

    @property
    def evidence(self) -> float:
        return max(self._current_gains())

    def load_at(self, now: int, limit: float) -> float:
        return self.load * fading(now - self.failed_at, limit)

    def add_failure(self, result: int, now: int, limit: float) -> None:
        gains = _added(self._current_gains(), _FAILED[result])
        if (best := max(gains)) > MOST_EVIDENCE:
            gains = [gain * MOST_EVIDENCE / best for gain in gains]
        self.gains, self.calls, self.answered = gains, self.calls + self.answered + 1, 0
        if result == OWN:
            self.load, self.failed_at, self.rescued = self.load_at(now, limit) + 1, now, self.rescued + 1

    def _current_gains(self) -> list[float]:
        return _added(self.gains, _ANSWERED, self.answered) if self.answered else self.gains


class FailureRuns(Struct):
    by_session: dict[int, FailureRun] = field(default_factory=dict)
    rescued: int = 0  # in any session; a bet can begin at each

    def add(self, columns: dict[str, np.ndarray], units: np.ndarray, seen: int, limit: float) -> None:
        """`seen` of the alias's requests came before these."""
        runs = self.by_session
        if not (runs or SHARED_FAILURE in columns):
            return
        results, rows = results_of(columns), np.flatnonzero((columns["candidate"] != 0) & (units != 0))
        # Nearly all calls are of sessions that have no run and start none, and the loop is slow.
        followed = np.array(sorted({*runs, *units[results == OWN].tolist()}), units.dtype)
        rows = rows[find(followed, units[rows])[1]]
        calls = (rows + seen).tolist(), units[rows].tolist(), results[rows].tolist()
        for now, unit, result in zip(*calls, strict=True):
            run = runs.get(unit)
            if result == OWN:
                self.rescued += 1
                if not (run and run.evidence):
                    self._make_room(now, limit)
                    run = runs[unit] = FailureRun(now, now)
            if run and result in _FAILED:
                run.add_failure(result, now, limit)
            elif run:  # a failure that the baseline never tried is no evidence against the candidate
                run.answered += 1

    def _make_room(self, now: int, limit: float) -> None:
        runs = self.by_session
        if len(runs) >= 2 * KEPT:
            for unit in sorted(runs, key=lambda unit: runs[unit].load_at(now, limit))[:-KEPT]:
                del runs[unit]
