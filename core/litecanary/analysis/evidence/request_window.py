"""The newest requests, one by one. The other evidence counts a session once, however many it makes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field

from litecanary.config.metrics import SHARED_DEFECT, SHARED_FAILURE
from litecanary.models.answers import MALFORMED

LENGTH = 1024
# A failure is UNEXPLAINED if no other version tried the request, OWN if the baseline then answered it, and
# SHARED if the baseline failed it too.
ANSWERED, UNEXPLAINED, OWN, SHARED = range(4)
SESSION_SPAN = 96  # a session is judged on this many of its latest requests
UNEXPLAINED_FAILURES, BASELINE_FAILURES = 80, 20
# (Malformed answers, of the latest requests) that flag a session. For OWN ones the chance is under 1e-8.
DEFECT_RUNS = (24, 32), (56, SESSION_SPAN)
DEFECT_GAP = 0.5  # by which its share must exceed the baseline's, where the baseline was not asked
USUAL_SESSIONS = 3  # if so many keep getting malformed answers from the baseline, that is part of the traffic
_FEWEST_DEFECTS, _KNOWN_SESSIONS = 8, 128
_FEWEST_FAILURES, _ENOUGH_REQUESTS = 16, 2 * SESSION_SPAN  # to know a session's error rate


class FailingSession(NamedTuple):
    """One whose calls nearly all fail, whether or not the other version was then asked."""

    failures: int
    requests: int
    share: float  # its failures, of all the version's requests since the first of them
    fails_alone: bool  # other callers were answered meanwhile


class MalformedSession(NamedTuple):
    unit: int
    malformed: int
    requests: int

    def __str__(self) -> str:
        return (
            f"{self.malformed} of the candidate's last {self.requests} answers "
            "to one busy session were malformed"
        )


class RequestWindow(Struct):
    """In order of arrival."""

    candidate: np.ndarray = field(default_factory=lambda: np.zeros(0, bool))
    results: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int8))
    units: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    baseline_fails_sessions: bool = False
    defects: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int8))  # like `results`
    # By session: malformed answers that are not held against the candidate, and of how many requests.
    usual_defects: dict[int, tuple[int, int]] = field(default_factory=dict)
    # The same for the failures of sessions that the baseline fails far more often than it does the others.
    usual_failures: dict[int, tuple[int, int]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if len(self.defects) != len(self.results):  # stored without them
            self.defects = np.zeros_like(self.results)

    def emptied(self) -> "RequestWindow":
        """With what is known of the baseline's sessions."""
        return RequestWindow(
            baseline_fails_sessions=self.baseline_fails_sessions,
            usual_defects=self.usual_defects,
            usual_failures=self.usual_failures,
        )

    def add(self, columns: dict[str, np.ndarray], units: np.ndarray | None) -> None:
        results = results_of(columns)
        units = np.zeros(len(results), np.int64) if units is None else units
        self.candidate = np.concatenate((self.candidate, columns["candidate"] != 0))[-LENGTH:]
        self.results = np.concatenate((self.results, results))[-LENGTH:]
        self.units = np.concatenate((self.units, units))[-LENGTH:]
        is_read = MALFORMED in columns
        defects = results_of(columns, MALFORMED, SHARED_DEFECT) if is_read else np.zeros_like(results)
        self.defects = np.concatenate((self.defects, defects))[-LENGTH:]

    def latest(self, count: int) -> tuple[int, int, int]:
        """Of the candidate's latest requests: their number, the failures, and the shared ones among those."""
        results = self.results[self.candidate][-count:]
        return len(results), int(np.count_nonzero(results)), int(np.count_nonzero(results == SHARED))

    def note_baseline_sessions(self) -> None:
        """Remembers if the baseline fails a whole session, while that is still in the window."""
        if not self.baseline_fails_sessions:
            found = self._failing(~self.candidate, self.results != ANSWERED, BASELINE_FAILURES, span=25)
            self.baseline_fails_sessions = found is not None
        self.usual_defects, self.usual_failures = self._usual_defects(), self._usual_failures()

    def _usual_failures(self) -> dict[int, tuple[int, int]]:
        known, failed = dict(self.usual_failures), self.results != ANSWERED
        failing = (unit for unit, _ in self._sessions(~self.candidate, failed, _FEWEST_FAILURES))
        for unit in sorted({*known, *failing}):
            is_own = self.units == unit
            own, others = failed[~self.candidate & is_own], failed[~self.candidate & ~is_own]
            # A session that has left the baseline leaves the window too, and its last few calls say little.
            if len(own) >= min(known.get(unit, (0, 0))[1], _ENOUGH_REQUESTS):
                known.pop(unit, None)
                if own.sum() >= _FEWEST_FAILURES and own.mean() > 2 * others.sum() / max(len(others), 1):
                    known[unit] = int(own.sum()), len(own)
        return dict(list(known.items())[-_KNOWN_SESSIONS:])

    def expected_failure_rate(self, usual: float) -> float:
        """The baseline's on the candidate's requests, if those come from sessions that it often failed too.

        `usual` is its rate on other sessions.
        """
        units, failed = self.units[self.candidate], self.results[self.candidate] != ANSWERED
        known = [(units == unit, count / of) for unit, (count, of) in self.usual_failures.items()]
        if not (requests := sum(int(rows.sum()) for rows, _ in known)):
            return 0.0
        expected = sum(min(rate * rows.sum(), failed[rows].sum()) for rows, rate in known)
        return float(expected + usual * (len(units) - requests)) / len(units)

    def _usual_defects(self) -> dict[int, tuple[int, int]]:
        known, malformed = dict(self.usual_defects), self.defects != ANSWERED
        for unit, rows in self._sessions(~self.candidate, malformed, _FEWEST_DEFECTS):
            seen = int(np.count_nonzero(malformed[rows])), len(rows)
            known[unit] = max(known.get(unit, seen), seen)
        return dict(sorted(known.items(), key=lambda item: item[1])[-_KNOWN_SESSIONS:])

    def session_with_own_defects(self) -> MalformedSession | None:
        """A session that keeps getting malformed answers from the candidate, and then good ones."""
        return next(self._malformed(self.defects == OWN), None)

    def doubtful_sessions(self, baseline_share: float) -> list[MalformedSession]:
        """Those that keep getting malformed answers, where nothing shows that the baseline's would be too."""
        if not (found := list(self._malformed((self.defects == OWN) | (self.defects == UNEXPLAINED)))):
            return []
        known = self._usual_defects()
        usual = sum(count >= DEFECT_RUNS[0][0] and count > DEFECT_GAP * of for count, of in known.values())
        if usual >= USUAL_SESSIONS:
            return []
        shares = {unit: max(count / of, baseline_share) for unit, (count, of) in known.items()}
        return [
            one
            for one in found
            if one.malformed / one.requests - shares.get(one.unit, baseline_share) > DEFECT_GAP
        ]

    def excuse(self, sessions: list[MalformedSession]) -> None:
        self.usual_defects |= {one.unit: (LENGTH, LENGTH) for one in sessions}

    def _malformed(self, counted: np.ndarray) -> Iterator[MalformedSession]:
        for least, span in DEFECT_RUNS:
            for unit, rows in self._sessions(self.candidate, counted, least):
                if (count := int(np.count_nonzero(counted[rows[-span:]]))) >= least:
                    yield MalformedSession(unit, count, min(len(rows), span))

    def failing_session(self) -> FailingSession | None:
        """A session that the candidate keeps failing, whether or not the baseline was asked too.

        Some callers' requests fail on any version. So this counts only if the baseline has never failed a
        session itself.
        """
        if self.baseline_fails_sessions or np.count_nonzero(self.results) < UNEXPLAINED_FAILURES:
            return None
        unshared = (self.results == OWN) | (self.results == UNEXPLAINED)
        return self._failing(self.candidate, unshared, UNEXPLAINED_FAILURES)

    def _failing(
        self, arm: np.ndarray, counted: np.ndarray, least: int, span: int = SESSION_SPAN
    ) -> FailingSession | None:
        for unit, every in self._sessions(arm, counted, least):
            rows = every[-span:]
            failed = rows[counted[rows]]
            if len(failed) >= least and not self._outage(during := slice(failed[0], failed[-1] + 1), unit):
                others = self.results[during][self.units[during] != unit]
                fails_alone = bool(3 * np.count_nonzero(others) < len(others))
                share = len(failed) / int(arm[failed[0] :].sum())
                return FailingSession(len(failed), len(rows), share, fails_alone)
        return None

    def _sessions(self, arm: np.ndarray, counted: np.ndarray, least: int) -> Iterator[tuple[int, np.ndarray]]:
        """Each session with at least so many counted requests in the arm, and all its rows there."""
        if len(bad := self.units[arm & counted & (self.units != 0)]) >= least:
            units, counts = np.unique(bad, return_counts=True)
            for unit in units[counts >= least].tolist():
                yield unit, np.flatnonzero(arm & (self.units == unit))

    def _outage(self, during: slice, unit: int) -> bool:
        """Whether the baseline was failing the other callers meanwhile."""
        others = self.results[during][~self.candidate[during] & (self.units[during] != unit)]
        return bool(3 * np.count_nonzero(others) > len(others))


def results_of(columns: dict[str, np.ndarray], bad: str = "failed", both: str = SHARED_FAILURE) -> np.ndarray:
    results = (columns[bad] > 0).astype(np.int8)
    if (shared := columns.get(both)) is not None:
        failed = (results != ANSWERED) & (columns["candidate"] != 0)
        results[failed & (shared == 0)], results[failed & (shared == 1)] = OWN, SHARED
    return np.asarray(results)
