"""The `audience` of a policy."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from litecanary.config.base import Number, Settings
from litecanary.errors import InputError
from litecanary.models.audience import KINDS, Callers, Rule, refuse_secret_keys, user_name
from litecanary.models.command import check_name

MAX_NAMES = 1000

Name = Annotated[str, AfterValidator(lambda name: check_name("a name", name))]


class CallersConfig(Settings):
    teams: list[Name] = Field(default=[], max_length=MAX_NAMES)
    keys: list[Name] = Field(default=[], max_length=MAX_NAMES)
    users: list[Annotated[Name, AfterValidator(user_name)]] = Field(default=[], max_length=MAX_NAMES)
    tags: list[Name] = Field(default=[], max_length=MAX_NAMES)

    @field_validator("keys")
    @classmethod
    def _not_secret(cls, keys: list[str]) -> list[str]:
        refuse_secret_keys(keys)
        return keys

    @property
    def callers(self) -> Callers:
        return Callers(**{kind: frozenset(getattr(self, kind)) for kind in KINDS})


class FirstConfig(CallersConfig):
    stages: list[Annotated[Number, Field(ge=0.1, lt=100)]] = Field(default=[50], min_length=1, max_length=20)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not self.callers:
            raise InputError(f"names nobody: give it some {', '.join(KINDS)}")
        if any(low >= high for low, high in pairwise(self.stages)):
            raise InputError("stages should be rising percentages")
        return self


class AudienceConfig(Settings):
    only: CallersConfig | None = None
    exclude: CallersConfig | None = None
    first: FirstConfig | None = None

    @field_validator("only")
    @classmethod
    def _names_somebody(cls, only: CallersConfig | None) -> CallersConfig | None:
        # An empty list, as a template may leave it, must not come to mean everyone.
        if only and only.model_fields_set and not only.callers:
            raise InputError("names nobody: to take in every caller, leave it out")
        return only if only and only.callers else None


def rules_of(policy: Mapping[str, Any]) -> list[Rule]:
    """The exclusions that a policy states. It may be only a part of one."""
    stated = {**(policy.get("audience") or {}), "first": None}
    audience = AudienceConfig.parse(stated, "policy.audience")
    given = ((audience.exclude, False), (audience.only, True))
    return [Rule(one.callers, only) for one, only in given if one and one.callers]
