"""How large a document of settings may be, whatever it was written in."""

from collections.abc import Mapping

from litecanary.errors import InputError

MAX_VALUES = 200_000
MAX_CHARACTERS = 20_000_000
MAX_DEPTH = 100


def check_extent(*, values: int = 0, characters: int = 0, depth: int = 0) -> None:
    if depth > MAX_DEPTH:
        raise InputError(f"is nested deeper than the limit of {MAX_DEPTH} levels, or contains itself")
    for count, limit, unit in ((values, MAX_VALUES, "values"), (characters, MAX_CHARACTERS, "characters")):
        if count > limit:
            raise InputError(f"holds more than the limit of {limit:,} {unit}, counting each use of an anchor")


def check_document(content: object) -> None:
    """A part that is used several times counts each time, since that is what validating and storing cost."""
    pending, values, characters = [(content, 0)], 0, 0
    while pending:
        value, depth = pending.pop()
        parts = [*value, *value.values()] if isinstance(value, Mapping) else value
        if isinstance(parts, str | bytes):
            characters += len(parts)
        elif isinstance(parts, list | tuple):
            values += len(parts)
            pending.extend((part, depth + 1) for part in parts[:MAX_VALUES])
        check_extent(values=values, characters=characters, depth=depth)
