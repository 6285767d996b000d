"""The results that `litecanary eval` writes."""

from collections.abc import Iterator
from contextlib import suppress
from sys import intern
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct

from litecanary.errors import InputError
from litecanary_gate.readers.answers import convert
from litecanary_gate.readers.files import CutShort
from litecanary_gate.results import Results, Selection

FORMAT_KEY = "litecanary_eval"

Share = Annotated[float, Meta(ge=0, le=1)]
Amount = Annotated[float, Meta(ge=0, le=1e15)]


class _Header(Struct):
    version: str
    dataset: str
    examples: int
    repeats: int
    alias: str | None = None
    version_hash: str | None = None
    judge: str | None = None


class _Row(Struct, gc=False):
    id: str | int
    score: Share | None
    repeat: int = 0
    content: str | None = None
    slice: str | None = None
    cluster: str | None = None
    must_pass: bool | None = None
    cost: Amount | None = None
    latency: Amount | None = None
    audit: Share | None = None
    error: str | None = None


def read_native(first: dict[str, Any], rest: Iterator[tuple[int, Any]], selection: Selection) -> Results:
    if first[FORMAT_KEY] != 1:
        raise InputError(f"is in format {first[FORMAT_KEY]!r}, which this release of litecanary cannot read")
    header = convert(first, _Header, "line 1")
    by_repeat: dict[int, dict[str, _Row]] = {}
    with suppress(CutShort):  # a run that was killed: the count below reports it
        for line, content in rest:
            row = convert(content, _Row, f"line {line}")
            row.content = row.content and intern(row.content)  # shared with the other run's
            by_repeat.setdefault(row.repeat, {})[str(row.id)] = row  # on resume, the later row stands
    rows = [row for repeat in by_repeat.values() for row in repeat.values()]
    planned = header.examples * header.repeats
    if len(rows) > planned:
        raise InputError(f"has {len(rows):,} results, though its first line announces {planned:,}")
    labels = {
        "content": [row.content or "" for row in rows],
        "slice": [row.slice or "" for row in rows],
        "cluster": [row.cluster or "" for row in rows],
        "must_pass": ["1" if row.must_pass else "0" for row in rows],
    }
    if renamed := [role for role, name in selection.fields.items() if name not in (role, "none")]:
        raise InputError(f"takes its {renamed[0]} from the evaluation set, so no other field can be named")
    ignored = {role for role, name in selection.fields.items() if name == "none"}
    measures = {
        role: np.array([getattr(row, role) for row in rows], float)
        for role in {"cost", "latency", "audit"} - ignored
    }
    return Results(
        format="litecanary",
        system=header.version,
        alias=header.alias,
        version_hash=header.version_hash,
        dataset=header.dataset,
        judge=header.judge,
        ids=[name for repeat in by_repeat.values() for name in repeat],
        scores=np.array([row.score for row in rows], float),
        labels={role: column for role, column in labels.items() if role not in ignored},
        cost=measures.get("cost"),
        latency=measures.get("latency"),
        audit=measures.get("audit"),
        errors=np.array([bool(row.error) for row in rows], bool),
        gaps=[f"was cut short at {len(rows):,} of {planned:,} results"] if len(rows) < planned else [],
    )
