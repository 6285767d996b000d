"""A release manager's command, and its reply."""

import math
from collections.abc import Mapping
from enum import StrEnum
from typing import Any

import msgspec

from litecanary.errors import ERRORS, InputError, kind_of
from litecanary.models.answers import Aspect, read_aspects

MAX_WAIT_SECONDS = 600
MAX_NAME = 200
MAX_REASON = 2_000
MAX_POLICY = 100_000


class Action(StrEnum):
    START = "start"
    PAUSE = "pause"
    RESUME = "resume"
    ADVANCE = "advance"
    ACCEPT = "accept"
    PROMOTE = "promote"
    ROLLBACK = "rollback"
    PIN = "pin"
    RELEASE = "release"
    INCLUDE = "include"


class Access(StrEnum):
    """The settings of a LiteLLM entry in which a version may differ only if a person accepts it."""

    ACCESS_GROUPS = "access_groups"
    REGION = "region"
    TAGS = "tags"
    TEAM = "team"


PROTECTIVE = (Action.ROLLBACK, Action.PAUSE)  # never refused for their age or an unknown field
OVERRIDES = (*PROTECTIVE, Action.PIN)  # work with no controller

# Beside action, alias, by and reason.
_OWN_FIELDS = {
    Action.START: ("candidate", "policy", "emergency", "expect", "accept_access", "migration", "dry_run"),
    Action.PIN: ("version", "candidate", "accept_access"),
}
_SWITCHES = {"yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}


class Command(msgspec.Struct, frozen=True, kw_only=True):
    action: Action
    alias: str
    at: float
    place: tuple[float, int] = (math.inf, 0)  # its id in the stream, which orders commands with no clock
    version: str = ""  # the candidate to start, or the version to pin
    policy: dict[str, Any] = msgspec.field(default_factory=dict)
    emergency: bool = False
    expect: list[Aspect] = msgspec.field(default_factory=list)  # intended changes of the answers
    accept_access: list[Access] = msgspec.field(default_factory=list)
    migration: str = ""  # the old model, if the rollout is part of a migration
    dry_run: bool = False
    by: str = "unknown"
    reason: str = ""

    @classmethod
    def parse(cls, fields: Mapping[str, str], at: float) -> "Command":
        name = fields.get("action", "")
        if name not in list(Action):
            raise InputError(f"unknown action {name[:40]!r}: use {', '.join(Action)}")
        action = Action(name)
        extra = _OWN_FIELDS.get(action, ())
        known = ("action", "alias", "by", "reason", *extra)
        if action not in PROTECTIVE and (unknown := fields.keys() - known):
            raise InputError(f"{action} has no field {min(unknown)[:40]!r}: it takes {', '.join(known[1:])}")
        own = {name: value for name, value in fields.items() if name in known}
        version = own.get("version") or own.get("candidate", "")
        command = cls(
            action=action,
            alias=check_name("alias", own.get("alias", "")),
            at=at,
            version=check_name(extra[0], version) if extra else "",
            policy=parse_policy(own.get("policy", "{}")),
            emergency=_switch(own, "emergency"),
            migration=own.get("migration", "")[:MAX_NAME],
            dry_run=_switch(own, "dry_run"),
            expect=read_aspects(own.get("expect", "").replace(",", " ").split()),
            accept_access=_accesses(own.get("accept_access", "")),
            by=own.get("by", "")[:MAX_NAME] or "unknown",
            reason=own.get("reason", "").strip()[:MAX_REASON],
        )
        if not command.reason and (command.emergency or action in (Action.PROMOTE, Action.PIN)):
            what = "an emergency start" if command.emergency else action
            raise InputError(f"{what} needs a reason: give --reason, or the field `reason`")
        return command


class Reply(msgspec.Struct, frozen=True):
    ok: bool
    message: str
    revision: int = 0  # the route that the workers should now come to serve
    rollout: str = ""
    error: str = ""  # the kind of a refusal

    @classmethod
    def refusal(cls, error: InputError) -> "Reply":
        return cls(False, str(error), error=kind_of(error))

    def raise_if_refused(self) -> None:
        if not self.ok:
            raise ERRORS.get(self.error, InputError)(self.message)


def check_name(kind: str, name: str) -> str:
    if not name:
        raise InputError(f"{kind} is missing")
    if len(name) > MAX_NAME or not name.isprintable() or name != name.strip():
        raise InputError(
            f"{kind} {name[:40]!r} is not a name: use up to {MAX_NAME} printable characters, "
            "with no space at either end"
        )
    return name


def parse_policy(text: str) -> dict[str, Any]:
    if len(text) > MAX_POLICY:
        raise InputError(f"policy is longer than the limit of {MAX_POLICY:,} characters")
    try:
        return msgspec.json.decode(text, type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"policy is not a JSON object: {error}") from None


def _accesses(text: str) -> list[Access]:
    names = text.replace(",", " ").split()
    if unknown := set(names) - set(Access):
        raise InputError(f"accept_access has no value {min(unknown)[:40]!r}: it takes {', '.join(Access)}")
    return [Access(name) for name in names]


def _switch(fields: Mapping[str, str], name: str) -> bool:
    text = fields.get(name, "no")
    if text.lower() not in _SWITCHES:
        raise InputError(f"{name} should be yes or no, not {text[:40]!r}")
    return _SWITCHES[text.lower()]
