"""The one way in which state changes: a set of writes behind compare-and-set guards."""

from collections.abc import Sequence
from hashlib import sha1
from pathlib import Path

from redis.exceptions import NoScriptError

from litecanary.common.serialization import encode
from litecanary.errors import StoreError
from litecanary.models.alias import AliasState
from litecanary.models.history import Transition
from litecanary.store import keys
from litecanary.store.connection import Connection

MAX_HISTORY = 10_000  # entries for each alias
MAX_NOTICES = 10_000
MAX_CHANGES = 1_000

Argument = str | bytes | float

_MOST_UNPACKED = 2000  # Lua's stack holds 8,000 values
_SCRIPT = Path(__file__).with_name("commit.lua").read_bytes()
_SHA = sha1(_SCRIPT, usedforsecurity=False).hexdigest()


class Commit:
    def __init__(self) -> None:
        self._keys = {keys.REVISIONS: 1}
        self._guards: list[Argument] = []
        self._writes: list[Argument] = []

    def expect(self, key: str, value: str, field: str | None = None) -> None:
        """Guards on a string, or on a field of a hash. An empty `value` expects nothing to be there."""
        self._guards += ["GET" if field is None else "HGET", self._index(key), field or "", value]

    def write(self, command: str, key: str, *arguments: Argument) -> None:
        self._writes += [len(arguments), command, self._index(key), *arguments]

    def write_many(self, command: str, key: str, arguments: Sequence[Argument]) -> None:
        """For a command that takes any number of values, or of pairs."""
        for start in range(0, len(arguments), _MOST_UNPACKED):
            self.write(command, key, *arguments[start : start + _MOST_UNPACKED])

    def append(self, stream: str, cap: int, *fields: Argument) -> None:
        self.write("XADD", stream, "MAXLEN", "~", cap, "*", *fields)

    def save(self, state: AliasState, *, read_at: int) -> None:
        """Saves an alias that was read at revision `read_at`, and pushes its route if that has moved on."""
        self.expect(keys.REVISIONS, str(read_at or ""), state.alias)
        self.write("HSET", keys.STATES, state.alias, encode(state))
        if state.revision != read_at:
            route = encode(state.route().published())
            self.write("HSET", keys.REVISIONS, state.alias, state.revision)
            self.write("HSET", keys.ROUTES, state.alias, route)
            self.append(keys.CHANGES, MAX_CHANGES, "route", route)

    def record(self, transition: Transition) -> None:
        payload = encode(transition)
        self.append(keys.history(transition.alias), MAX_HISTORY, "transition", payload)
        self.append(keys.NOTICES, MAX_NOTICES, "transition", payload)

    def apply(self, redis: Connection) -> bool:
        """False, with nothing written, if a guard failed."""
        arguments = (len(self._keys), *self._keys, len(self._guards) // 4, *self._guards, *self._writes)
        try:
            return not redis.call("EVALSHA", _SHA, *arguments)
        except StoreError as error:
            if not isinstance(error.__cause__, NoScriptError):
                raise
        return not redis.call("EVAL", _SCRIPT, *arguments)

    def _index(self, key: str) -> int:
        return self._keys.setdefault(key, len(self._keys) + 1)
