"""Cells as people type them, turned into numbers, flags and text."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import chain
from math import isinf, nan
from typing import Any

import msgspec
import numpy as np

from litecanary.errors import InputError
from litecanary_gate.results import Floats
from litecanary_gate.text import brief

Place = Callable[[int], str]  # says where a column's nth cell is, for a message

_YES = ("true", "t", "yes", "y", "pass", "passed", "correct", "success", "ok", "✓", "✔", "✅", "wahr", "vrai")
_NO = ("false", "f", "no", "n", "fail", "failed", "incorrect", "failure", "✗", "✘", "❌", "falsch", "faux")
_BLANK = ("", "-", "–", "—", "na", "n/a", "#n/a", "nan", "null", "none")
_WORDS = dict.fromkeys(_YES, 1.0) | dict.fromkeys(_NO, 0.0) | dict.fromkeys(_BLANK, nan)
_NUMBER = re.compile(r"([$€£]?) ?([+-]?[\d.,][\d., ']*(?:e[+-]?\d+)?) ?([a-z%$€£]*)")
_GROUPED = {mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ",."}

SCORE_UNITS = {"": 1.0, "%": 0.01}
COST_UNITS = dict.fromkeys(("", "$", "€", "£", "usd", "eur"), 1.0)
TIME_UNITS = {"ms": 0.001, "s": 1.0, "sec": 1.0, "seconds": 1.0}


def text(cell: Any) -> str:
    if isinstance(cell, str):
        return (
            cell.strip()
            if cell.isascii()
            else unicodedata.normalize("NFC", cell).replace("\xa0", " ").strip()
        )
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "" if cell is None or cell != cell else msgspec.json.encode(cell, order="sorted").decode()


def texts(cells: Sequence[Any]) -> list[str]:
    if not is_text(cells):  # 1 and True are equal, but read differently
        return shared(list(map(text, cells)))
    return list(map(cache(text), cells))


def is_text(cells: Iterable[Any]) -> bool:
    return set(map(type, cells)) == {str}


def shared(labels: Sequence[str]) -> list[str]:
    """Equal labels become one string, which saves most of the memory of a large file's slices."""
    known: dict[str, str] = {}
    return list(map(known.setdefault, labels, labels))


def numbers(cells: Sequence[Any], place: Place, units: Mapping[str, float] = SCORE_UNITS) -> Floats:
    """NaN for a blank. `units` gives the factor for each unit that a cell may carry, and "" for none."""
    with suppress(ValueError, TypeError, OverflowError):
        plain = np.array(cells, np.float64)
        if plain.ndim == 1 and not np.isinf(plain).any() and not _points_may_group(cells, plain):
            return plain * units[""]
    written = texts(cells)
    spelled = {
        cell: unicodedata.normalize("NFKC", cell).casefold().replace("−", "-") for cell in set(written)
    }
    parts = {cell: _NUMBER.fullmatch(spelling) for cell, spelling in spelled.items()}
    decimal = _decimal_mark([match[2].strip() for match in parts.values() if match])
    values: dict[str, float] = {}
    for cell in dict.fromkeys(written):
        try:
            match, word = parts[cell], spelled[cell].removesuffix(".")
            values[cell] = _WORDS[word] if word in _WORDS else _number(match, decimal, units)
        except ValueError as error:
            reason = (
                error if isinstance(error, InputError) else "is not a number, nor a word for pass or fail"
            )
            raise InputError(f"{place(written.index(cell))}: {brief(cell, 40)!r} {reason}") from None
    return np.fromiter(map(values.__getitem__, written), np.float64, len(written))


def amounts(cells: Sequence[Any], place: Place, units: Mapping[str, float]) -> Floats:
    values = numbers(cells, place, units)
    if len(wrong := np.flatnonzero((values < 0) | (values > 1e15))):
        raise InputError(f"{place(int(wrong[0]))}: {values[wrong[0]]:g} is not a possible cost or time")
    return values


def flags(cells: Sequence[Any], place: Place) -> list[str]:
    """Yes as "1", and no or a blank as "0"."""
    values = np.nan_to_num(numbers(["1" if cell in ("x", "X") else cell for cell in cells], place))
    if len(wrong := np.flatnonzero((values != 0) & (values != 1))):
        raise InputError(f"{place(int(wrong[0]))}: {values[wrong[0]]:g} should be yes or no")
    return ["1" if value else "0" for value in values.tolist()]


def _points_may_group(cells: Sequence[Any], values: Floats) -> bool:
    """As in 980 beside 1.250, with no other kind of point in the column."""
    if not (values >= 100).any():
        return False
    pointed = (cell.strip() for cell in cells if isinstance(cell, str) and "." in cell)
    first = next(pointed, None)
    return first is not None and all(map(_GROUPED["."].fullmatch, chain([first], pointed)))


def _decimal_mark(written: list[str]) -> str | None:
    """The column's decimal mark, or None if its marks could also be thousands separators."""
    last = [(number, max(",.", key=number.rfind)) for number in written if "," in number or "." in number]
    if sure := {mark for number, mark in last if not _GROUPED[mark].fullmatch(number)}:
        return "," if "," in sure else "."
    hundreds = any(len(number) == 3 and number.isdigit() for number in written)
    return None if hundreds or any(mark == "," for _, mark in last) else "."


def _number(match: re.Match[str] | None, decimal: str | None, units: Mapping[str, float]) -> float:
    if match is None or (unit := match[1] + match[3]) not in units:
        raise ValueError
    digits = re.sub(r"[ '](?=\d{3})", "", match[2].strip())
    if decimal is None and ("," in digits or "." in digits):
        raise InputError("could hold decimals or thousands; write it like 1234, or like 1.2340")
    grouping = "." if decimal == "," else ","
    if _GROUPED[grouping].fullmatch(digits.partition(decimal or ".")[0]):
        digits = digits.replace(grouping, "")
    if isinf(value := float(digits.replace(",", "."))):
        raise ValueError
    return value * units[unit]
