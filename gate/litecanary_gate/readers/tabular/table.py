"""CSV, JSON Lines and workbooks as people save them, read into columns with line numbers."""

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
from litecanary_gate.readers.tabular.values import is_text, shared, text
from litecanary_gate.readers.tabular.workbook import Record, is_workbook, read_sheets
from litecanary_gate.text import some

MAX_COLUMNS = 2_000
MAX_CELL = 10_000_000
DELIMITERS = ",;\t|"
_SAMPLE = 40  # rows in which the header is looked for
_CHUNK = 100  # rows; more would start the garbage collector, which walks the whole of every column
_FIGURE = re.compile(r"[-+]?\d[\d.,]*")


@dataclass(frozen=True)
class Table:
    """Cells are text in CSV, and otherwise any value, with None for a missing one. Names may repeat."""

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
        if is_workbook(path):
            table = _from_workbook(path, known)
        else:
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


def _from_workbook(path: Path, known: Collection[str]) -> Table:
    sheets = read_sheets(path)
    headers = {
        name: _header_among([(line, list(map(text, cells))) for line, cells in records[:_SAMPLE]], known)
        for name, records in sheets.items()
    }
    # Notes and charts may have sheets of their own.
    likely = [name for name, (_, header) in headers.items() if _names_known(header, known)] or list(sheets)
    if not likely:
        return Table([], [], [])
    if len(likely) > 1:
        raise InputError(f"has several sheets that could be the table ({some(likely)}); hide all but one")
    header_line, header = headers[likely[0]]
    records = [(line, cells) for line, cells in sheets[likely[0]] if line > header_line]
    width = max([len(header), *(len(cells) for _, cells in records)])
    rows = ((line, cells + [None] * (width - len(cells))) for line, cells in records if cells != header)
    return _from_rows(header + [""] * (width - len(header)), rows)


def _from_csv(path: Path, known: Collection[str]) -> Table:
    csv.field_size_limit(max(MAX_CELL, csv.field_size_limit()))
    _, delimiter, header_line, header = max(
        (_header(path, delimiter, known) for delimiter in DELIMITERS), key=lambda found: found[0]
    )
    return _from_rows(header, _fitted(_records(path, delimiter, after=header_line), header))


def _from_rows(header: list[str], rows: Iterator[Record]) -> Table:
    _check_columns(len(header))
    columns: list[list[Any]] = [[] for _ in header]
    lines = array("q")
    while chunk := list(islice(rows, _CHUNK)):
        numbers, records = zip(*chunk, strict=True)
        lines.extend(numbers)
        check_rows(len(lines))
        for column, cells in zip(columns, zip(*records, strict=True), strict=True):
            column.extend(shared(cells) if is_text(cells) else cells)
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
    line, header = _header_among(sample, known)
    agreement = sum(len(record) == len(header) for _, record in sample) / len(sample)
    return (_names_known(header, known), _extent(header) > 1, agreement, len(header)), delimiter, line, header


def _header_among(sample: list[tuple[int, list[str]]], known: Collection[str]) -> tuple[int, list[str]]:
    """The first row as wide as the data, unless another has more known names."""
    usual = median_high(_extent(record) for _, record in sample)
    line, header = next(found for found in sample if _extent(found[1]) >= usual)
    named_line, named = max(sample, key=lambda found: _names_known(found[1], known))
    # A single known column name in a later row is more likely a word in the data.
    if _names_known(named, known) > max(_names_known(header, known), named_line > line):
        return named_line, named
    return line, header


def _names_known(record: list[str], known: Collection[str]) -> int:
    keys = {key(cell[:100]) for cell in record[:MAX_COLUMNS]}
    return 0 if any(_FIGURE.fullmatch(cell) for cell in record) else len(keys.intersection(known))


def _extent(record: list[str]) -> int:
    return max(index for index, cell in enumerate(record, 1) if cell.strip())


def _fitted(records: Iterable[tuple[int, list[str]]], header: list[str]) -> Iterator[tuple[int, list[str]]]:
    """The records at the header's width, less comments and the headers of files that were joined."""
    width = len(header)
    for line, record in records:
        # A question may begin with "# " too, but its row has several cells.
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
