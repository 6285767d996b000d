"""Every Redis key. One hash tag keeps them all in one Cluster slot."""

from collections.abc import Iterable

PREFIX = "{litecanary}:"

# Written by release managers.
COMMANDS = PREFIX + "commands"
RECORDS = PREFIX + "records"

# Written by gateways.
OUTCOMES = PREFIX + "outcomes"
WORKERS = PREFIX + "workers"
CATALOGS = PREFIX + "catalogs"
SESSIONS = PREFIX + "sessions"  # which version answered each open conversation
SERVED = PREFIX + "served"  # request ids, by a hash of each id that applications have for an answer

# Written by `apply` and by approvers; an ACL can reserve them.
VERSIONS = PREFIX + "versions"
SETTINGS = PREFIX + "policies"
APPROVALS = PREFIX + "approvals"  # the aliases that have waivers
TOKENS = PREFIX + "tokens"
OWNERS = PREFIX + "owners"  # the aliases that each version was applied with

# Written by the commit script.
REVISIONS = PREFIX + "revisions"
STATES = PREFIX + "states"
EVIDENCE = PREFIX + "evidence"
TIMELINES = PREFIX + "timelines"
ROUTES = PREFIX + "routes"
CHANGES = PREFIX + "changes"
REPLIES = PREFIX + "replies"
NOTICES = PREFIX + "notices"
CURSOR = PREFIX + "cursor"
HEARTBEAT = PREFIX + "heartbeat"

# Written by controllers.
LEADER = PREFIX + "leader"
SECRET = PREFIX + "secret"
DELIVERED = PREFIX + "delivered"
VERIFIED = PREFIX + "verified"  # the ids of the commands whose `by` a token has proved
_LABELS = PREFIX + "labels:"

# Users' text, written by gateways. It is outside PREFIX, so that a role which reads all else cannot read it.
_CAPTURE = "{litecanary}-capture:"


def records(alias: str) -> str:
    return f"{RECORDS}:{alias}"


def approvals(alias: str) -> str:
    return f"{APPROVALS}:{alias}"


def history(alias: str) -> str:
    return f"{PREFIX}history:{alias}"


def rollouts(alias: str) -> str:
    return f"{PREFIX}rollouts:{alias}"


def timeline_field(rollout_id: str) -> str:
    """In the hash of an alias's rollouts, where the id alone is the rollout's own field."""
    return f"{rollout_id}:timeline"


def failures(alias: str) -> str:
    return f"{PREFIX}failures:{alias}"


def capture(alias: str) -> str:
    return _CAPTURE + alias


def moved(key: str) -> str:
    """Where a value of the wrong type that was found in `key` is kept."""
    return f"{PREFIX}moved:{key.removeprefix(PREFIX)}"


def served_order(in_rollout: bool) -> str:
    return f"{SERVED}:{'rollouts' if in_rollout else 'others'}"


def labels(hour: int) -> str:
    return f"{_LABELS}{hour}"


_TYPES = {
    **dict.fromkeys((COMMANDS, OUTCOMES, CHANGES, REPLIES, NOTICES, SESSIONS, history("")), "stream"),
    **dict.fromkeys((WORKERS, CATALOGS, VERSIONS, SETTINGS, APPROVALS, REVISIONS, STATES), "hash"),
    **dict.fromkeys((EVIDENCE, TIMELINES, ROUTES, CURSOR, DELIVERED, TOKENS), "hash"),
    **dict.fromkeys((records(""), approvals(""), rollouts(""), _LABELS), "hash"),
    **dict.fromkeys((HEARTBEAT, LEADER, SECRET), "string"),
    failures(""): "list",
    SERVED: "hash",
    f"{SERVED}:": "list",
    OWNERS: "hash",
    VERIFIED: "stream",
}

# Counts, routes and stream positions are correct without these, so a fault in one stops no rollback.
_AUXILIARY = (
    COMMANDS,
    OUTCOMES,
    SESSIONS,
    SERVED,
    f"{SERVED}:",
    REPLIES,
    VERIFIED,
    NOTICES,
    TIMELINES,
    history(""),
    failures(""),
    rollouts(""),
    _LABELS,
)


def type_of(key: str) -> str:
    return "stream" if key.startswith(_CAPTURE) else _TYPES.get(_family(key), "hash")


def is_auxiliary(key: str) -> bool:
    return _family(key) in _AUXILIARY


def every_key(aliases: Iterable[str] = (), label_hours: Iterable[int] = ()) -> list[str]:
    shared = [key for key in _TYPES if not key.endswith(":")]
    own = [key(alias) for alias in aliases for key in (records, approvals, history, failures, rollouts)]
    return [*shared, *own, *map(served_order, (True, False)), *map(labels, label_hours)]


def _family(key: str) -> str:
    """The key without its alias or hour."""
    name, colon, _ = key.removeprefix(PREFIX).partition(":")
    return PREFIX + name + colon
