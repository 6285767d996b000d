"""CSV and JSON Lines as people save them, read into columns with line numbers."""

import csv
import re
import unicodedata
from array import array
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import median_high
from typing import Any

from litecanary.errors import InputError
from litecanary_gate.readers.files import check_rows, is_json, json_objects, naming, open_text

MAX_COLUMNS = 2_000
MAX_CELL = 10_000_000
DELIMITERS = ",;\t|"
_SAMPLE = 40  # rows in which the header is looked for
_CHUNK = 500
_FIGURE = re.compile(r"[-+]?\d[\d.,]*")


@dataclass(frozen=True)
class Table:
    """Cells are text in CSV, and any value in JSON, where None stands for a missing key. Names may repeat."""

    names: list[str]
    columns: list[list[Any]]
    lines: Sequence[int]

    def where(self, kept: Sequence[int]) -> "Table":
        columns = [[column[row] for row in kept] for column in self.columns]
        return Table(self.names, columns, [self.lines[row] for row in kept])


def key(name: str) -> str:
    """A name without its spelling: `Must Pass`, `must-pass` and `mustPass` are all `must_pass`."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return "_".join(re.findall(r"[^\W_]+", words.casefold()))


def read_table(path: Path, known: Collection[str] = ("id", "input")) -> Table:
    """`known` holds the keys of likely column names, which tell the header from a title above it."""
    with naming(path):
        table = _from_objects(json_objects(path)) if is_json(path) else _from_csv(path, known)
        if not table.lines:
            raise InputError("has no rows of data")
        return table


def _from_objects(objects: Iterable[tuple[int, dict[str, Any]]]) -> Table:
    names: list[str] = []
    by_key: dict[str, list[Any]] = {}
    by_name: dict[str, list[Any]] = {}
    lines = array("q")
    for line, row in objects:
        if not row:
            continue
        for name, cell in row.items():
            if name not in by_name:
                if key(name) not in by_key:
                    names.append(name)
                    _check_columns(len(names))
                by_name[name] = by_key.setdefault(key(name), [])
            column = by_name[name]
            if len(column) > len(lines):
                raise InputError(f"line {line}: two keys are called {key(name)!r}")
            if len(column) < len(lines):
                column.extend([None] * (len(lines) - len(column)))
            column.append(cell)
        lines.append(line)
    for column in by_key.values():
        column.extend([None] * (len(lines) - len(column)))
    return Table(names, list(by_key.values()), lines)


def _from_csv(path: Path, known: Collection[str]) -> Table:
    csv.field_size_limit(max(MAX_CELL, csv.field_size_limit()))
    _, delimiter, header_line, header = max(
        (_header(path, delimiter, known) for delimiter in DELIMITERS), key=lambda found: found[0]
    )
    _check_columns(len(header))
    columns: list[list[Any]] = [[] for _ in header]
    lines = array("q")
    rows = _fitted(_records(path, delimiter, after=header_line), header)
    while chunk := list(islice(rows, _CHUNK)):
        numbers, records = zip(*chunk, strict=True)
        lines.extend(numbers)
        check_rows(len(lines))
        for column, cells in zip(columns, zip(*records, strict=True), strict=True):
            column.extend(cells)
    return Table([name.strip() for name in header], columns, lines)


def _records(
    path: Path, delimiter: str, after: int = 0, strict: bool = True
) -> Iterator[tuple[int, list[str]]]:
    """The records that hold anything, each with the line that it starts on."""
    with open_text(path) as file:
        reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True, strict=strict)
        line = 1
        try:
            for record in reader:
                if line > after and "".join(record).strip():
                    yield line, record
                line = reader.line_num + 1
        except csv.Error as error:
            if not strict:
                raise
            raise InputError(f"line {line}: a cell is badly quoted or too long ({error})") from None


def _header(
    path: Path, delimiter: str, known: Collection[str]
) -> tuple[tuple[float, ...], str, int, list[str]]:
    """How well this delimiter fits the file, and the header under it."""
    sample: list[tuple[int, list[str]]] = []
    with suppress(csv.Error):  # under the wrong delimiter, a quote may never close
        sample.extend(islice(_records(path, delimiter, strict=False), _SAMPLE))
    if not sample:
        return (), delimiter, 0, []
    usual = median_high(_extent(record) for _, record in sample)

    def names_known(record: list[str]) -> int:
        keys = {key(cell[:100]) for cell in record[:MAX_COLUMNS]}
        return 0 if any(_FIGURE.fullmatch(cell) for cell in record) else len(keys.intersection(known))

    # The first row as wide as the data, unless another has more known names. One such name below
    # that row is more likely a word in the data.
    line, header = next(found for found in sample if _extent(found[1]) >= usual)
    named_line, named = max(sample, key=lambda found: names_known(found[1]))
    if names_known(named) > max(names_known(header), named_line > line):
        line, header = named_line, named
    agreement = sum(len(record) == len(header) for _, record in sample) / len(sample)
    return (names_known(header), _extent(header) > 1, agreement, len(header)), delimiter, line, header


def _extent(record: list[str]) -> int:
    return max(index for index, cell in enumerate(record, 1) if cell.strip())


def _fitted(records: Iterable[tuple[int, list[str]]], header: list[str]) -> Iterator[tuple[int, list[str]]]:
    """The records at the header's width, less comments and the headers of files that were joined."""
    width = len(header)
    for line, record in records:
        # A question may open like a comment, but its row has separators.
        if record == header or (len(record) == 1 < width and record[0].startswith(("# ", "```"))):
            continue
        if len(record) != width:
            if _extent(record) > width:
                raise InputError(
                    f"line {line}: {_extent(record)} cells under {width} headings; "
                    "put quotes round any cell that holds the separator"
                )
            record = (record + [""] * width)[:width]
        yield line, record


def _check_columns(count: int) -> None:
    if count > MAX_COLUMNS:
        raise InputError(f"has more than the limit of {MAX_COLUMNS:,} columns")
