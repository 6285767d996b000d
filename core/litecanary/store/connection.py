"""A connection to a single server, a Sentinel group or a Cluster."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlencode, urlsplit

import redis
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.exceptions import RedisClusterException
from redis.retry import Retry

from litecanary.errors import InputError, StoreError

URL_VARIABLE = "LITECANARY_REDIS_URL"
TIMEOUT_SECONDS = 3.0  # must exceed the longest blocking read: redis-py's time-out ignores BLOCK
LONGEST_BLOCK_SECONDS = 1.0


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
        self._client: Any = None

    def call(self, *command: str | bytes | float, **options: Any) -> Any:
        try:
            # Made on first use: a Cluster client connects at once, and Redis may be down when we start.
            self._client = self._client or _client(self._url)
            return self._client.execute_command(*command, **options)
        except (redis.RedisError, RedisClusterException) as error:
            raise StoreError(f"Redis: {error}") from error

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
        return {name.decode(): value for name, value in self.call("HGETALL", key).items()}

    def close(self) -> None:
        if self._client:
            self._client.close()


def _entries(reply: list[tuple[bytes, dict[bytes, bytes]]]) -> list[Entry]:
    return [Entry(entry_id.decode(), fields) for entry_id, fields in reply]


def _client(url: str) -> Any:
    options: dict[str, Any] = {
        "socket_timeout": TIMEOUT_SECONDS,
        "socket_connect_timeout": TIMEOUT_SECONDS,
        "retry": Retry(NoBackoff(), 0),
        "protocol": 2,
    }
    scheme, _, rest = url.partition("://")
    transport, _, topology = scheme.partition("+")
    try:
        match topology:
            case "":
                return redis.Redis.from_url(url, **options)
            case "cluster":
                return redis.RedisCluster.from_url(f"{transport}://{rest}", **options)
            case "sentinel":
                return _through_sentinels(transport, rest, options)
    except (ValueError, TypeError):
        pass  # the library's message may quote the URL, and so the password
    raise InputError(
        f"{URL_VARIABLE} is not a Redis URL: write redis://, rediss://, unix://, redis+cluster:// "
        "or redis+sentinel://, and percent-encode the password"
    )


def _through_sentinels(transport: str, rest: str, options: dict[str, Any]) -> Any:
    """From `[user:password@]host:port,host:port/group[?sentinel_password=...]`."""
    parts = urlsplit(f"//{rest}")
    credentials, at, hosts = parts.netloc.rpartition("@")
    addresses = [urlsplit(f"//{host}") for host in hosts.split(",")]
    query = dict(parse_qsl(parts.query))
    sentinel_login = {key: query.pop(f"sentinel_{key}", None) for key in ("username", "password")}
    server = {**parse_url(f"{transport}://{credentials}{at}?{urlencode(query)}"), **options}  # type: ignore[no-untyped-call]
    server["ssl"] = server.pop("connection_class", None) is not None
    sentinels = redis.Sentinel(
        [(address.hostname or "", address.port or 26379) for address in addresses],
        sentinel_kwargs={**server, **sentinel_login},
        **server,
    )
    return sentinels.master_for(parts.path.strip("/"))
