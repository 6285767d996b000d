"""The newest requests, one by one. The other evidence counts a session once, however many it makes."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct, field

from litecanary.config.metrics import SHARED_FAILURE

LENGTH = 1024
# A failure is UNEXPLAINED if no other version tried the request, OWN if the baseline then answered it, and
# SHARED if the baseline failed it too.
ANSWERED, UNEXPLAINED, OWN, SHARED = range(4)
SESSION_SPAN = 96  # a session is judged on this many of its latest requests
# Between equal versions at most a quarter of requests fail on one and not on the other. The chance that this
# many of SESSION_SPAN then do is under 1e-11.
OWN_FAILURES = 56
UNEXPLAINED_FAILURES, BASELINE_FAILURES = 80, 20


class FailingSession(NamedTuple):
    failures: int
    requests: int
    share: float  # its failures, of all the version's requests since the first of them


class RequestWindow(Struct):
    """In order of arrival."""

    candidate: np.ndarray = field(default_factory=lambda: np.zeros(0, bool))
    results: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int8))
    units: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    baseline_fails_sessions: bool = False

    def add(self, columns: dict[str, np.ndarray], units: np.ndarray | None) -> None:
        results = results_of(columns)
        units = np.zeros(len(results), np.int64) if units is None else units
        self.candidate = np.concatenate((self.candidate, columns["candidate"] != 0))[-LENGTH:]
        self.results = np.concatenate((self.results, results))[-LENGTH:]
        self.units = np.concatenate((self.units, units))[-LENGTH:]

    def latest(self, count: int) -> tuple[int, int, int]:
        """Of the candidate's latest requests: their number, the failures, and the shared ones among those."""
        results = self.results[self.candidate][-count:]
        return len(results), int(np.count_nonzero(results)), int(np.count_nonzero(results == SHARED))

    def note_baseline_sessions(self) -> None:
        """Remembers if the baseline fails a whole session, while that is still in the window."""
        if not self.baseline_fails_sessions:
            found = self._failing(~self.candidate, self.results != ANSWERED, BASELINE_FAILURES, span=25)
            self.baseline_fails_sessions = found is not None

    def failing_session(self) -> FailingSession | None:
        """A session that the candidate keeps failing.

        Some callers' requests fail on any version. So failures that the baseline has not disproved by
        answering count only if it has never failed a session itself.
        """
        if np.count_nonzero(self.results) < OWN_FAILURES:
            return None
        found = self._failing(self.candidate, self.results == OWN, OWN_FAILURES)
        if found or self.baseline_fails_sessions:
            return found
        unshared = (self.results == OWN) | (self.results == UNEXPLAINED)
        return self._failing(self.candidate, unshared, UNEXPLAINED_FAILURES)

    def _failing(
        self, arm: np.ndarray, counted: np.ndarray, least: int, span: int = SESSION_SPAN
    ) -> FailingSession | None:
        failing = self.units[arm & counted & (self.units != 0)]
        if len(failing) < least:
            return None
        units, counts = np.unique(failing, return_counts=True)
        for unit in units[counts >= least]:
            rows = np.flatnonzero(arm & (self.units == unit))[-span:]
            failed = rows[counted[rows]]
            if len(failed) >= least and not self._outage(slice(failed[0], failed[-1] + 1), unit):
                return FailingSession(len(failed), len(rows), len(failed) / arm[failed[0] :].sum())
        return None

    def _outage(self, during: slice, unit: int) -> bool:
        """Whether the baseline was failing the other callers meanwhile."""
        others = self.results[during][~self.candidate[during] & (self.units[during] != unit)]
        return bool(3 * np.count_nonzero(others) > len(others))


def results_of(columns: dict[str, np.ndarray]) -> np.ndarray:
    results = (columns["failed"] != 0).astype(np.int8)
    if (shared := columns.get(SHARED_FAILURE)) is not None:
        failed = (results != ANSWERED) & (columns["candidate"] != 0)
        results[failed & (shared == 0)], results[failed & (shared == 1)] = OWN, SHARED
    return np.asarray(results)
