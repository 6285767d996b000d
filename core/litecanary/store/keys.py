"""Every Redis key. One hash tag keeps them all in one Cluster slot."""

PREFIX = "{litecanary}:"

# Written by release managers.
COMMANDS = PREFIX + "commands"
RECORDS = PREFIX + "records"

# Written by gateways.
OUTCOMES = PREFIX + "outcomes"
WORKERS = PREFIX + "workers"
CATALOGS = PREFIX + "catalogs"

# Written by `apply` and by approvers; an ACL can reserve them.
VERSIONS = PREFIX + "versions"
SETTINGS = PREFIX + "policies"
APPROVALS = PREFIX + "approvals"  # the aliases that have waivers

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


def records(alias: str) -> str:
    return f"{RECORDS}:{alias}"


def approvals(alias: str) -> str:
    return f"{APPROVALS}:{alias}"


def history(alias: str) -> str:
    return f"{PREFIX}history:{alias}"


def failures(alias: str) -> str:
    return f"{PREFIX}failures:{alias}"


def labels(hour: int) -> str:
    return f"{PREFIX}labels:{hour}"
