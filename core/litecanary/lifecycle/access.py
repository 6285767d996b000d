"""Who may use an entry, and where it runs. LiteLLM checks a key against the alias, whatever serves it."""

import msgspec

from litecanary.errors import Conflict
from litecanary.lifecycle.differences import UNSET
from litecanary.models.command import Access, Command
from litecanary.models.version import ModelEntry

_SETTINGS = {
    Access.ACCESS_GROUPS: ("access_groups",),
    Access.REGION: ("region_name", "aws_region_name", "vertex_location", "watsonx_region_name"),
    Access.TAGS: ("tags", "tag_regex"),
    Access.TEAM: ("team_id",),
}


def access_changes(old: ModelEntry | None, new: ModelEntry) -> dict[Access, str]:
    """Each difference, in words. A worker of release 0.1.0 does not report these settings."""
    if not (old and old.config and new.config):
        return {}
    values = {kind: (_values(old, kind), _values(new, kind)) for kind in Access}
    return {
        kind: f"{kind}: {before} -> {after}" for kind, (before, after) in values.items() if before != after
    }


def require_acceptance(command: Command, changes: dict[Access, str], serving: str) -> None:
    if changes.keys() - set(command.accept_access):
        names = ",".join(changes)
        raise Conflict(
            f"{command.version} differs from {serving} in who may use it or where it runs "
            f"({'; '.join(changes.values())}), and keys that may call {command.alias} would reach it. "
            f"Nothing changed: {command.alias} still serves {serving}. If that is meant, repeat the "
            f"{command.action} with `--accept-access {names}` (in a Redis command: `accept_access {names}`)"
        )


def access_notes(changes: dict[Access, str]) -> list[str]:
    return [f"access changes: {'; '.join(changes.values())}"] if changes else []


def with_access_notes(command: Command, changes: dict[Access, str]) -> Command:
    """So that the history keeps what was accepted."""
    notes = [f"({note})" for note in access_notes(changes)]
    return msgspec.structs.replace(command, reason=" ".join([command.reason, *notes]).strip())


def _values(entry: ModelEntry, kind: Access) -> str:
    """Any deployment may answer, so one that lacks the setting counts too."""
    found: set[str] = set()
    for deployment in entry.config:
        given = (
            part.get(name) or [] for part in (deployment.params, deployment.info) for name in _SETTINGS[kind]
        )
        own = [one for value in given for one in (value if isinstance(value, list) else [value])]
        found.update([msgspec.json.encode(one).decode() for one in own] or [UNSET])
    return ", ".join(sorted(found))
