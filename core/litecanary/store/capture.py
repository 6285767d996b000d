"""Each alias's captured requests: the only users' text in Redis."""

import math
import time
from collections.abc import Iterator

import msgspec
import zstandard

from litecanary.models.capture import Capture, CapturedRequest
from litecanary.store import keys
from litecanary.store.connection import Connection

# A request is followed by an empty entry for each further slot that it fills. The stream's length then
# bounds its bytes, so that long requests cannot fill the Redis that rollbacks need.
SLOT_BYTES = 32_000  # compressed
MAX_BYTES = 4_000_000  # of one request, as JSON
PAGE = 100


def add_request(redis: Connection, alias: str, settings: Capture, request: bytes) -> None:
    """Adds an encoded CapturedRequest, unless it is too large to keep."""
    if len(request) > MAX_BYTES:
        return
    key, packed = keys.capture(alias), zstandard.compress(request, 1)
    if (slots := math.ceil(len(packed) / SLOT_BYTES)) > settings.max_requests:
        return
    for slot in range(slots):
        redis.call("XADD", key, "MAXLEN", settings.max_requests, "*", "request", b"" if slot else packed)
        if not slot:
            redis.call("PEXPIRE", key, math.ceil(settings.keep * 1000))


def drop_expired(redis: Connection, alias: str, settings: Capture) -> None:
    redis.call("XTRIM", keys.capture(alias), "MINID", int(_oldest_kept(redis, settings) * 1000))


def newest_requests(redis: Connection, alias: str, settings: Capture) -> Iterator[CapturedRequest]:
    """Newest first. An entry that cannot be read is skipped."""
    oldest, before = _oldest_kept(redis, settings), None
    while entries := redis.newest(keys.capture(alias), PAGE, before=before):
        before = entries[-1].id
        for entry in entries:
            if entry.at >= oldest and (request := _read(entry.fields.get(b"request", b""))):
                yield request


def erase(redis: Connection, alias: str) -> bool:
    """Whether there was anything to erase."""
    return bool(redis.call("DEL", keys.capture(alias)))


def _oldest_kept(redis: Connection, settings: Capture) -> float:
    """By Redis's clock, which stamps the entries."""
    return max(time.time() + (redis.clock_offset() or 0.0) - settings.keep, 0.0)


def _read(packed: bytes) -> CapturedRequest | None:
    try:
        content = zstandard.ZstdDecompressor().stream_reader(packed).read(MAX_BYTES)
        return msgspec.json.decode(content, type=CapturedRequest)
    except (zstandard.ZstdError, msgspec.DecodeError, UnicodeError, RecursionError):
        return None
