"""Results in a plain table: a file per system, a column per system, or a column that names the system."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from litecanary.digests import digest
from litecanary.errors import InputError
from litecanary_gate.readers import cells, roles
from litecanary_gate.readers.tables import Table, key
from litecanary_gate.results import Floats, Results, Selection, brief, choose, some

_NO_ERROR = {"", "0", "false", "no", "none", "null", "nan", "na", "n/a", "-"}


def read_plain(path: Path, table: Table, selection: Selection) -> Results:
    table = _unnested(table)
    table, system = _rows_of_system(table, selection)
    table, scorer = _rows_of_scorer(table, selection)
    column, named = _score_column(table, selection, system is None, scorer is None)
    sheet = _Sheet(table, selection, f"{key(named)}_" if named else "")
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
    )


class _Sheet:
    """A table's columns by role. Where each system has its columns, `prefix` starts this one's."""

    def __init__(self, table: Table, selection: Selection, prefix: str = "") -> None:
        self.table, self.selection, self.prefix = table, selection, prefix

    def find(self, role: str) -> int | None:
        names = self.table.names
        if self.prefix and role in ("audit", "cost", "latency", "error"):
            # A column that both systems share says nothing of how they differ.
            names = [_system_first(name, self.prefix) for name in names]
            return roles.find(role, names, self.selection, self.prefix)
        return roles.find(role, names, self.selection)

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

    def setup(self, role: str) -> str | None:
        """The dataset or judge that a column states. One called `judge` may hold its scores instead."""
        index = self.find(role)
        if index is None or (key(self.table.names[index]) == "judge" and _holds_scores(self.table, index)):
            return None
        stated = sorted(set(cells.texts(self.table.columns[index])) - {""})
        return digest(stated) if len(stated) > 1 else next(iter(stated), None)


def _system_first(name: str, prefix: str) -> str:
    """`cost_new` as `new_cost`."""
    suffix = "_" + prefix[:-1]
    return prefix + key(name).removesuffix(suffix) if key(name).endswith(suffix) else name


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


def _rows_of_system(table: Table, selection: Selection) -> tuple[Table, str | None]:
    if "system" in selection.fields:
        found = [index for index in [roles.find("system", table.names, selection)] if index is not None]
    else:
        found = [index for index, name in enumerate(table.names) if key(name) in roles.SPELLINGS["system"]]
    columns = [cells.texts(table.columns[index]) for index in found]
    varied = [column for column in columns if len(set(column)) > 1]
    ids = _Sheet(table, selection).column("id")
    if not varied or (ids is not None and len(set(map(cells.text, ids))) == len(ids)):
        # One system, though a router may have sent its examples to several models.
        name = next((column[0] for column in columns if column not in varied), None)
        return table, name if name and selection.system in (None, name) else None
    systems = [" ".join(parts) for parts in zip(*varied, strict=True)]
    by_side = selection.side if selection.shared and selection.side in map(str.lower, systems) else None
    system = choose(systems, selection.system or by_side, "system", selection.system_option)
    return table.where([row for row, name in enumerate(systems) if name == system]), system


def _rows_of_scorer(table: Table, selection: Selection) -> tuple[Table, str | None]:
    index = roles.find("scorer", table.names, selection)
    if (
        index is None
        or _holds_scores(table, index)
        or len(set(names := cells.texts(table.columns[index]))) < 2
    ):
        return table, None
    scorer = choose(names, selection.scorer, "scorer", "--scorer")
    return table.where([row for row, name in enumerate(names) if name == scorer]), scorer


def _score_column(
    table: Table, selection: Selection, by_system: bool, by_scorer: bool
) -> tuple[int, str | None]:
    """The column of scores, and the system's name if it took one to find it."""
    keys = [key(name) for name in table.names]
    scorer = selection.scorer if by_scorer else None
    system = selection.system if by_system else None
    if system is None and selection.shared and any(selection.side in name.split("_") for name in keys):
        system = selection.side
    other_roles = roles.KNOWN.difference(roles.SPELLINGS["score"], ["judge"]) | {
        key(name) for name in selection.fields.values()
    }
    free = [index for index, name in enumerate(keys) if name and name not in other_roles]
    if system is None and scorer is None:
        named = [i for i in free if keys[i] in roles.SPELLINGS["score"] or "score" in keys[i].split("_")]
        free = (
            named if len(named) == 1 else [i for i in free if _holds_scores(table, i) or keys[i] == "score"]
        )
    else:
        free = _matching(table, free, system, scorer)
    if not free:
        raise InputError(f"has no column of scores; call it `score`. Its columns: {some(table.names, 20)}")
    names = [table.names[index] for index in free]
    if len({keys[index] for index in free}) < len(free):
        raise InputError(f"two columns have the same name, among {some(names, 20)}; rename one")
    if len(free) > 1:
        options = "--baseline-system and --candidate-system" if selection.shared else selection.system_option
        remedy = "--scorer" if system and not scorer else options if scorer else f"--scorer, or {options}"
        raise InputError(f"holds {len(free)} columns of scores; choose with {remedy}: {some(names, 40)}")
    return free[0], system


def _matching(table: Table, free: list[int], system: str | None, scorer: str | None) -> list[int]:
    """The columns called by the system's name, the scorer's, or both in either order."""
    wanted = [name for name in (system, scorer) if name is not None]
    exact = {key(" ".join(wanted)), key(" ".join(reversed(wanted)))}
    if found := [index for index, name in enumerate(table.names) if key(name) in exact]:
        return [index for index in found if table.names[index] in wanted] or found
    scored = [index for index in free if _holds_scores(table, index)]
    measures = [word for role in ("audit", "cost", "latency", "error") for word in roles.SPELLINGS[role]]
    padded = {index: f"_{key(table.names[index])}_" for index in scored}
    found = [
        index
        for index, name in padded.items()
        if all(f"_{key(word)}_" in name for word in wanted)
        and not any(f"_{word}_" in name for word in measures)
    ]
    if not found:
        listed = some([table.names[index] for index in scored], 40)
        raise InputError(f"has no column of scores for {' and '.join(map(repr, wanted))}; it has {listed}")
    return found


def _holds_scores(table: Table, index: int) -> bool:
    """Most of its first cells that hold anything read as a score."""
    sample = [cell for cell in table.columns[index][:50] if cells.text(cell)]
    return 2 * sum(map(_is_score, sample)) > len(sample)


def _is_score(cell: Any) -> bool:
    try:
        cells.numbers([cell, "0,5"], str)
    except InputError:
        return False
    return True


def _ids(sheet: _Sheet, contents: list[str] | None, score_column: int) -> list[str]:
    table, index = sheet.table, sheet.find("id")
    if index is not None:
        ids = list(map(cells.text, table.columns[index]))
        if all(name.endswith(".0") and name[:-2].isdigit() for name in ids):
            ids = [name[:-2] for name in ids]  # a spreadsheet took them for decimals
    elif contents is not None:
        ids = contents
    elif sheet.prefix and sheet.selection.shared and sheet.find("repeat") is None:
        return [f"line {line}" for line in table.lines]
    else:
        raise InputError(f"has no id column to pair by; name one of {some(table.names, 20)} with --id-field")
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
