"""The condition of an alias, and its rollout's progress through the stages."""

from enum import StrEnum
from typing import Literal, NamedTuple

from litecanary.lifecycle.health import outage_warning
from litecanary.models.alias import AliasState
from litecanary.models.phase import Phase
from litecanary.models.rollout import Rollout
from litecanary.models.stage import SHADOW_INDEX
from litecanary.reporting.health import health_warnings

Progress = Literal["passed", "current", "stopped", "cut short", "skipped", "ahead"]


class Condition(StrEnum):
    """The most urgent comes first. All before RUNNING need a person."""

    BASELINE_DOWN = "baseline down"
    BASELINE_MISSING = "baseline missing"
    ROLLBACK_BLOCKED = "rollback blocked"
    FAILING = "failing"
    UNHEALTHY = "health changed"
    UNREADABLE = "unreadable"
    HELD = "held"
    CAPPED = "capped"
    AWAITING_APPROVAL = "awaiting approval"
    PAUSED = "paused"
    AWAITING_APPLY = "awaiting apply"
    RUNNING = "running"
    ROLLED_BACK = "rolled back"
    PINNED = "pinned"
    PROMOTED = "promoted"
    IDLE = "idle"
    RELEASED = "released"

    @property
    def rank(self) -> int:
        return _RANKS[self]

    @property
    def needs_person(self) -> bool:
        return self.rank < Condition.RUNNING.rank


_RANKS = {one: rank for rank, one in enumerate(Condition)}


class TrackStep(NamedTuple):
    name: str
    progress: Progress
    is_latest: bool  # the rollout is at this stage, or ended there
    needs_approval: bool


def rollout_condition(rollout: Rollout) -> Condition:
    if rollout.phase is Phase.RUNNING and rollout.awaits_approval:
        return Condition.AWAITING_APPROVAL
    if rollout.phase is Phase.RUNNING and rollout.obstacle:
        return Condition.FAILING
    if rollout.phase is Phase.RUNNING and rollout.is_stopped_by_cap:
        return Condition.CAPPED
    if rollout.phase is Phase.PROMOTED and rollout.pinned:
        return Condition.PINNED
    return Condition[rollout.phase.name]


def condition(state: AliasState) -> Condition:
    """The most urgent of those that apply."""
    if state.ownership == "released":
        return Condition.RELEASED
    troubles = {
        Condition.BASELINE_DOWN: outage_warning(state),
        Condition.BASELINE_MISSING: state.missing_baseline,
        Condition.ROLLBACK_BLOCKED: state.window and state.window.obstacle,
        Condition.UNHEALTHY: health_warnings(state),
        Condition.UNREADABLE: not state.revision,  # it stands in for a stored state
        Condition.AWAITING_APPLY: state.awaits_apply,
    }
    own = rollout_condition(state.rollout) if state.rollout else Condition.IDLE
    return min([own, *(one for one, applies in troubles.items() if applies)], key=_RANKS.__getitem__)


def urgency(state: AliasState) -> int:
    return condition(state).rank


def percent(share: float) -> str:
    return f"{share * 100:.3g}%"


def stage_track(rollout: Rollout) -> list[TrackStep]:
    """Empty for a pin, which has no stages."""
    policy = rollout.policy
    stages = [("shadow", False)] if policy.shadow else []
    first = policy.first.stages if policy.first else ()
    stages += [(f"{stage:g}% of the first audience", False) for stage in first]
    stages += [(f"{stage:g}%", stage in policy.approval_before) for stage in policy.stages]
    if rollout.has_stepped_back:
        stages[-1] = (f"100%, stepped back to {percent(rollout.weight)}", stages[-1][1])
    reached = rollout.stage + (len(first) if rollout.first_stage is None else rollout.first_stage)
    return [
        TrackStep(name, _progress(rollout, index, reached), index == reached, needs_approval)
        for index, (name, needs_approval) in enumerate(stages, SHADOW_INDEX if policy.shadow else 0)
    ]


def _progress(rollout: Rollout, index: int, reached: int) -> Progress:
    if rollout.is_forced and index >= reached:
        return "skipped" if index > reached else "cut short"
    if index != reached:
        return "passed" if index < reached else "ahead"
    if rollout.phase.live:
        return "current"
    return "passed" if rollout.phase is Phase.PROMOTED else "stopped"
