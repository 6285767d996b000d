"""One system's columns of a plain table, by role."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from litecanary.common.hashing import digest
from litecanary.errors import InputError
from litecanary_gate.readers.tabular import column_roles, score_column, values
from litecanary_gate.readers.tabular.table import Table, key
from litecanary_gate.results import Flags, Floats, Selection
from litecanary_gate.text import brief, some

_NO_ERROR = {"", "0", "0.0", "false", "no", "none", "null", "nan", "na", "n/a", "-"}
# Words by which a column that we do not know may still hold what a check needs.
_HINTS = {
    "must_pass": {"must", "critical", "mandatory"},
    "cost": {"cost", "price", "usd"},
    "latency": {"latency", "duration", "elapsed", "ms", "seconds"},
}


class Sheet:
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

    def marked(self, role: str) -> Flags | None:
        """The rows that have an error in this column."""
        cells = self.column(role)
        return (
            None
            if cells is None
            else np.array([values.text(cell).lower() not in _NO_ERROR for cell in cells])
        )

    def place(self, index: int) -> values.Place:
        return lambda row: f"line {self.table.lines[row]}, column {brief(self.table.names[index])}"

    def amounts(self, role: str, units: Mapping[str, float]) -> Floats | None:
        if (index := self.find(role)) is None:
            return None
        in_ms = {"ms", "milliseconds"} & set(key(self.table.names[index]).split("_"))
        return values.amounts(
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
            key(self.table.names[index]) == "judge" and score_column.holds_scores(self.table, index)
        ):
            return None
        stated = sorted(set(values.texts(self.table.columns[index])) - {""})
        return digest(stated) if len(stated) > 1 else next(iter(stated), None)


def _system_first(name: str, stem: str) -> str:
    """`cost_new` as `new_cost`."""
    return f"{stem}_{key(name).removesuffix(f'_{stem}')}" if key(name).endswith(f"_{stem}") else name
