"""The rows of an Excel workbook's sheets."""

import warnings
from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from litecanary.errors import InputError
from litecanary_gate.readers.files import MAX_DOCUMENT_BYTES, check_size

MAX_CELLS = 20_000_000  # the empty ones to the left of a value, or above it, included

Record = tuple[int, list[Any]]  # a row's number, and its cells


def is_workbook(path: Path) -> bool:
    with suppress(BadZipFile):
        if path.is_file():
            with ZipFile(path) as archive:
                return "xl/workbook.xml" in archive.namelist()
    return path.suffix.lower() == ".xlsx"


def read_sheets(path: Path) -> dict[str, list[Record]]:
    """The visible sheets that hold anything. A formula counts as the value that was saved with it."""
    from openpyxl import load_workbook  # slow to import

    try:
        with ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        check_size(unpacked, MAX_DOCUMENT_BYTES, "unpacked, the workbook")
        with (
            warnings.catch_warnings(action="ignore"),  # of styles and extensions that are not read
            path.open("rb") as file,
            closing(load_workbook(file, read_only=True, data_only=True)) as book,
        ):
            visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            return {sheet.title: records for sheet in visible if (records := list(_records(sheet)))}
    except (InputError, FileNotFoundError, PermissionError):
        raise
    except Exception as error:  # openpyxl lets through whatever a damaged part raises
        raise InputError(f"is damaged, locked with a password or not an .xlsx workbook: {error}") from None


def _records(sheet: Any) -> Iterator[Record]:
    sheet.reset_dimensions()  # some programs state too small a size, which would cut rows off
    count = 0
    for number, row in enumerate(sheet.iter_rows(), 1):
        if (count := count + len(row) + 1) > MAX_CELLS:
            raise InputError(f"has a sheet of more than the limit of {MAX_CELLS:,} cells")
        cells = [None if cell.value is None else _value(cell) for cell in row]
        while cells and cells[-1] is None:
            cells.pop()
        if cells:
            yield number, cells


def _value(cell: Any) -> Any:
    """A number stays one, so that its decimal mark is never in doubt; the rest is as it was typed."""
    match value := cell.value:
        case str():
            return value if value.strip() else None
        case bool():
            return str(value).upper()
        case datetime() | date() | time() | timedelta():
            return str(value).removesuffix(" 00:00:00")
    return f"{value * 100:.12g}%" if cell.number_format.endswith("%") else value
