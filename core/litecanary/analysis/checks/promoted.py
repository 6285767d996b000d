"""Errors after a promotion, when the previous version is known mostly by the calls that it rescues."""

import math
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from litecanary.analysis.checks.base import CheckContext
from litecanary.analysis.evidence.recent_window import needed_evidence
from litecanary.analysis.evidence.request_window import ANSWERED, LENGTH, OWN, SHARED, UNEXPLAINED
from litecanary.analysis.sequential_tests import divergence

SPANS = np.array([16, 24, 32, 48, 64, 96, 128, 256, 512, LENGTH])
MOST_OWN = 0.25  # of requests can fail on one of two equal versions and not on the other
BRIEF_SECONDS = 60.0  # a provider's stumble, or the rest of a rate limit's minute
LATEST_CALLS, STILL_FAILING = 30, 4


class FailureSpell(Struct):
    """In a whole day every provider has some bad seconds. Only failures that go on undo a promotion."""

    patience: float = 0.0  # seconds
    began: float | None = None
    latest: float = 0.0
    has_lasted: bool = False

    def note(self, now: float, *, is_failing: bool) -> float:
        """Returns when to look again, even if no call comes."""
        if is_failing:
            self.began, self.latest = now if self.began is None else self.began, now
            self.has_lasted = now >= self.began + self.patience
            return self.began + self.patience
        if now >= self.latest + self.patience:
            self.began = None
        return math.inf if self.began is None else self.latest + self.patience


def is_still_failing(context: CheckContext) -> bool:
    _, failures, shared = context.evidence.requests.latest(LATEST_CALLS)
    return failures - shared >= STILL_FAILING


class FailingCalls(NamedTuple):
    calls: int  # the latest
    failed: int
    rescued: int

    def __str__(self) -> str:
        rescued = f", and the previous version answered {self.rescued} of them" if self.rescued else ""
        return f"{self.failed} of its last {self.calls} calls failed{rescued}"


def failing_since_promotion(context: CheckContext, chance: float) -> FailingCalls | None:
    """Whether the latest calls fail more often than they would on the previous version, by over the ceiling.

    Both rates come from the same calls, so an outage of both counts neither while it lasts nor afterwards.
    """
    window, ceiling = context.evidence.requests, context.policy.checks.errors.ceiling
    results, units = window.results[window.candidate][::-1].copy(), window.units[window.candidate][::-1]
    if np.count_nonzero(results) < SPANS[0] / 2:
        return None
    if context.excuses_unrescued:
        results[results == UNEXPLAINED] = ANSWERED
    # One caller can repeat a request that would fail anywhere.
    doubtful = np.flatnonzero((results == UNEXPLAINED) & (units != 0))
    results[np.delete(doubtful, np.unique(units[doubtful], return_index=True)[1])] = ANSWERED
    calls = np.minimum(SPANS, len(results))
    own, shared, unexplained = ((results == kind).cumsum()[calls - 1] for kind in (OWN, SHARED, UNEXPLAINED))

    usual = context.usual_errors
    outage = np.maximum(shared - usual * calls, 0)
    previous = (outage + 2 * np.sqrt(outage)) / np.maximum(own + outage, 1)  # the most that it may be failing
    allowed = np.minimum(np.maximum(usual - shared / calls, 0), MOST_OWN + unexplained / calls)
    rate, level = (own + outage + unexplained) / calls, ceiling + allowed + previous
    evidence = calls * divergence(rate, level) * (rate > level)
    best = int(evidence.argmax())
    if evidence[best] <= needed_evidence(chance, context.outcomes.stats.seen):
        return None
    return FailingCalls(int(calls[best]), int(np.count_nonzero(results[: calls[best]])), int(own[best]))
