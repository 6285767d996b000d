"""Whether the candidate fails a few busy sessions, which the errors check counts as one observation each."""

import math
from typing import NamedTuple

from litecanary.analysis.checks.base import CheckContext
from litecanary.analysis.evidence.failure_runs import (
    BETS,
    FULL_LOAD,
    MOST_EVIDENCE,
    FailureRun,
    fading,
    failure_limit,
)
from litecanary.analysis.evidence.recent_window import needed_evidence

SUSPICION = math.log(20)  # the log evidence at which a stage waits to see how a run goes on
_MISSED = 10  # a run has stopped if one at the limit would have had so many failures since its last
_HEADROOM = 10.0  # under the most evidence, so that a few answered calls do not clear a session


class RescuedSessions(NamedTuple):
    """Sessions whose calls the candidate fails, and the baseline then answers."""

    runs: list[FailureRun]

    @property
    def calls(self) -> int:
        return sum(run.calls + run.answered for run in self.runs)

    def share(self, now: int, limit: float) -> float:
        """Their failures, of the alias's requests since the first. Recent ones count more in both."""
        requests = now - min(run.began for run in self.runs)
        faded = FULL_LOAD * (1 - fading(requests, limit)) / limit
        return sum(run.load_at(now, limit) for run in self.runs) / faded

    def __str__(self) -> str:
        failed, calls = sum(run.rescued for run in self.runs), self.calls
        if (count := len(self.runs)) > 1:
            return f"{count} busy sessions failed {failed:,} of {calls:,} calls on the candidate alone"
        return f"one busy session failed {failed:,} of its last {calls:,} calls on the candidate alone"


def rescued_sessions(context: CheckContext, chance: float) -> RescuedSessions | None:
    """Those that the candidate credibly fails more than the baseline, if together they are over the limit."""
    table, now = context.evidence.failure_runs, context.outcomes.stats.seen
    needed = min(needed_evidence(chance / len(BETS), table.rescued), MOST_EVIDENCE - _HEADROOM)
    # Each version fails some short sessions that the other would not. Those are left to the comparison.
    runs = [run for run in table.by_session.values() if run.rescued >= FULL_LOAD and run.evidence >= needed]
    limit = failure_limit(context.policy)
    return RescuedSessions(runs) if sum(run.load_at(now, limit) for run in runs) >= FULL_LOAD else None


def suspect_sessions(context: CheckContext) -> RescuedSessions | None:
    """Those that will be `rescued_sessions` if they go on as they have begun."""
    limit, now = failure_limit(context.policy), context.outcomes.stats.seen
    if context.policy.checks.errors.mode != "enforce":
        return None
    every, load = context.evidence.failure_runs.by_session.values(), 0.0
    runs = [run for run in every if (now - run.failed_at) * limit < _MISSED and run.evidence >= SUSPICION]
    runs.sort(key=lambda run: -run.began)
    for count, run in enumerate(runs, 1):
        load += run.load_at(now, limit)
        if load > FULL_LOAD * (1 - fading(now - run.began, limit)):
            return RescuedSessions(runs[:count])
    return None
