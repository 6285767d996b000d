"""The `Total` and `Average` rows that a spreadsheet has under its results."""

from contextlib import suppress
from math import isclose
from typing import Any

import numpy as np

from litecanary.errors import InputError
from litecanary_gate.readers.tabular import values
from litecanary_gate.readers.tabular.table import Table, key
from litecanary_gate.results import Floats
from litecanary_gate.text import brief

_LABELS = {"total", "totals", "grand_total", "sum", "average", "mean"}
_UNITS = values.SCORE_UNITS | values.COST_UNITS | values.TIME_UNITS


def without_summaries(table: Table) -> Table:
    """An example may be called `sum` too, so a row is left out only if its figures add up."""
    end = len(table.lines)
    while end > 1 and _is_labelled(table, end - 1):
        end -= 1
    for row in range(end, len(table.lines)):
        label, *others = _filled(table, row)
        if not all(_adds_up(_figures([*column[:end], column[row]])) for column in others):
            raise InputError(
                f"line {table.lines[row]}: {brief(label[row])!r} is not the sum or the mean of the rows "
                "above; remove it, or move it up if it is an example"
            )
    return table if end == len(table.lines) else table.where(range(end))


def _is_labelled(table: Table, row: int) -> bool:
    """It opens with a summary's name, which no other row has, and holds no other text."""
    if not (filled := _filled(table, row)):
        return False
    label, *others = filled
    named = isinstance(label[row], str) and key(label[row]) in _LABELS and label.count(label[row]) == 1
    return named and all(_figures([column[row], "0,5"]) is not None for column in others)


def _filled(table: Table, row: int) -> list[list[Any]]:
    return [column for column in table.columns if values.text(column[row])]


def _figures(column: list[Any]) -> Floats | None:
    with suppress(InputError):
        return values.numbers(column, str, _UNITS)
    return None


def _adds_up(figures: Floats | None) -> bool:
    if figures is None:
        return False
    above, stated = figures[:-1][~np.isnan(figures[:-1])], figures[-1]
    sums = above.sum(), above.sum() / max(len(above), 1)
    return bool(np.isnan(stated)) or any(isclose(stated, one, rel_tol=0.005, abs_tol=0.0051) for one in sums)
