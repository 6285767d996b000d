"""The file of versions and per-alias policies that a team keeps in git."""

from typing import Annotated, Any, Literal, Self

import msgspec
from pydantic import Field, JsonValue, field_validator, model_validator

from litecanary.config.base import Count, Duration, Settings
from litecanary.config.parameters import check_judge_parameters, check_parameters
from litecanary.config.policy import Policy, Rate
from litecanary.errors import InputError
from litecanary.models.capture import Capture
from litecanary.models.command import check_name
from litecanary.models.version import Prompt, Version

_NUMERIC = ("temperature", "top_p", "top_k", "seed", "_tokens", "_penalty")


class PromptSpec(Settings):
    mode: Literal["prepend", "append", "replace", "edit"]
    text: str
    find: str = ""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if bool(self.find) != (self.mode == "edit"):
            raise InputError("`find` goes with mode edit, which needs it")
        if not self.text and self.mode != "edit":
            raise InputError("text is empty")
        return self


class VersionSpec(Settings):
    model: str = Field(min_length=1)
    prompt: PromptSpec | None = None
    params: dict[str, JsonValue] = {}

    @field_validator("prompt", mode="before")
    @classmethod
    def _has_mode(cls, prompt: object) -> object:
        if isinstance(prompt, str):
            raise InputError("write {mode: ..., text: ...}, with mode prepend, append, replace or edit")
        return prompt

    @field_validator("params", mode="before")
    @classmethod
    def _keys_as_text(cls, params: object) -> object:
        return msgspec.to_builtins(params, str_keys=True)  # YAML reads logit_bias's token ids as numbers

    @field_validator("params")
    @classmethod
    def _shape_the_answer(cls, params: dict[str, JsonValue]) -> dict[str, JsonValue]:
        for name, value in params.items():
            if name.endswith(_NUMERIC) and isinstance(value, str | bool):
                raise InputError(f"{name} should be a number, with no quotes and a decimal point")
        check_parameters(params)
        return params


class CaptureSpec(Settings):
    sample_rate: Rate = Capture().sample_rate
    max_requests: Annotated[Count, Field(ge=1, le=20_000)] = Capture().max_requests
    keep: Annotated[Duration, Field(ge=1, le=30 * 86_400)] = Capture().keep


class AliasSpec(Settings):
    policy: dict[str, Any] = {}
    require_gate: bool = False
    approvers: list[str] = []
    capture: CaptureSpec | None = None

    @model_validator(mode="before")
    @classmethod
    def _bare_name(cls, value: object) -> object:
        return {} if value is None else value

    @field_validator("capture", mode="before")
    @classmethod
    def _on_or_off(cls, value: object) -> object:
        return {} if value is True or value == "on" else None if value is False or value == "off" else value

    @field_validator("policy")
    @classmethod
    def _is_a_policy(cls, policy: dict[str, Any]) -> dict[str, Any]:
        check_judge_parameters(policy)
        parsed = Policy.model_validate(policy)
        parsed.checks.refusals.check_linear()
        # Stored in its plain form, so that a command's policy can be merged into any part of it.
        return parsed.model_dump(mode="json", exclude_unset=True)


class Manifest(Settings):
    versions: dict[str, VersionSpec] = {}
    aliases: dict[str, AliasSpec] = {}

    @model_validator(mode="after")
    def _named_well(self) -> Self:
        if not self.versions and not self.aliases:
            raise InputError("it has neither `versions` nor `aliases`")
        for kind, names in (("version", self.versions), ("alias", self.aliases)):
            for name in names:
                check_name(kind, name)
        if shared := self.versions.keys() & self.aliases.keys():
            raise InputError(f"{min(shared)} names both a version and an alias")
        return self

    def all_versions(self) -> list[Version]:
        return [
            Version(
                name=name,
                model=spec.model,
                prompt=Prompt(**spec.prompt.model_dump()) if spec.prompt else None,
                params=spec.params,
            )
            for name, spec in self.versions.items()
        ]

    def alias_settings(self) -> dict[str, dict[str, Any]]:
        """Only what the file states, so that leaving out `require_gate` never switches the gate off."""
        return {alias: spec.model_dump(exclude_unset=True) for alias, spec in self.aliases.items()}
