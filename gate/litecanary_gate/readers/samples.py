"""What the readers of other tools' results share: a row per answer, gathered into `Results`."""

from collections import Counter
from collections.abc import Sequence
from math import nan
from typing import Any, TypeVar

import msgspec
import numpy as np
from msgspec import Struct

from litecanary.common.hashing import digest
from litecanary.errors import InputError
from litecanary_gate.readers.tabular import column_roles, values
from litecanary_gate.results import Results, Selection
from litecanary_gate.text import brief

T = TypeVar("T")


class Sample(Struct, kw_only=True):
    name: str
    content: str  # a hash of the input
    expected: str = ""  # a hash of what the answer is graded against
    score: float = nan
    metadata: dict[str, Any] = {}
    cost: float | None = None
    latency: float | None = None
    failed: bool = False


def convert(content: object, kind: type[T], place: str = "") -> T:
    """The parts of a tool's JSON that we read, or an error that names the part at fault."""
    try:
        return msgspec.convert(content, kind, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{place}: {error}" if place else str(error)) from None


def gather(samples: Sequence[Sample], selection: Selection, **about: Any) -> Results:
    if not samples:
        raise InputError("holds no results for single examples")
    ids = _distinct_names(samples)
    keys = list(dict.fromkeys(key for sample in samples for key in sample.metadata))

    def metadata(role: str) -> list[Any] | None:
        index = column_roles.find(role, keys, selection)
        return None if index is None else [sample.metadata.get(keys[index]) for sample in samples]

    def place(row: int) -> str:
        return f"example {brief(ids[row])}"

    if "id" in selection.fields and (given := metadata("id")):
        ids = [values.text(name) or default for name, default in zip(given, ids, strict=True)]
    labels = {"content": [a.content for a in samples], "expected": [a.expected for a in samples]}
    if "content" in selection.fields:
        labels["content"] = values.texts(metadata("content") or [""] * len(ids))
    for role in ("slice", "cluster"):
        if (column := metadata(role)) is not None:
            labels[role] = [_label(value) for value in column]
    if (column := metadata("must_pass")) is not None:
        labels["must_pass"] = values.flags(column, place)
    measures = {}
    for role, units in (("cost", values.COST_UNITS), ("latency", values.TIME_UNITS)):
        column = metadata(role) if role in selection.fields else [getattr(sample, role) for sample in samples]
        measures[role] = None if column is None else values.amounts(column, place, {**units, "": 1})
    # Metadata belongs to the example, so a label found there cannot tell two systems' answers apart.
    audit = metadata("audit") if "audit" in selection.fields else None
    return Results(
        ids=ids,
        scores=values.numbers([sample.score for sample in samples], place),
        labels=labels,
        cost=measures["cost"],
        latency=measures["latency"],
        audit=None if audit is None else values.numbers(audit, place),
        errors=np.array([sample.failed for sample in samples]),
        **about,
    )


def _label(value: Any) -> str:
    return ", ".join(sorted(map(values.text, value))) if isinstance(value, list) else values.text(value)


def _distinct_names(samples: Sequence[Sample]) -> list[str]:
    """Answers to one example are repeats. Different examples with one name are told apart by a hash."""
    named = [(values.text(sample.name), (sample.content, sample.expected)) for sample in samples]
    examples = Counter(name for name, _ in set(named))
    return [name if examples[name] == 1 else f"{name} [{digest(example)[:12]}]" for name, example in named]
