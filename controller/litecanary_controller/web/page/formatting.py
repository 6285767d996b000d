"""An alias's state in the page's terms."""

from typing import NamedTuple

from litecanary.models.alias import AliasState
from litecanary.models.check_result import CheckResult
from litecanary.models.phase import Phase
from litecanary.models.rollout import Rollout

_MOST_URGENT_FIRST = [
    "held",
    "awaiting approval",
    "paused",
    "running",
    "rolled back",
    "pinned",
    "promoted",
    "idle",
    "released",
]


class Stage(NamedTuple):
    name: str
    progress: str  # passed, current, stopped or ahead
    needs_approval: bool


def condition(state: AliasState) -> str:
    rollout = state.rollout
    if state.ownership == "released":
        return "released"
    if rollout is None:
        return "idle"
    if rollout.phase is Phase.RUNNING and rollout.awaits_approval:
        return "awaiting approval"
    if rollout.phase is Phase.PROMOTED and rollout.pinned:
        return "pinned"
    return rollout.phase.replace("_", " ")


def urgency(state: AliasState) -> int:
    return _MOST_URGENT_FIRST.index(condition(state))


def stages(rollout: Rollout) -> list[Stage]:
    shadow = [Stage("shadow", _progress(rollout, -1), False)] if rollout.policy["shadow"] else []
    return shadow + [
        Stage(f"{percent:g}%", _progress(rollout, index), percent in rollout.policy["approval_before"])
        for index, percent in enumerate(rollout.policy["stages"])
    ]


def limit(check: CheckResult) -> str:
    """The split's line is the set share: a target, with no bad side."""
    return f"set to {share(check.limit or 0)}" if check.name == "split" else check.limit_text()


def share(weight: float) -> str:
    return f"{weight * 100:.3g}%"


def _progress(rollout: Rollout, index: int) -> str:
    if index != rollout.stage:
        return "passed" if index < rollout.stage else "ahead"
    return {Phase.PROMOTED: "passed", Phase.ROLLED_BACK: "stopped"}.get(rollout.phase, "current")
