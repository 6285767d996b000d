"""How far the leader has read the streams."""

from msgspec import Struct, field

from litecanary.common.serialization import Stored
from litecanary.store import keys
from litecanary.store.connection import Connection
from litecanary.store.store import Store


class Sender(Struct, array_like=True):
    """The last batch counted from one worker boot."""

    number: int
    sent_at: float


class Cursor(Stored, kw_only=True):
    outcomes: str = "0-0"
    commands: str = "0-0"
    senders: dict[str, Sender] = field(default_factory=dict)
    label_hours: set[int] = field(default_factory=set)
    heartbeat_at: float = field(default=0.0, name="watched_at")


def read_cursor(store: Store) -> Cursor:
    return store.field(keys.CURSOR, "cursor", Cursor) or Cursor()


def after_loss(redis: Connection) -> Cursor:
    """Repeats nothing. The outcomes that it skips count as lost, and a reply has its command's id."""
    answered = redis.last_id(keys.REPLIES)
    return Cursor(
        outcomes=redis.last_id(keys.OUTCOMES),
        commands=redis.last_id(keys.COMMANDS) if answered == "0-0" else answered,
    )
