"""The one way in which state changes: a set of writes behind compare-and-set guards."""

from collections.abc import Sequence
from hashlib import sha1
from pathlib import Path
from typing import NamedTuple

from redis.exceptions import NoScriptError

from litecanary.common.serialization import encode
from litecanary.errors import StoreError
from litecanary.models.alias import MAX_ROLLOUTS, AliasState
from litecanary.models.history import Transition
from litecanary.models.rollout import Rollout, StoredRollout
from litecanary.models.route import Route
from litecanary.store import keys
from litecanary.store.connection import Connection

MAX_HISTORY = 10_000  # entries for each alias
MAX_NOTICES = 10_000
MAX_CHANGES = 1_000
MAX_RETRIED = 200
UNREADABLE_REVISION = -1

Argument = str | bytes | float

_MOST_UNPACKED = 2000  # Lua's stack holds 8,000 values
_READS = {"string": "STRLEN", "hash": "HLEN", "list": "LLEN", "stream": "XLEN"}
_SCRIPT = Path(__file__).with_name("commit.lua").read_bytes()
_SHA = sha1(_SCRIPT, usedforsecurity=False).hexdigest()


class Write(NamedTuple):
    command: str
    key: str
    arguments: tuple[Argument, ...]


class Commit:
    def __init__(self) -> None:
        self._keys = {keys.REVISIONS: 1}
        self._guards: list[Argument] = []
        self._writes: list[Write] = []
        self.failed: list[tuple[Write, str]] = []  # once applied: the writes to auxiliary keys that failed

    def expect(self, key: str, value: str, field: str | None = None) -> None:
        """Guards on a string, or on a field of a hash. An empty `value` expects nothing to be there."""
        self._guards += ["GET" if field is None else "HGET", self._index(key), field or "", value]

    def write(self, command: str, key: str, *arguments: Argument) -> None:
        self._index(key)
        self._writes.append(Write(command, key, arguments))

    def write_many(self, command: str, key: str, arguments: Sequence[Argument]) -> None:
        """For a command that takes any number of values, or of pairs."""
        for start in range(0, len(arguments), _MOST_UNPACKED):
            self.write(command, key, *arguments[start : start + _MOST_UNPACKED])

    def append(self, stream: str, cap: int, *fields: Argument) -> None:
        self.write("XADD", stream, "MAXLEN", "~", cap, "*", *fields)

    def save(self, state: AliasState, *, read_at: int) -> None:
        """Saves an alias that was read at revision `read_at`, and pushes its route if that has moved on."""
        while state.replaced_rollouts:
            if (replaced := state.replaced_rollouts.pop()).id in (state.rollout_ids or ()):
                self.keep_rollout(state.alias, replaced)
        while state.rollout_ids and len(state.rollout_ids) > MAX_ROLLOUTS:
            oldest = state.rollout_ids.pop(0)
            self.write("HDEL", keys.rollouts(state.alias), oldest, keys.timeline_field(oldest))
        self.write("HSET", keys.STATES, state.alias, encode(state))
        if state.revision == read_at:
            self._expect_revision(state.alias, read_at)
        else:
            self.write("HSET", keys.REVISIONS, state.alias, state.revision)
            self.publish(state.route().published(), read_at=read_at)

    def publish(self, route: Route, *, read_at: int) -> None:
        payload = encode(route)
        self._expect_revision(route.alias, read_at)
        self.write("HSET", keys.ROUTES, route.alias, payload)
        self.append(keys.CHANGES, MAX_CHANGES, "route", payload)

    def record(self, transition: Transition) -> None:
        payload = encode(transition)
        self.append(keys.history(transition.alias), MAX_HISTORY, "transition", payload)
        self.append(keys.NOTICES, MAX_NOTICES, "transition", payload)
        if transition.rollout:
            self.keep_rollout(transition.alias, transition.rollout)

    def keep_rollout(self, alias: str, rollout: Rollout) -> None:
        self.write("HSET", keys.rollouts(alias), rollout.id, encode(StoredRollout(rollout=rollout)))

    def retry_transitions(self, earlier: "Commit") -> None:
        """Takes over the history entries and notices that an earlier commit could not write."""
        unwritten = [write for write, _ in earlier.failed if write.arguments[-2:-1] == ("transition",)]
        for write in unwritten[-MAX_RETRIED:]:
            self.write(write.command, write.key, *write.arguments)

    def apply(self, redis: Connection) -> bool:
        """False, with nothing written, if a guard failed."""
        reads = ["" if keys.is_auxiliary(key) else _READS[keys.type_of(key)] for key in self._keys]
        arguments: list[Argument] = [
            len(self._keys),
            *self._keys,
            *reads,
            len(self._guards) // 4,
            *self._guards,
        ]
        for write in self._writes:
            arguments += [len(write.arguments), write.command, self._keys[write.key], *write.arguments]
        try:
            guard, *failed = redis.call("EVALSHA", _SHA, *arguments)
        except StoreError as error:
            if not isinstance(error.__cause__, NoScriptError):
                raise
            guard, *failed = redis.call("EVAL", _SCRIPT, *arguments)
        self.failed = [
            (self._writes[number - 1], cause.decode(errors="replace"))
            for number, cause in zip(failed[::2], failed[1::2], strict=True)
        ]
        return not guard

    def _expect_revision(self, alias: str, revision: int) -> None:
        if revision != UNREADABLE_REVISION:
            self.expect(keys.REVISIONS, str(revision or ""), alias)

    def _index(self, key: str) -> int:
        return self._keys.setdefault(key, len(self._keys) + 1)
