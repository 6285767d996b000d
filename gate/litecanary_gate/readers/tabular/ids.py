"""What the rows of a plain table are paired by."""

from collections import Counter

from litecanary.errors import InputError
from litecanary_gate.readers.tabular import values
from litecanary_gate.readers.tabular.sheet import Sheet
from litecanary_gate.readers.tabular.table import key
from litecanary_gate.text import brief, some


def id_column(sheet: Sheet) -> int | None:
    """None where rows pair by their content."""
    table, index = sheet.table, sheet.find("id")
    if index is not None or sheet.find("content") is not None:
        return index
    # Benchmarks have names of their own, such as `instance_id`.
    named = [
        i for i, name in enumerate(table.names) if key(name).endswith("_id") and i != sheet.find("cluster")
    ]
    repeats = values.texts(sheet.column("repeat") or [""] * len(table.lines))
    rows = {i: set(zip(values.texts(table.columns[i]), repeats, strict=True)) for i in named}
    distinct = [i for i in named if len(rows[i]) == len(table.lines)]
    if len(distinct) == 1 and "id" not in sheet.selection.fields:
        return distinct[0]
    names = some([name for name in table.names if name], 20)
    raise InputError(f"has no column `id` to pair by; add one, or name one with --id-field: {names}")


def example_ids(sheet: Sheet, contents: list[str] | None, scores: int) -> list[str]:
    table = sheet.table
    if (
        sheet.stems
        and sheet.selection.shared
        and all(sheet.find(role) is None for role in ("id", "content", "repeat"))
    ):
        return [f"line {line}" for line in table.lines]
    if (index := id_column(sheet)) is None:
        ids = contents or []
    else:
        ids = list(map(values.text, table.columns[index]))
        if all(name.endswith(".0") and name[:-2].isdigit() for name in ids):
            ids = [name[:-2] for name in ids]  # a spreadsheet took them for decimals
    if "" in ids:
        raise InputError(f"line {table.lines[ids.index('')]}: the example has no id")
    if index is not None and len(set(ids)) < len(ids):
        _check_repeats(sheet, ids, scores)
    return ids


def _check_repeats(sheet: Sheet, ids: list[str], scores: int) -> None:
    """Rows that share an id are averaged, so they must be repeats, not copies or different systems."""
    table, repeats = sheet.table, sheet.column("repeat")
    times = set(Counter(ids).values())
    if repeats is None and len(times) == 1:
        for index, column in enumerate(table.columns):
            texts = values.texts(column)
            parts_rows = {len(set(texts))} == times and len(set(zip(ids, texts, strict=True))) == len(ids)
            if parts_rows and index != scores:
                raise InputError(
                    f"rows with the same id differ in {brief(table.names[index])!r}; "
                    "say what it is with --repeat-field or --system-field"
                )
        return
    seen: dict[tuple[str, str], int] = {}
    for line, name, repeat in zip(table.lines, ids, values.texts(repeats or [""] * len(ids)), strict=True):
        if (first := seen.setdefault((name, repeat), line)) != line:
            raise InputError(
                f"lines {first} and {line} both hold {brief(name)!r}; "
                "remove one, or number the repeats in a column called `repeat`"
            )
