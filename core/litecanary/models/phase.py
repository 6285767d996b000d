"""The phases of a rollout."""

from enum import StrEnum


class Phase(StrEnum):
    RUNNING = "running"
    PAUSED = "paused"
    HELD = "held"
    PROMOTED = "promoted"
    ROLLED_BACK = "rolled_back"

    @property
    def live(self) -> bool:
        return self not in (Phase.PROMOTED, Phase.ROLLED_BACK)
