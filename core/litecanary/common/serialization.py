"""How everything that we store is written and read."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

import msgspec

from litecanary.errors import InputError

FORMAT = 1


class Stored(msgspec.Struct, kw_only=True):
    format: int = FORMAT


S = TypeVar("S", bound=Stored)

encode = msgspec.json.Encoder().encode


def decode(payload: bytes, kind: type[S]) -> S:
    try:
        content: S = _decoder(kind).decode(payload)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"unreadable {kind.__name__}: {error}") from None
    if content.format != FORMAT:
        raise InputError(f"{kind.__name__} has format {content.format}; this release reads format {FORMAT}")
    return content


def decode_readable(payloads: Mapping[str, bytes], kind: type[S]) -> dict[str, S]:
    """Leaves out what cannot be read, so that one damaged entry does not hide the others."""
    found = {}
    for name, payload in payloads.items():
        with suppress(InputError):
            found[name] = decode(payload, kind)
    return found


@cache
def _decoder(kind: type) -> "msgspec.json.Decoder[Any]":
    return msgspec.json.Decoder(kind)
