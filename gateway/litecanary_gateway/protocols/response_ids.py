"""A response's id as the caller got it. The proxy rewrites some ids after the plugin has seen the answer."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from msgspec import DecodeError, Struct, json


class _Identified(Struct):
    id: str | None = None


class _Envelope(_Identified):
    response: _Identified | None = None  # in an event of the Responses API
    message: _Identified | None = None  # of the Messages API


_decode = json.Decoder(_Envelope).decode


def response_ids(chunks: Iterable[bytes]) -> Iterator[str]:
    """Each chunk is a whole body, or whole events of a stream."""
    for chunk in chunks:
        is_whole = chunk[:100].lstrip().startswith(b"{")
        for document in (
            [chunk] if is_whole else (line[5:] for line in chunk.splitlines() if line[:5] == b"data:")
        ):
            with suppress(DecodeError):
                found = _decode(document)
                if text := (found.response or found.message or found).id:
                    yield text
