"""From the ids that applications have for an answer to our request id. Redis sees only their hashes."""

import re
from collections.abc import Iterable, Sequence
from hashlib import blake2b, sha256
from pathlib import Path
from typing import NamedTuple

from litecanary.store import keys
from litecanary.store.connection import Connection

KEPT = 300_000  # ids of requests in a rollout
KEPT_OUTSIDE = 0.1  # of that, for all other requests, which must not push those out
_AT_ONCE = 1000
_SCRIPT = Path(__file__).with_name("served_ids.lua").read_bytes()
_HEX = re.compile(r"[0-9a-f]{32}")


class KnownId(NamedTuple):
    alias: str
    text: str
    is_session: bool = False  # if not, it is a response's, a call's or a trace's


class ServedId(NamedTuple):
    id: KnownId
    owner: str  # the caller's team, or else its user or its key
    request_id: str


class Match(NamedTuple):
    request_id: str
    is_own: bool  # the owner that asked made the request
    is_shared: bool  # several owners have used the id


def team_owner(team_id: str) -> str:
    return f"team {team_id}"


class ServedIds:
    """Callers choose some of these ids, so each is stored by owner, and names that owner's latest request."""

    def __init__(self, redis: Connection, secret: bytes) -> None:
        self._redis, self._key = redis, sha256(secret).digest()

    def add(self, served: Iterable[ServedId], *, in_rollout: bool, kept: int = KEPT) -> None:
        arguments: list[bytes] = []
        for known, owner, request_id in served:
            arguments += [*self._fields(known, owner), b"-" + self._hash(owner)[:8] + request_id.encode()]
        order, cap = keys.served_order(in_rollout), kept if in_rollout else int(kept * KEPT_OUTSIDE)
        if arguments:
            self._redis.call("EVAL", _SCRIPT, 2, keys.SERVED, order, cap, *arguments)

    def find(self, ids: Sequence[KnownId], owner: str) -> list[Match | None]:
        """The owner's own request where there is one, and otherwise the first owner's."""
        fields, values = [field for known in ids for field in self._fields(known, owner)], []
        for start in range(0, len(fields), _AT_ONCE):
            values += self._redis.call("HMGET", keys.SERVED, *fields[start : start + _AT_ONCE])
        mark, found = self._hash(owner)[:8], list[Match | None]()
        for common, own in zip(values[::2], values[1::2], strict=True):
            value = common if common and common[1:9] == mark else own or common
            found.append(Match(value[9:].decode(), value[1:9] == mark, value[:1] == b"+") if value else None)
        return found

    def _fields(self, known: KnownId, owner: str) -> tuple[bytes, bytes]:
        common = self._hash(f"{known.alias}\0{known.is_session}\0{_as_in_langfuse(known.text)}")
        return common, self._hash(f"{common.hex()}{owner}")

    def _hash(self, text: str) -> bytes:
        return blake2b(text.encode(errors="replace"), key=self._key, digest_size=12).digest()


def _as_in_langfuse(text: str) -> str:
    """LiteLLM gives Langfuse a trace id as 32 hex digits, so both spellings must find the request."""
    plain = text.lower().replace("-", "")
    return plain if _HEX.fullmatch(plain) else sha256(text.encode(errors="replace")).hexdigest()[:32]
