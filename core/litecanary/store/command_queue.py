"""Sending commands and finding their replies. A reply has its command's stream id."""

import time
from collections.abc import Mapping
from contextlib import suppress
from itertools import chain

from msgspec.structs import replace

from litecanary.errors import InputError
from litecanary.models.command import Command, Reply
from litecanary.store import keys
from litecanary.store.commit import Commit
from litecanary.store.connection import Connection, Entry, WrongType
from litecanary.store.cursor import read_cursor
from litecanary.store.store import Store

MAX_REPLIES = 10_000

# Anyone who may send commands can write any `by`, so the proof is in a key that only controllers can write.
# One script, or the leader could read the command before its proof.
_QUEUE_VERIFIED = f"""
local id = redis.call('XADD', KEYS[1], '*', unpack(ARGV))
redis.pcall('XADD', KEYS[2], 'MAXLEN', '~', '{MAX_REPLIES}', id, 'verified', 'yes')
return id
"""


def queue(redis: Connection, fields: Mapping[str, str], *, verified: bool = False) -> str:
    """The command's id."""
    call = (
        ("EVAL", _QUEUE_VERIFIED, 2, keys.COMMANDS, keys.VERIFIED)
        if verified
        else ("XADD", keys.COMMANDS, "*")
    )
    command_id: bytes = redis.call(*call, *chain.from_iterable(fields.items()))
    return command_id.decode()


def is_verified(redis: Connection, command_id: str) -> bool:
    return bool(redis.call_if_allowed("XRANGE", keys.VERIFIED, command_id, command_id))


def reply_to(redis: Connection, command_id: str, timeout: float = 0) -> Reply | None:
    """None if no reply came in time; the command is then still queued."""
    position = str(place_of(command_id)[0] - 1)  # a millisecond before the command
    deadline = time.monotonic() + timeout
    while True:
        left = deadline - time.monotonic()
        for entry in redis.read({keys.REPLIES: position}, wait=left).get(keys.REPLIES, []):
            if entry.id == command_id:
                reply = text_fields(entry)
                details = int(reply["revision"]), reply["rollout"], reply.get("error", "")
                return Reply(reply["ok"] == "yes", reply["message"], *details)
            position = entry.id
        if left <= 0:
            return None


def answer(commit: Commit, command_id: str, reply: Reply) -> None:
    fields = ("ok", "yes" if reply.ok else "no", "message", reply.message)
    details = ("revision", reply.revision, "rollout", reply.rollout, "error", reply.error)
    commit.write("XADD", keys.REPLIES, "MAXLEN", "~", MAX_REPLIES, command_id, *fields, *details)


def unanswered(store: Store) -> list[Command]:
    commands = []
    with suppress(WrongType):
        cursor = read_cursor(store)
        for entry in store.redis.read({keys.COMMANDS: cursor.commands}).get(keys.COMMANDS, []):
            with suppress(InputError):
                commands.append(command_in(entry, time.time()))
    return commands


def command_in(entry: Entry, now: float, clock_offset: float = 0.0) -> Command:
    """`clock_offset` is Redis's clock, which dated the entry, minus ours."""
    return replace(
        Command.parse(text_fields(entry), min(entry.at - clock_offset, now)), place=place_of(entry.id)
    )


def newest_place(redis: Connection) -> tuple[int, int]:
    with suppress(WrongType):  # then no command is waiting
        return place_of(redis.last_id(keys.COMMANDS))
    return 0, 0


def place_of(entry_id: str) -> tuple[int, int]:
    milliseconds, _, number = entry_id.partition("-")
    return int(milliseconds), int(number)


def text_fields(entry: Entry) -> dict[str, str]:
    return {
        name.decode(errors="replace"): value.decode(errors="replace") for name, value in entry.fields.items()
    }
