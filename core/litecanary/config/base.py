"""The base class of users' settings: strict and immutable, with errors that name the key."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from litecanary.common.durations import parse_duration
from litecanary.common.limits import check_document
from litecanary.errors import InputError


def _not_boolean(value: object) -> object:
    # YAML reads `off` and `no` as false, which would otherwise pass for the number 0.
    if isinstance(value, bool):
        raise InputError("should be a number, not on or off")
    return value


def _seconds(value: object) -> object:
    return parse_duration(value) if isinstance(value, str) else value


Number = Annotated[float, BeforeValidator(_not_boolean)]
Count = Annotated[int, BeforeValidator(_not_boolean), Field(ge=0, le=10**12)]
Duration = Annotated[Number, BeforeValidator(_seconds), Field(ge=0, le=10**9)]
Fraction = Annotated[Number, Field(ge=1e-6, lt=1)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def parse(cls, content: object, source: str = "policy") -> Self:
        """Like `model_validate`, with every fault on one line."""
        try:
            check_document(content)
            return cls.model_validate(content)
        except InputError as error:
            raise InputError(f"{source}: {error}") from None
        except ValidationError as error:
            faults = "; ".join(_describe(fault) for fault in error.errors()[:5])
            raise InputError(f"{source}: {faults}") from None


def overlay(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`changes` merged into `base`, key by key at every depth."""
    merged = dict(base)
    for key, value in changes.items():
        both_nested = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = overlay(merged[key], value) if both_nested else value
    return merged


def _describe(fault: Mapping[str, Any]) -> str:
    plain = {"extra_forbidden": "unknown key", "model_type": "should be a mapping of keys to values"}
    message = plain.get(fault["type"]) or fault["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if fault["type"] == "float_parsing" and str(fault["input"]).endswith("%"):
        message = "should have no % sign: a margin or limit of 2% is 0.02, and a stage of 5% is 5"
    place = ".".join(str(part) for part in fault["loc"])
    return f"{place}: {message}" if place else message
