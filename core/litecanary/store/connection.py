"""A connection to a single server, a Sentinel group or a Cluster."""

import os
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from redis.exceptions import (
    ClusterDownError,
    MovedError,
    NoPermissionError,
    OutOfMemoryError,
    ReadOnlyError,
    RedisClusterException,
    RedisError,
    ResponseError,
)
from redis.sentinel import MasterNotFoundError

from litecanary.errors import InputError, StoreError
from litecanary.reporting.redis_faults import DISK_FAULT
from litecanary.store import keys
from litecanary.store.url import TIMEOUT_SECONDS as TIMEOUT_SECONDS
from litecanary.store.url import URL_VARIABLE as URL_VARIABLE
from litecanary.store.url import RedisDriver, open_client

LONGEST_BLOCK_SECONDS = 1.0


class Refused(StoreError):
    """Redis is there, and answered this call with an error."""


class NotPermitted(Refused):
    """The ACL does not let this Redis user do that. Nothing was written."""


class WrongType(Refused):
    """Something else has written to one of our keys. Nothing was written."""


class Entry(NamedTuple):
    """An entry of a stream."""

    id: str
    fields: dict[bytes, bytes]

    @property
    def at(self) -> float:
        return int(self.id.partition("-")[0]) / 1000


def data_folder() -> Path:
    """Where `up` keeps its Redis, and a gateway its saved routes."""
    state_home = Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state")
    return Path(os.environ.get("LITECANARY_DATA_DIR") or state_home / "litecanary").expanduser()


def private_url_file() -> Path:
    return data_folder() / "redis-url"


def find_url() -> str:
    if url := os.environ.get(URL_VARIABLE):
        return url
    if private_url_file().is_file():
        return private_url_file().read_text().strip()
    raise InputError(f"no Redis: set {URL_VARIABLE}, or run `litecanary up`")


class Connection:
    """Thread-safe. It never retries, because a repeated write could take effect twice."""

    def __init__(self, url: str | None = None) -> None:
        self._url = url or find_url()
        self._client: RedisDriver | None = None

    def call(self, *command: str | bytes | float, **options: Any) -> Any:
        try:
            # Made on first use: a Cluster client connects at once, and Redis may be down when we start.
            client = self._client = self._client or open_client(self._url)
            return client.execute(*command, **options)
        except MasterNotFoundError:
            # The library's message prints its clients, and in some releases their passwords.
            raise StoreError(
                "Redis: no sentinel named a live primary: check the group's name and sentinel_password"
            ) from None
        except NoPermissionError as error:
            raise NotPermitted(f"Redis: this user's role does not allow that: {error}") from error
        except (ReadOnlyError, ClusterDownError, RedisClusterException) as error:
            self._client = None  # after a failover the URL may lead to another server, so look again
            raise StoreError(f"Redis: {error}") from error
        except RedisError as error:
            if isinstance(error, MovedError) or str(error).startswith("MOVED "):  # as redis-py 5 has it
                raise StoreError("Redis: this server is part of a Cluster: write redis+cluster://") from error
            raise self._explained(error, command) from error

    def mistyped(self, candidates: Iterable[str]) -> dict[str, str]:
        """What is wrong with each of these keys that has another type than ours."""
        found = {key: (self.call_if_allowed("TYPE", key) or b"none").decode() for key in candidates}
        return {
            key: f"the key {key!r} holds a {kind}, where litecanary keeps a {keys.type_of(key)}: "
            "rename or delete it"
            for key, kind in found.items()
            if kind not in ("none", keys.type_of(key))
        }

    def _explained(self, error: RedisError, command: Iterable[object]) -> StoreError:
        if not isinstance(error, ResponseError):
            return StoreError(f"Redis: {error}")
        if "MISCONF" in str(error):
            return StoreError(f"Redis: {DISK_FAULT}")
        if isinstance(error, OutOfMemoryError):
            return Refused(
                f"Redis: it is full: raise its maxmemory, or delete keys that others keep there ({error})"
            )
        if "WRONGTYPE" in str(error):
            ours = [part for part in command if isinstance(part, str) and part.startswith(keys.PREFIX)]
            faults = "; ".join(self.mistyped(ours).values()) or ", ".join(ours)
            return WrongType(f"Redis: WRONGTYPE: {faults}")
        return Refused(f"Redis: {error}")

    def call_if_allowed(self, *command: str) -> Any:
        """None where an ACL or a managed service refuses the command."""
        with suppress(Refused):
            return self.call(*command)
        return None

    def clock_offset(self) -> float | None:
        """Seconds by which Redis's clock is ahead of ours, or None if it refuses to say."""
        with suppress(StoreError):  # some proxies refuse a command by hanging up
            seconds, microseconds = self.call("TIME")
            return float(seconds + microseconds / 1e6 - time.time())
        return None

    def read(self, after: Mapping[str, str], *, wait: float = 0, count: int = 1000) -> dict[str, list[Entry]]:
        """New entries by stream, waiting up to `wait` seconds for the first."""
        block = ("BLOCK", max(1, int(min(wait, LONGEST_BLOCK_SECONDS) * 1000))) if wait > 0 else ()
        reply = self.call("XREAD", "COUNT", count, *block, "STREAMS", *after, *after.values())
        return {stream.decode(): _entries(entries) for stream, entries in reply or ()}

    def newest(self, stream: str, count: int = 1, *, before: str | None = None) -> list[Entry]:
        """Newest first."""
        return _entries(self.call("XREVRANGE", stream, f"({before}" if before else "+", "-", "COUNT", count))

    def last_id(self, stream: str) -> str:
        return next((entry.id for entry in self.newest(stream)), "0-0")

    def hash(self, key: str) -> dict[str, bytes]:
        return {name.decode(errors="replace"): value for name, value in self.call("HGETALL", key).items()}

    def close(self) -> None:
        if self._client:
            self._client.close()


def _entries(reply: list[tuple[bytes, dict[bytes, bytes]]]) -> list[Entry]:
    return [Entry(entry_id.decode(), fields) for entry_id, fields in reply]
