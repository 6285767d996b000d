"""Results in a plain table: a file per system, a column per system, or a column that names the system."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from litecanary.errors import InputError
from litecanary_gate.readers.tabular import column_roles, score_column, values
from litecanary_gate.readers.tabular.ids import example_ids, id_column
from litecanary_gate.readers.tabular.sheet import Sheet
from litecanary_gate.readers.tabular.table import Table, key
from litecanary_gate.readers.tabular.total_rows import without_summaries
from litecanary_gate.results import Results, Selection

T = TypeVar("T")


def read_plain(path: Path, table: Table, selection: Selection) -> Results:
    if len(table.lines) == 1 and all(isinstance(column[0], dict | list) for column in table.columns):
        raise InputError(
            "is one JSON object; write an array or a line for each example (in pandas, orient='records')"
        )
    table = _unnested(without_summaries(table))
    try:
        return _read(path, table, selection)
    except InputError as error:
        faults = dict.fromkeys([str(error), *_missing_options(table, selection)])
        raise InputError(". Also: ".join(faults)) from None


def _missing_options(table: Table, selection: Selection) -> list[str]:
    """Every option that the table needs, so that the user can add them all at once."""
    faults: list[str] = []

    def attempt(step: Callable[..., T], *arguments: Any) -> T | None:
        try:
            return step(*arguments)
        except InputError as error:
            faults.append(str(error))
            return None

    by_system = attempt(score_column.rows_of_system, table, selection)
    by_scorer = attempt(score_column.rows_of_scorer, table, selection)
    # If the rows hold several systems or scorers, the option selects rows and not a column.
    in_columns = [chosen is not None and chosen[1] is None for chosen in (by_system, by_scorer)]
    found = attempt(score_column.find, table, selection, *in_columns)
    sheet = Sheet(table, selection, [])
    for role in column_roles.NAMEABLE:
        if role != "system" and not (role in column_roles.PER_SYSTEM and selection.shared):
            attempt(sheet.find, role)
    if not (selection.shared and in_columns[0]):  # systems side by side pair by their row
        # Whether a column tells examples apart shows only among one system's rows.
        rows = by_system[0] if by_system else table
        attempt(id_column, Sheet(rows, selection, []))
    if found and faults:
        attempt(score_column.check_scale, table, found[0], selection)
    return faults


def _read(path: Path, table: Table, selection: Selection) -> Results:
    table, system = score_column.rows_of_system(table, selection)
    table, scorer = score_column.rows_of_scorer(table, selection)
    column, named = score_column.find(table, selection, system is None, scorer is None)
    score_column.check_direction(scorer or table.names[column], selection)
    stems = [
        score_column.system_stem(table.names[column], selection.scorer),
        key(selection.system or selection.side),
    ]
    sheet = Sheet(table, selection, stems if named else [])
    labels = {
        role: values.texts(cells)
        for role in ("content", "expected", "slice", "cluster")
        if (cells := sheet.column(role)) is not None
    }
    if (index := sheet.find("must_pass")) is not None:
        labels["must_pass"] = values.flags(table.columns[index], sheet.place(index))
    audit, scores = sheet.find("audit"), values.numbers(table.columns[column], sheet.place(column))
    if (ungraded := sheet.marked("grader_error")) is not None:
        scores[ungraded] = np.nan
    return Results(
        system=named or system or path.stem,
        scorer=scorer or table.names[column],
        ids=example_ids(sheet, labels.get("content"), column),
        scores=scores,
        labels=labels,
        cost=sheet.amounts("cost", values.COST_UNITS),
        latency=sheet.amounts("latency", values.TIME_UNITS),
        audit=None if audit is None else values.numbers(table.columns[audit], sheet.place(audit)),
        errors=sheet.marked("error"),
        dataset=sheet.setup("dataset"),
        judge=sheet.setup("judge"),
        notes=list(sheet.overlooked()),
    )


def _unnested(table: Table) -> Table:
    """JSON rows often keep their slice under `metadata`, and several scores under `scores`."""
    names, columns = list(table.names), list(table.columns)
    for name, column in zip(table.names, table.columns, strict=True):
        if key(name) in ("metadata", "meta", "scores", "metrics"):
            nested = [cell if isinstance(cell, dict) else {} for cell in column]
            for inner in list(dict.fromkeys(inner for cell in nested for inner in cell))[:100]:
                names.append(f"{name}.{inner}" if key(inner) in map(key, names) else inner)
                columns.append([cell.get(inner) for cell in nested])
    return Table(names, columns, table.lines)
