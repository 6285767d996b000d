"""How long a rollout has left, or why that cannot be said."""

import math
from typing import NamedTuple

from litecanary.common.durations import format_duration, format_time
from litecanary.models.check_result import Verdict
from litecanary.models.phase import Phase
from litecanary.models.rollout import OUTAGE, OVER_CEILING, RECENT_SECONDS, Rollout
from litecanary.models.stage import SHADOW_INDEX

SHORTEST_SILENCE = 15.0  # seconds
SILENT_GAPS = 10  # usual gaps between requests, after which traffic has stopped
FEW_REQUESTS = 50


class Forecast(NamedTuple):
    seconds: float | None  # to promotion, only if that can come true with nobody's help
    words: str
    deadline: str

    def __str__(self) -> str:
        return "; ".join(filter(None, (self.words, self.deadline)))


def forecast(rollout: Rollout, now: float, *, controlled: bool = True) -> Forecast:
    """For a live rollout."""
    if rollout.phase is not Phase.RUNNING:
        return Forecast(None, f"no estimate while it is {rollout.phase}", "")
    until = None if rollout.deadline is None else max(rollout.deadline - now, 0.0)
    deadline = (
        ""
        if until is None
        else f"deadline in {format_duration(until)}, at {format_time(rollout.deadline or now)}"
    )
    if cause := _why_none(rollout, now) if controlled else "no controller is running":
        return Forecast(None, f"no estimate: {cause}", deadline)
    seconds = max(rollout.time_left or 0.0, 1.0)
    about = f"about {format_duration(seconds)}"
    if until is not None and seconds > until:
        return Forecast(None, f"needs {about} more, so it will be held at the deadline first", deadline)
    if rollout.approvals_ahead:
        stages = " and ".join(f"{stage:g}%" for stage in rollout.approvals_ahead)
        return Forecast(None, f"needs {about} more, and a person's approval before {stages}", deadline)
    return Forecast(seconds, f"{about} left", deadline)


def _why_none(rollout: Rollout, now: float) -> str | None:
    if rollout.awaits_approval:
        return "it waits for a person's approval"
    if rollout.is_stopped_by_cap:
        return "the cap on the judge and shadow is reached"
    if rollout.obstacle:
        causes = {OUTAGE: "both versions are failing", OVER_CEILING: "its errors are over the ceiling"}
        return causes.get(rollout.obstacle, rollout.obstacle)
    if drop := _traffic_drop(rollout, now):
        return drop
    if rollout.stage == SHADOW_INDEX:
        return "it is still in shadow"
    if rollout.first_stage is not None:
        return "only the first audience takes part so far"
    for check in rollout.checks:
        if check.enforced and check.verdict is not Verdict.PASS and check.looks_worse:
            return f"the check on {check.title} is beyond its limit so far"
    if rollout.time_left is not None:
        return None
    if rollout.weight == 1:
        return "it waits for more requests at 100%"
    if rollout.requests["candidate"] < FEW_REQUESTS:
        return "the candidate has had too few requests so far"
    return "the evidence so far does not lead to a promotion"


def _traffic_drop(rollout: Rollout, now: float) -> str | None:
    """The estimate assumes the rollout's average traffic."""
    if not (requests := sum(rollout.exposure.values())):
        return "no request has come yet"
    if (latest := rollout.last_request_at) is None:
        return None
    if now - latest > max(SHORTEST_SILENCE, SILENT_GAPS * (latest - rollout.started_at) / requests):
        return f"no request for {format_duration(now - latest)}"
    spans = max(now - rollout.started_at, 1.0) / RECENT_SECONDS
    expected, recent = requests * -math.expm1(-spans) / spans, rollout.recent_requests_at(now)
    if expected >= 2 * SILENT_GAPS and recent < expected / 4:
        return "traffic has fallen to under a quarter of its average"
    return None
