"""Turns a Redis URL into a client for a single server, a Sentinel group or a Cluster."""

from collections.abc import Callable
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

import redis
from redis.backoff import NoBackoff
from redis.cluster import ClusterNode
from redis.retry import Retry

from litecanary.errors import InputError
from litecanary.store import keys

URL_VARIABLE = "LITECANARY_REDIS_URL"
TIMEOUT_SECONDS = 3.0  # must exceed the longest blocking read: redis-py's time-out ignores BLOCK

_SCHEMES = ("redis", "rediss", "unix", "redis+cluster", "rediss+cluster", "redis+sentinel", "rediss+sentinel")
_TLS_OPTIONS = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile", "ssl_cert_reqs", "ssl_check_hostname")
_SENTINEL_OPTIONS = ("sentinel_username", "sentinel_password")

Address = tuple[str, int]


class RedisDriver(NamedTuple):
    execute: Callable[..., Any]
    close: Callable[[], None]


def open_client(url: str) -> RedisDriver:
    """No refusal quotes the URL, since any part of a mistyped one may be a password."""
    try:
        parts = urlsplit(url.strip())
    except ValueError:
        raise _refusal("percent-encode the password") from None
    if parts.scheme not in _SCHEMES:
        raise _refusal("write redis://, rediss://, unix://, redis+cluster:// or redis+sentinel://")
    if "@" in parts.path + parts.query or "#" in url:
        raise _refusal("percent-encode the password")
    transport, _, topology = parts.scheme.partition("+")
    query, path = dict(parse_qsl(parts.query)), unquote(parts.path)
    known = ["username", "password", "db"]
    known += _TLS_OPTIONS if transport == "rediss" else ()
    known += _SENTINEL_OPTIONS if topology == "sentinel" else ()
    if query.keys() - known:
        raise _refusal(f"the options of {parts.scheme}:// are {', '.join(known)}")
    options: dict[str, Any] = {
        "username": unquote(parts.username or "") or query.get("username"),
        "password": unquote(parts.password or "") or query.get("password"),
        "socket_timeout": TIMEOUT_SECONDS,
        "socket_connect_timeout": TIMEOUT_SECONDS,
        "retry": Retry(NoBackoff(), 0),
        "protocol": 2,
        **(_tls(query) if transport == "rediss" else {}),
    }
    if transport == "unix":
        return _plain(redis.Redis(unix_socket_path=path, db=_database(query.get("db")), **options))
    addresses = _addresses(parts.netloc, 26379 if topology == "sentinel" else 6379)
    if topology == "sentinel":
        return _through_sentinels(addresses, path.strip("/"), query, options)
    database = _database(query.get("db") or path.strip("/"))
    if topology == "cluster":
        return _in_cluster(addresses, database, options)
    if len(addresses) > 1:
        raise _refusal("several hosts need redis+cluster:// or redis+sentinel://")
    return _plain(redis.Redis(*addresses[0], db=database, **options))


def _plain(client: Any) -> RedisDriver:
    return RedisDriver(client.execute_command, client.close)


def _through_sentinels(
    addresses: list[Address], group: str, query: dict[str, str], options: dict[str, Any]
) -> RedisDriver:
    if not group:
        raise _refusal("name the group that the sentinels watch, as in redis+sentinel://host/group")
    login = {name: query.get(f"sentinel_{name}") for name in ("username", "password")}
    sentinel_class: Any = redis.Sentinel  # typed only in some releases
    sentinels = sentinel_class(addresses, sentinel_kwargs=options | login, **options)
    return _plain(sentinels.master_for(group, db=_database(query.get("db"))))


def _in_cluster(addresses: list[Address], database: int, options: dict[str, Any]) -> RedisDriver:
    if database:
        raise _refusal("a Cluster has only database 0")
    nodes = [ClusterNode(*address) for address in addresses]  # type: ignore[no-untyped-call]
    cluster = redis.RedisCluster(startup_nodes=nodes, require_full_coverage=False, **options)

    def execute(*command: Any, **more: Any) -> Any:
        # Naming the node sends INFO to the shard that holds our keys, and turns off the library's retries.
        node = cluster.get_node_from_key(keys.PREFIX)  # type: ignore[no-untyped-call]
        return cluster.execute_command(*command, target_nodes=node, **more)  # type: ignore[no-untyped-call]

    return RedisDriver(execute, cluster.close)


def _tls(query: dict[str, str]) -> dict[str, Any]:
    given = {name: query[name] for name in _TLS_OPTIONS if name in query}
    requirement = given.get("ssl_cert_reqs", "required").lower().removeprefix("cert_")
    if requirement not in ("required", "none"):
        raise _refusal("ssl_cert_reqs is required or none")
    # redis-py 5 would take any host's certificate.
    check = requirement != "none" and given.get("ssl_check_hostname", "").lower() not in ("false", "no", "0")
    return {**given, "ssl": True, "ssl_cert_reqs": requirement, "ssl_check_hostname": check}


def _addresses(netloc: str, default_port: int) -> list[Address]:
    try:
        hosts = [urlsplit(f"//{host}") for host in netloc.rpartition("@")[2].split(",")]
        return [(host.hostname or "localhost", host.port or default_port) for host in hosts]
    except ValueError:
        raise _refusal("write each host as NAME or NAME:PORT, after user:password@") from None


def _database(text: str | None) -> int:
    if text and not text.isdecimal():
        raise _refusal("the database should be a number")
    return int(text or 0)


def _refusal(advice: str) -> InputError:
    return InputError(f"{URL_VARIABLE} is not a Redis URL: {advice}")
