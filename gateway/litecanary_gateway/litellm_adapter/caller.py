"""Who is calling, by the key's own record and by the request."""

from typing import Any

from litecanary.models.audience import Caller, Callers, user_name
from litecanary_gateway.litellm_adapter import internals
from litecanary_gateway.protocols.request import Request, mappings


def caller_of(request: Request, key: Any) -> Caller:
    records = mappings([key.metadata, key.team_metadata, getattr(key, "project_metadata", None)])
    recorded = Callers(
        teams=_names(key.team_id, key.team_alias),
        keys=_names(key.key_alias, key.token, key.api_key),  # the last two are its SHA-256
        users=_users(key.user_id, key.user_email),
        tags=_names(*(record.get("tags") for record in records)),
    )
    data = request.data
    notes = mappings([data, data.get("metadata"), data.get("litellm_metadata")])
    claimed = Callers(
        users=_users(key.end_user_id, data.get("user"), *(one.get("user_id") for one in notes[1:])),
        tags=_names(*(one.get("tags") for one in notes)),
    )
    if internals.is_admin(key):  # it can ask for any version by name, so it has nothing to forge
        users, tags = recorded.users | claimed.users, recorded.tags | claimed.tags
        recorded = Callers(recorded.teams, recorded.keys, users, tags)
    return Caller(recorded, claimed)


def _users(*values: object) -> frozenset[str]:
    return frozenset(map(user_name, _names(*values)))


def _names(*values: object) -> frozenset[str]:
    listed = (one for value in values for one in (value if isinstance(value, list | tuple) else [value]))
    return frozenset(str(one) for one in listed if isinstance(one, str | int) and one != "")
