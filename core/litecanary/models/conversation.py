"""What gateway workers tell each other about open conversations. It holds hashes, and no text."""

from msgspec import Struct

from litecanary.common.serialization import Stored
from litecanary.models.events import Share, Unit


class Origin(Struct, array_like=True, frozen=True, gc=False):
    """Which version answered one turn of a conversation, and how it was chosen."""

    key: Unit  # a hash by which a later turn's history shows this one
    version: str
    model: str
    rollout: str = ""
    unit: Unit = 0  # the conversation's place in that rollout's draw
    weight: Share = 0.0  # the weight at which it was drawn
    foreign_turns: int = 0  # so many turns at its start came from another model
    must_stay: bool = False  # another version has rejected its history
    is_follow_up: bool = False
    is_bound: bool = False  # the turns before it hold reasoning that only their provider can read
    text_key: Unit = 0  # a hash of its answer alone, for a history whose earlier turns were cut or rewritten


class Origins(Stored, kw_only=True):
    rows: list[Origin]
