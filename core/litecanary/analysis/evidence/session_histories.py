"""Each busy session's answers on both versions, so that it can be compared with its own past."""

import numpy as np
from msgspec import Struct, field

from litecanary.analysis.evidence.stream import Rows
from litecanary.common.durations import DAY, HOUR

MEASURES = ("refused", "latency", "output_tokens", "cost", "tokens")
BLOCK = 32  # answers
BUSY = 16  # requests in the request window, from which a session is followed
KEPT = 8  # sessions of each kind: the longest, the busiest, and those that may return
ABSENCE = 2  # times as long as it had lasted ends a session
LONGEST_TASK = HOUR  # a longer session may be a tenant that works by day, so it has a day to come back
_BASELINE, _CANDIDATE = 8 * BLOCK, 3 * BLOCK  # answers that are kept of each


def _no_answers() -> np.ndarray:
    return np.zeros((len(MEASURES), 0), np.float32)


class SessionHistory(Struct):
    """Each table has a row for each of MEASURES, and a column for each answer."""

    began: int  # this and `last_seen` count the alias's requests
    last_seen: int
    answers: int  # also those from before it was followed, which are not in the tables
    first_at: float | None = None  # this and `last_at` are times, of the answers in the tables
    last_at: float = 0.0
    is_on_candidate: bool = False
    baseline: np.ndarray = field(default_factory=_no_answers)  # the latest
    candidate: np.ndarray = field(default_factory=_no_answers)  # the latest
    first: np.ndarray = field(default_factory=_no_answers)  # the candidate's first block
    excused: list[str] = field(default_factory=list)  # the checks that have held the rollout for it

    def add(self, answers: np.ndarray, is_candidate: np.ndarray, started: np.ndarray, last_seen: int) -> None:
        self.answers += len(is_candidate)
        self.first_at = float(started[0]) if self.first_at is None else self.first_at
        self.last_at = max(self.last_at, float(started.max()))  # a long call is recorded after later ones
        self.last_seen, self.is_on_candidate = last_seen, bool(is_candidate[-1])
        self.baseline = np.hstack((self.baseline, answers[:, ~is_candidate]))[:, -_BASELINE:]
        self.candidate = np.hstack((self.candidate, answers[:, is_candidate]))[:, -_CANDIDATE:]
        self.first = np.hstack((self.first, answers[:, is_candidate]))[:, :BLOCK]

    def share(self, seen: int, now: float) -> float:
        """Of the alias's requests since it began, or 0 once it has ended."""
        is_absent = seen - self.last_seen > ABSENCE * (self.last_seen - self.began)
        return 0.0 if is_absent and not self.may_return(now) else self.answers / (seen - self.began)

    def may_return(self, now: float) -> bool:
        is_long = self.first_at is not None and self.last_at - self.first_at > LONGEST_TASK
        return is_long and now - self.last_at < DAY


class SessionHistories(Struct):
    by_session: dict[int, SessionHistory] = field(default_factory=dict)
    baseline_refuses_sessions: bool = False  # it has refused most of some busy session's requests

    def add(self, rows: Rows, seen: int) -> None:
        """`seen` requests came before these."""
        if rows.unit is None or not self.by_session:
            return
        columns, missing = rows.columns, np.zeros(len(rows))
        units = np.where(columns["failed"] == 0, rows.unit, 0)
        if not (present := self.by_session.keys() & units.tolist()):
            return
        answers = np.fmax([columns.get(name, missing) for name in MEASURES], 0, dtype=np.float32)
        for unit in present:
            own = np.flatnonzero(units == unit)
            self.by_session[unit].add(
                answers[:, own],
                columns["candidate"][own] != 0,
                columns["started"][own],
                seen + int(own[-1]) + 1,
            )

    def clamp_times(self, now: float) -> None:
        for history in self.by_session.values():
            if history.first_at is not None:
                history.first_at, history.last_at = min(history.first_at, now), min(history.last_at, now)

    def forget_candidate(self) -> None:
        for history in self.by_session.values():
            history.candidate, history.first = _no_answers(), _no_answers()

    def follow_busiest(self, latest_units: np.ndarray, seen: int, now: float) -> None:
        """A tenant keeps its record through a pause, and through a night of larger jobs."""
        for history in self.by_session.values():
            refused = history.baseline[MEASURES.index("refused")]
            self.baseline_refuses_sessions |= len(refused) >= BLOCK and bool(refused.mean() > 0.5)
        units, counts = np.unique(latest_units[latest_units != 0], return_counts=True)
        busy = dict(zip(units[counts >= BUSY].tolist(), counts[counts >= BUSY].tolist(), strict=True))
        every = dict(self.by_session)
        for unit in busy.keys() - every.keys():
            places = np.flatnonzero(latest_units == unit) + seen - len(latest_units)
            every[unit] = SessionHistory(int(places[0]), int(places[-1]) + 1, len(places))
        by_length = sorted(every, key=lambda unit: (-every[unit].answers, unit))
        kept = by_length[:KEPT]
        kept += sorted(by_length[KEPT:], key=lambda unit: -busy.get(unit, 0))[:KEPT]
        kept += [unit for unit in by_length if unit not in kept and every[unit].may_return(now)][:KEPT]
        self.by_session = {unit: every[unit] for unit in kept}
