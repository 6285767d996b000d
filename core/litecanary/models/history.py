"""What has happened to an alias."""

from enum import StrEnum

from msgspec import field

from litecanary.common.serialization import Stored
from litecanary.common.wording import counted
from litecanary.models.phase import Phase
from litecanary.models.rollout import Rollout
from litecanary.models.version import ResolvedVersion


class Event(StrEnum):
    STARTED = "started"
    ADVANCED = "advanced"
    STEPPED_BACK = "stepped_back"
    AWAITING_APPROVAL = "awaiting_approval"
    APPROVED = "approved"
    ACCEPTED = "accepted"
    PAUSED = "paused"
    RESUMED = "resumed"
    HELD = "held"
    CAPPED = "capped"
    PROMOTED = "promoted"
    ROLLED_BACK = "rolled_back"
    PINNED = "pinned"
    CONFIGURED = "configured"
    INCLUDED = "included"
    RELEASING = "releasing"
    RELEASED = "released"
    RECOVERED = "recovered"
    BASELINE_MISSING = "baseline_missing"
    BASELINE_RESTORED = "baseline_restored"
    BASELINE_DOWN = "baseline_down"
    BASELINE_RECOVERED = "baseline_recovered"
    HEALTH_CHANGED = "health_changed"
    HEALTH_RESTORED = "health_restored"
    MODEL_CHANGED = "model_changed"
    ROLLBACK_BLOCKED = "rollback_blocked"
    FINALIZED = "finalized"

    @classmethod
    def entering(cls, phase: Phase) -> "Event":
        return cls.RESUMED if phase is Phase.RUNNING else cls(phase)


# These concern no one rollout.
ALIAS_EVENTS = (
    Event.CONFIGURED,
    Event.INCLUDED,
    Event.RELEASING,
    Event.RELEASED,
    Event.RECOVERED,
    Event.BASELINE_MISSING,
    Event.BASELINE_RESTORED,
)
# These name a rollout only while it is live.
HEALTH_EVENTS = (
    Event.BASELINE_DOWN,
    Event.BASELINE_RECOVERED,
    Event.HEALTH_CHANGED,
    Event.HEALTH_RESTORED,
    Event.MODEL_CHANGED,
)

_NOT_NAMES = {
    "controller": "the controller",
    "default": "the Redis user 'default'",
    "unknown": "someone who gave no name",
}


def who(by: str) -> str:
    """An entry's `by`, to follow the word "by" in a sentence."""
    return _NOT_NAMES.get(by, by)


class Transition(Stored, kw_only=True):
    """An entry of an alias's history."""

    alias: str
    at: float
    event: str  # an Event; stored as text, so that one from a later release can be read
    by: str
    reason: str
    baseline: ResolvedVersion  # what the alias serves afterwards
    rollout: Rollout | None = None
    hashes: dict[str, str] = field(default_factory=dict)  # by version
    verified: bool | None = None  # whether a login proved `by`; None for an automatic step, or one of 0.1.0

    def headline(self) -> str:
        rollout = None if self.event in HEALTH_EVENTS else self.rollout
        subject = f" {rollout.candidate.name}" if rollout else ""
        where = f" at {rollout.weight * 100:g}%" if rollout and rollout.phase.live else ""
        if rollout and self.event in (Event.ROLLED_BACK, Event.PROMOTED):
            # With no controller running nothing is counted, so a count of none could be false.
            count = rollout.exposure["candidate"]
            where = f" after it served {counted(count, 'request')}" if count else ""
        return f"{self.alias}: {self.event.replace('_', ' ')}{subject}{where}"
