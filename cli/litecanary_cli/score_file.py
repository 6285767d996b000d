"""Scores from a table: one of your own, or an export from Langfuse."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from math import isnan
from pathlib import Path
from typing import Any

from litecanary.errors import InputError
from litecanary.models.scores import ID_FIELDS, Score
from litecanary_gate.readers.files import naming
from litecanary_gate.readers.tabular import values
from litecanary_gate.readers.tabular.table import Table, key, read_table

# Each role's columns, the likeliest first. `id` counts only alone: in Langfuse it is the score's own.
_COLUMNS = {
    "request_id": ("request_id", "x_litecanary_request_id", "litecanary_request_id"),
    "response_id": ("response_id", "completion_id"),
    "call_id": ("call_id", "litellm_call_id", "x_litellm_call_id"),
    "trace_id": ("trace_id",),
    "session_id": ("session_id", "litellm_session_id"),
    "score": ("score", "value"),
    "name": ("name",),
    "time": ("timestamp", "created_at"),
    **{name: (name,) for name in ("id", "observation_id", "data_type")},
}
# What a feedback button stores. In an evaluation's table, such words can be a classifier's answers instead.
_VOTES = {
    **dict.fromkeys(("👍", "up", "thumbs_up", "positive", "like", "helpful"), "yes"),
    **dict.fromkeys(("👎", "down", "thumbs_down", "negative", "dislike", "not_helpful"), "no"),
}
_GENERATION = re.compile(r"time-[\d-]+_(.+)")  # how LiteLLM names a generation for Langfuse 2 and 3


def read_scores(
    path: Path, names: Mapping[str, str], scale: tuple[float, float] | None
) -> list[tuple[int, Score]]:
    """Each with its line, oldest first. `names` maps the file's names to signals."""
    table = read_table(path, {name for spellings in _COLUMNS.values() for name in spellings})
    with naming(path):
        columns = {role: cells for role in _COLUMNS if (cells := _column(table, role)) is not None}
        blank = [""] * len(table.lines)
        texts = {
            role: ["" if cell is None else values.text(cell) for cell in cells]
            for role, cells in columns.items()
        }
        ids = _ids(texts)
        if not ids or "score" not in columns:
            raise InputError(
                f"needs a column `score` or `value`, and one of {', '.join(ID_FIELDS)}; "
                f"it has {', '.join(table.names[:20])}"
            )
        signals = [names.get(name, name) or "quality" for name in texts.get("name", blank)]
        numbers = _numbers(table, columns["score"], texts, signals, {"quality", *names.values()}, scale)
        subjects = list(zip(signals, *ids.values(), strict=True))
        order = _oldest_first(texts.get("time", blank), subjects, table.lines)
    return [
        (
            table.lines[row],
            Score(
                score=numbers[row],
                name=signals[row],
                **{role: cells[row] or None for role, cells in ids.items()},
            ),
        )
        for row in order
    ]


def _column(table: Table, role: str) -> list[Any] | None:
    keys = [key(name) for name in table.names]
    for name in _COLUMNS[role]:
        if keys.count(name) > 1:
            raise InputError(f"has two columns called {name}: remove one")
        if name in keys:
            return table.columns[keys.index(name)]
    return None


def _ids(texts: Mapping[str, list[str]]) -> dict[str, list[str]]:
    ids = {
        role: ["" if cell == "\\N" else cell for cell in texts[role]] for role in ID_FIELDS if role in texts
    }
    if "observation_id" in texts and "response_id" not in ids:
        ids["response_id"] = [
            found[1] if (found := _GENERATION.fullmatch(cell)) else "" for cell in texts["observation_id"]
        ]
    return ids or ({"request_id": texts["id"]} if "id" in texts else {})


def _numbers(
    table: Table,
    cells: list[Any],
    texts: Mapping[str, list[str]],
    signals: list[str],
    scaled: set[str],
    scale: tuple[float, float] | None,
) -> list[float | None]:
    """None where a row has no number. A category's `value` is only a code, and 0 where it has none."""
    kinds = texts.get("data_type", [""] * len(cells))
    usable = [
        _VOTES.get(text.lower().replace(" ", "_"), cell)
        if kind.upper() in ("", "NUMERIC", "BOOLEAN")
        else None
        for cell, text, kind in zip(cells, texts["score"], kinds, strict=True)
    ]
    numbers = values.numbers(usable, lambda row: f"line {table.lines[row]}", values.SCORE_UNITS).tolist()
    # On a scale of 1 to 5, the worst score would otherwise be taken as the best, and all the others refused.
    beyond = {signals[row]: row for row, number in enumerate(numbers) if number < 0 or number > 1}
    if not scale and (off_scale := beyond.keys() & scaled):
        row = beyond[min(off_scale)]
        raise InputError(
            f"line {table.lines[row]}: the score {numbers[row]:g} is not from 0 to 1, so nothing was sent. "
            "Give the worst and the best score, as in --scale 1:5; --scale 0:1 skips such rows"
        )
    found: list[float | None] = []
    for number, text, signal, kind in zip(numbers, texts["score"], signals, kinds, strict=True):
        is_boolean = kind.upper() == "BOOLEAN" or not any(map(str.isdigit, text))
        worst, best = scale if scale and signal in scaled and not is_boolean else (0, 1)
        is_off_scale = signal in beyond and signal not in scaled
        found.append(None if isnan(number) or is_off_scale else (number - worst) / (best - worst) + 0.0)
    return found


def _oldest_first(times: list[str], subjects: list[tuple[str, ...]], lines: Sequence[int]) -> list[int]:
    """The latest of an answer's scores counts. In a file with no times, that is the last."""
    counts = Counter(subjects)

    def moment(row: int) -> float:
        try:
            time = datetime.fromisoformat(times[row].strip('"'))
        except ValueError:
            if counts[subjects[row]] == 1 or not any(subjects[row][1:]):
                return 0.0
            raise InputError(
                f"line {lines[row]}: its answer has several scores, and {times[row][:40]!r} does not say "
                "which is the latest: write times as in 2031-05-04 12:00:00, or remove the column"
            ) from None
        return time.replace(tzinfo=time.tzinfo or UTC).timestamp()

    return sorted(range(len(times)), key=moment if any(times) else None)
