"""The gate's policy, with its defaults."""

from typing import Annotated

from pydantic import Field, field_validator

from litecanary.config.base import Count, Fraction, Number, Settings
from litecanary.config.policy import CostConfig, LatencyConfig
from litecanary.errors import InputError


class GatePolicy(Settings):
    """What a candidate may lose at the offline gate, as in `GatePolicy(margin=0.02, floor=0.75)`.

    `scale` and `pass_mark` are in the files' own units; every other score is a share of the scale.
    """

    margin: Fraction = 0.03
    slice_margin: Fraction = 0.08
    min_slice_size: Count = 30
    floor: Fraction | None = None
    must_pass_score: Annotated[Number, Field(gt=0, le=1)] = 1.0
    scale: tuple[Number, Number] = (0.0, 1.0)
    pass_mark: Number | None = None
    cost: CostConfig = CostConfig()
    latency: LatencyConfig = LatencyConfig()

    @field_validator("cost", "latency", mode="before")
    @classmethod
    def _bare_limit(cls, value: object) -> object:
        return {"max_increase": value} if type(value) in (int, float) else value

    @field_validator("scale")
    @classmethod
    def _rising(cls, scale: tuple[float, float]) -> tuple[float, float]:
        if scale[0] >= scale[1]:
            raise InputError("should be the worst score, then a higher best score, such as [1, 5]")
        return scale
