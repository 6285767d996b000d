"""Results in a plain table: a file per system, a column per system, or a column that names the system."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from litecanary.common.hashing import digest
from litecanary.errors import InputError
from litecanary_gate.readers.tabular import column_roles
from litecanary_gate.readers.tabular import score_column as choices
from litecanary_gate.readers.tabular import values as cells
from litecanary_gate.readers.tabular.table import Table, key
from litecanary_gate.readers.tabular.total_rows import without_summaries
from litecanary_gate.results import Floats, Results, Selection
from litecanary_gate.text import brief, some

_NO_ERROR = {"", "0", "0.0", "false", "no", "none", "null", "nan", "na", "n/a", "-"}
# Words by which a column that we do not know may still hold what a check needs.
_HINTS = {
    "must_pass": {"must", "critical", "mandatory"},
    "cost": {"cost", "price", "usd"},
    "latency": {"latency", "duration", "elapsed", "ms", "seconds"},
}


def read_plain(path: Path, table: Table, selection: Selection) -> Results:
    if len(table.lines) == 1 and all(isinstance(column[0], dict | list) for column in table.columns):
        raise InputError(
            "is one JSON object; write an array or a line for each example (in pandas, orient='records')"
        )
    table = _unnested(without_summaries(table))
    table, system = choices.rows_of_system(table, selection)
    table, scorer = choices.rows_of_scorer(table, selection)
    column, named = choices.score_column(table, selection, system is None, scorer is None)
    stems = [
        choices.system_stem(table.names[column], selection.scorer),
        key(selection.system or selection.side),
    ]
    sheet = _Sheet(table, selection, stems if named else [])
    labels = {
        role: cells.texts(values)
        for role in ("content", "expected", "slice", "cluster")
        if (values := sheet.column(role)) is not None
    }
    if (index := sheet.find("must_pass")) is not None:
        labels["must_pass"] = cells.flags(table.columns[index], sheet.place(index))
    audit, errors = sheet.find("audit"), sheet.column("error")
    return Results(
        system=named or system or path.stem,
        scorer=scorer or table.names[column],
        ids=_ids(sheet, labels.get("content"), column),
        scores=cells.numbers(table.columns[column], sheet.place(column)),
        labels=labels,
        cost=sheet.amounts("cost", cells.COST_UNITS),
        latency=sheet.amounts("latency", cells.TIME_UNITS),
        audit=None if audit is None else cells.numbers(table.columns[audit], sheet.place(audit)),
        errors=None if errors is None else np.array([cells.text(e).lower() not in _NO_ERROR for e in errors]),
        dataset=sheet.setup("dataset"),
        judge=sheet.setup("judge"),
        notes=list(sheet.overlooked()),
    )


class _Sheet:
    """A table's columns by role. Where each system has its own columns, `stems` are this one's names."""

    def __init__(self, table: Table, selection: Selection, stems: list[str]) -> None:
        self.table, self.selection, self.stems = table, selection, stems

    def find(self, role: str) -> int | None:
        if not (self.stems and role in column_roles.PER_SYSTEM):
            return column_roles.find(role, self.table.names, self.selection)
        # A column that both systems share says nothing of how they differ.
        for stem in self.stems:
            names = [_system_first(name, stem) for name in self.table.names]
            if (index := column_roles.find(role, names, self.selection, f"{stem}_")) is not None:
                return index
        if self.selection.fields.get(role, "none") != "none":
            wanted = f"{self.stems[-1]}_{self.selection.fields[role]}"
            raise InputError(f"has no column {wanted!r} for {column_roles.option(role)}")
        return None

    def column(self, role: str) -> list[Any] | None:
        index = self.find(role)
        return None if index is None else self.table.columns[index]

    def place(self, index: int) -> cells.Place:
        return lambda row: f"line {self.table.lines[row]}, column {brief(self.table.names[index])}"

    def amounts(self, role: str, units: Mapping[str, float]) -> Floats | None:
        if (index := self.find(role)) is None:
            return None
        in_ms = {"ms", "milliseconds"} & set(key(self.table.names[index]).split("_"))
        return cells.amounts(
            self.table.columns[index], self.place(index), {**units, "": 0.001 if in_ms else 1}
        )

    def overlooked(self) -> Iterator[str]:
        for role, words in _HINTS.items():
            names = [name for name in self.table.names if words.intersection(key(name).split("_"))]
            if names and role not in self.selection.fields and self.find(role) is None:
                own = self.stems and role in column_roles.PER_SYSTEM
                remedy = (
                    f"each system needs a column SYSTEM_{role}" if own else f"see {column_roles.option(role)}"
                )
                yield f"No {role} was read from {some(names, 3)}; {remedy}."

    def setup(self, role: str) -> str | None:
        """The dataset or judge that a column states. One called `judge` may hold its scores instead."""
        index = self.find(role)
        if index is None or (
            key(self.table.names[index]) == "judge" and choices.holds_scores(self.table, index)
        ):
            return None
        stated = sorted(set(cells.texts(self.table.columns[index])) - {""})
        return digest(stated) if len(stated) > 1 else next(iter(stated), None)


def _system_first(name: str, stem: str) -> str:
    """`cost_new` as `new_cost`."""
    return f"{stem}_{key(name).removesuffix(f'_{stem}')}" if key(name).endswith(f"_{stem}") else name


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


def _ids(sheet: _Sheet, contents: list[str] | None, score_column: int) -> list[str]:
    table, index = sheet.table, sheet.find("id")
    if index is not None:
        ids = list(map(cells.text, table.columns[index]))
        if all(name.endswith(".0") and name[:-2].isdigit() for name in ids):
            ids = [name[:-2] for name in ids]  # a spreadsheet took them for decimals
    elif contents is not None:
        ids = contents
    elif sheet.stems and sheet.selection.shared and sheet.find("repeat") is None:
        return [f"line {line}" for line in table.lines]
    else:
        names = some([name for name in table.names if name], 20)
        raise InputError(f"has no column `id` to pair by; add one, or name one with --id-field: {names}")
    if "" in ids:
        raise InputError(f"line {table.lines[ids.index('')]}: the example has no id")
    if index is not None and len(set(ids)) < len(ids):
        _refuse_false_repeats(sheet, ids, score_column)
    return ids


def _refuse_false_repeats(sheet: _Sheet, ids: list[str], score_column: int) -> None:
    """Rows that share an id are averaged, so they must be repeats, not copies or different systems."""
    table, repeats = sheet.table, sheet.column("repeat")
    times = set(Counter(ids).values())
    if repeats is None and len(times) == 1:
        for index, column in enumerate(table.columns):
            values = cells.texts(column)
            parts_rows = {len(set(values))} == times and len(set(zip(ids, values, strict=True))) == len(ids)
            if parts_rows and index != score_column:
                raise InputError(
                    f"rows with the same id differ in {brief(table.names[index])!r}; "
                    "say what it is with --repeat-field or --system-field"
                )
        return
    seen: dict[tuple[str, str], int] = {}
    for line, name, repeat in zip(table.lines, ids, cells.texts(repeats or [""] * len(ids)), strict=True):
        if (first := seen.setdefault((name, repeat), line)) != line:
            raise InputError(
                f"lines {first} and {line} both hold {brief(name)!r}; "
                "remove one, or number the repeats in a column called `repeat`"
            )
