"""The kinds of stage that a rollout goes through."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

SHADOW_INDEX = -1  # every other stage has an index into the policy's stages


class Stage(NamedTuple):
    """The candidate answers only copies in shadow, some requests in a split, and all of them at full."""

    kind: Literal["shadow", "split", "full"]
    weight: float

    @classmethod
    def of(cls, weight: float) -> "Stage":
        """What a live rollout does at this weight. A held one splits traffic, whichever stage it reached."""
        return cls("shadow" if weight == 0 else "full" if weight == 1 else "split", weight)

    @classmethod
    def at(cls, index: int, percents: Sequence[float]) -> "Stage":
        return cls.of(0.0 if index == SHADOW_INDEX else percents[index] / 100)
