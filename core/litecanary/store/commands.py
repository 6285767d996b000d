"""Sending commands and finding their replies. A reply has its command's stream id."""

import time
from collections.abc import Mapping
from contextlib import suppress
from itertools import chain

from litecanary.commands import Command, Reply
from litecanary.errors import InputError
from litecanary.store import keys
from litecanary.store.commit import Commit
from litecanary.store.connection import Connection, Entry

MAX_REPLIES = 10_000


def queue(redis: Connection, fields: Mapping[str, str]) -> str:
    """The command's id."""
    command_id: bytes = redis.call("XADD", keys.COMMANDS, "*", *chain.from_iterable(fields.items()))
    return command_id.decode()


def reply_to(redis: Connection, command_id: str, patience: float) -> Reply | None:
    """None if no reply came in time; the command is then still queued."""
    position = str(int(command_id.partition("-")[0]) - 1)  # a millisecond before the command
    deadline = time.monotonic() + patience
    while (left := deadline - time.monotonic()) > 0:
        for entry in redis.read({keys.REPLIES: position}, wait=left).get(keys.REPLIES, []):
            if entry.id == command_id:
                reply = text_fields(entry)
                return Reply(reply["ok"] == "yes", reply["message"], int(reply["revision"]), reply["rollout"])
            position = entry.id
    return None


def answer(commit: Commit, command_id: str, reply: Reply) -> None:
    fields = ("ok", "yes" if reply.ok else "no", "message", reply.message)
    details = ("revision", reply.revision, "rollout", reply.rollout)
    commit.write("XADD", keys.REPLIES, "MAXLEN", "~", MAX_REPLIES, command_id, *fields, *details)


def unanswered(redis: Connection) -> list[Command]:
    commands = []
    for entry in redis.read({keys.COMMANDS: redis.last_id(keys.REPLIES)}).get(keys.COMMANDS, []):
        with suppress(InputError):
            commands.append(Command.parse(text_fields(entry), entry.at))
    return commands


def text_fields(entry: Entry) -> dict[str, str]:
    return {
        name.decode(errors="replace"): value.decode(errors="replace") for name, value in entry.fields.items()
    }
