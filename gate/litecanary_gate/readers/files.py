"""Opening the files that users give us, within stated limits."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from pydantic_core import from_json  # unlike msgspec, it reads the NaN that Python's tools write

from litecanary.errors import InputError

MAX_BYTES = 1_000_000_000  # a file, or all that a zip unpacks to
MAX_DOCUMENT_BYTES = 250_000_000  # one JSON document, which is held in memory whole
MAX_ROWS = 5_000_000


class CutShort(InputError):
    """The last line of a JSON Lines file breaks off."""


def check_size(size: int, limit: int = MAX_BYTES, what: str = "the file") -> None:
    if size > limit:
        raise InputError(f"{what} is {size / 1e6:,.0f} MB, over the limit of {limit / 1e6:,.0f} MB")


def check_rows(count: int) -> None:
    if count > MAX_ROWS:
        raise InputError(f"has more than the limit of {MAX_ROWS:,} rows")


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Puts the file's name before any error."""
    try:
        yield
    except InputError as error:
        message = str(error)
        raise InputError(message if message.startswith(f"{path}: ") else f"{path}: {message}") from None
    except OSError as error:
        raise InputError(f"{error.filename or path}: {error.strerror or error}") from None


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    check_size(path.stat().st_size)
    if not path.is_file():
        raise InputError("is not a regular file")
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError:
        raise InputError("is not UTF-8 text; save it as UTF-8 CSV, JSON Lines or .xlsx") from None


def is_json(path: Path) -> bool:
    if path.suffix.lower() in (".csv", ".tsv"):
        return False
    with open_text(path) as file:
        return path.suffix.lower() in (".json", ".jsonl") or file.read(1000).lstrip().startswith(("{", "["))


def parse_json(text: str | bytes) -> Any:
    try:
        return from_json(text)
    except ValueError as error:
        raise InputError(f"is not valid JSON: {error}") from None


def json_objects(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """The objects of JSON Lines by line number, the items of an array by position, or one document."""
    for count, (number, value) in enumerate(_json_values(path), 1):
        check_rows(count)
        if not isinstance(value, dict):
            raise InputError(f"line {number}: should be a JSON object")
        yield number, value


def _json_values(path: Path) -> Iterator[tuple[int, Any]]:
    first = True
    with open_text(path) as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_DOCUMENT_BYTES + 1), ""), 1):
            if line.isspace():
                continue
            check_size(len(line), MAX_DOCUMENT_BYTES, "a line")
            try:
                value = from_json(line)
            except ValueError as error:
                if not first:
                    fault = InputError if line.endswith("\n") else CutShort
                    raise fault(f"line {number}: not valid JSON: {str(error).split(' at line')[0]}") from None
                check_size(path.stat().st_size, MAX_DOCUMENT_BYTES, "the JSON document")
                value = parse_json("\n" * (number - 1) + line + file.read())
            yield from enumerate(value, 1) if first and isinstance(value, list) else [(number, value)]
            first = False
