"""Tells a call that hangs from one that is only long, by the waits that this worker has seen."""

from collections.abc import Callable
from math import sqrt

from litecanary_gateway import clock

MULTIPLE = 2  # of the longest wait that ended in an answer
SHORTEST_SECONDS = 5.0  # for a candidate that is known to hang
WARM_SECONDS = 45.0  # for any other: a rare long call may not have been seen yet
COLD_SECONDS = 300.0  # before any wait has been seen; half of what the providers' SDKs allow
CALLERS_SHARE = 0.75  # of a caller's own time-out; the rest is for the rescue
COINCIDENCE = 1e-3  # a chance below which overdue calls did not all go to the candidate by luck
GENERATION = 5000  # a wait is remembered for one to two times this many answers


class AdaptiveTimeout:
    """For one kind of request to one alias. A wait lasts until the first content."""

    def __init__(self) -> None:
        self.is_probing = False  # a call is being rescued to find out whether the candidate hangs
        self._longest_now = self._longest_before = 0.0
        self._seen = 0
        # When each began, oldest first. One that is still waiting shows that waits can be that long.
        self.baseline_calls: dict[object, float] = {}
        self._candidate_calls: dict[object, tuple[float, object]] = {}  # likewise, with the session
        self._candidate_answered_at = self._baseline_answered_at = -float("inf")
        self._hanging_rollout: str | None = None

    @property
    def longest(self) -> float:
        return max(self._longest_now, self._longest_before)

    @property
    def overdue(self) -> float:
        """A wait that nothing seen so far explains."""
        return max(SHORTEST_SECONDS, MULTIPLE * self.longest)

    @property
    def seconds(self) -> float:
        """The silence after which a call is in doubt, with no other sign of a hang."""
        return max(self.overdue, WARM_SECONDS, COLD_SECONDS / sqrt(1 + self._seen))

    @property
    def _is_baseline_late(self) -> bool:
        now = clock.now()
        return now - next(iter(self.baseline_calls.values()), now) > self.overdue

    def observe(self, wait: float, *, is_candidate: bool) -> None:
        """The candidate's answers count too: in the last stage the baseline has none."""
        self._seen += 1
        if self._seen % GENERATION == 0:
            self._longest_before, self._longest_now = self._longest_now, 0.0
        self._longest_now = max(self._longest_now, wait)
        if is_candidate:
            self._candidate_answered_at, self._hanging_rollout = clock.now(), None
        else:
            self._baseline_answered_at = clock.now()

    def observe_unanswered(self, wait: float) -> None:
        """Neither version answered in this time. Capped, so that an outage does not delay later rescues."""
        self._longest_now = max(self._longest_now, min(wait, WARM_SECONDS / MULTIPLE))

    def candidate_call(self, unit: int) -> Callable[[object], object]:
        """Notes a call of this session, or of none if 0. Returns what to call when it stops waiting."""
        call = object()
        self._candidate_calls[call] = clock.now(), unit or call
        return lambda _: self._candidate_calls.pop(call)

    def is_one_sided(self, weight: float, allowance: float) -> bool:
        """Whether too many calls are overdue on the candidate, and none on the baseline, for chance."""
        if weight >= 1 or self._is_baseline_late:
            return False
        latest, sessions = clock.now() - self.overdue * allowance, set()
        for started, session in self._candidate_calls.values():
            if self._candidate_answered_at <= started <= latest:
                sessions.add(session)
                if weight ** len(sessions) < COINCIDENCE:
                    return True
        return False

    def note_hang(self, rollout: str, started: float) -> None:
        """A candidate that has answered nothing since this call began is not waited for again."""
        if self._candidate_answered_at <= started:
            self._hanging_rollout = rollout

    def is_hanging(self, rollout: str) -> bool:
        return self._hanging_rollout == rollout

    def is_due(self, rollout: str, started: float, allowance: float, callers_timeout: float) -> bool:
        """Whether to ask the baseline too. `allowance` is how many times slower the candidate may be."""
        now, last_chance = clock.now(), CALLERS_SHARE * callers_timeout
        if self.is_hanging(rollout):
            return now - started >= min(self.overdue * allowance, last_chance)
        if self.is_probing:  # a batch of long calls must not all be sent twice
            return False
        is_alone_silent = self._candidate_answered_at <= started < self._baseline_answered_at
        are_alike = self._is_baseline_late and not is_alone_silent
        limit = max(self.seconds, COLD_SECONDS if are_alike else 0.0) * allowance
        return now - started >= (min(limit, last_chance) if self.longest < last_chance else limit)
