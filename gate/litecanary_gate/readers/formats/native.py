"""The results that `litecanary eval` writes."""

from array import array
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from sys import intern
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct

from litecanary.common.serialization import FORMAT
from litecanary.errors import InputError
from litecanary.grading.trust import JudgeTrust
from litecanary_gate.readers.files import CutShort
from litecanary_gate.readers.samples import convert
from litecanary_gate.readers.tabular.column_roles import option
from litecanary_gate.readers.tabular.values import shared
from litecanary_gate.results import Results, Selection

FORMAT_KEY = "litecanary_eval"
_CHUNK = 200  # rows

Share = Annotated[float, Meta(ge=0, le=1)]
Tally = Annotated[int, Meta(ge=0, le=10**6)]
Amount = Annotated[float, Meta(ge=0, le=1e15)]


class Header(Struct, kw_only=True):
    """The first line."""

    litecanary_eval: int = FORMAT
    alias: str | None = None
    version: str
    version_hash: str | None = None
    dataset: str
    judge: str | None = None
    examples: int
    repeats: int


class Row(Struct, kw_only=True, gc=False):
    """One answer, which replaces any earlier one with its id and repeat."""

    id: str | int
    repeat: int = 0
    content: str | None = None
    slice: str | None = None
    cluster: str | None = None
    must_pass: bool | None = None
    score: Share | None
    cost: Amount | None = None
    latency: Amount | None = None
    error: str | None = None  # the call failed, which scores 0
    output: str | None = None
    note: str | None = None
    audit: Share | None = None  # a trusted label, which a person may fill in
    caught: Tally = 0  # known-bad answers, made from this one, that the judge told from it
    missed: Tally = 0

    @property
    def judge_trust(self) -> JudgeTrust:
        trust = JudgeTrust(self.caught, self.missed)
        if self.audit is None or self.score in (None, 0.5) or self.note is None:  # only a judge leaves a note
            return trust
        assert self.score is not None
        return trust + JudgeTrust.of_label(self.audit >= 0.5, (self.audit >= 0.5) == (self.score > 0.5))


def read_native(first: dict[str, Any], rest: Iterator[tuple[int, Any]], selection: Selection) -> Results:
    if first[FORMAT_KEY] != FORMAT:
        raise InputError(f"is in format {first[FORMAT_KEY]!r}, which this release of litecanary cannot read")
    # The set's version goes into a record, so its slices and must-pass cases may not be switched off.
    if named := sorted(
        selection.fields.keys() & {"slice", "cluster", "must_pass", "audit", "cost", "latency"}
    ):
        raise InputError(
            f"was written by `litecanary eval`, whose fields are fixed; leave out {option(named[0])}"
        )
    header = convert(first, Header, "line 1")
    # Columns, not a list of rows: a million rows must fit in memory beside the other run's.
    ids: list[str] = []
    repeats: list[int] = []
    texts: dict[str, list[str]] = {role: [] for role in ("content", "slice", "cluster", "must_pass")}
    figures = array("d")
    tested: dict[int, JudgeTrust] = {}
    rows = _rows(rest)
    while chunk := list(islice(rows, _CHUNK)):
        for position, row in enumerate(chunk, len(ids)):
            if row.caught or row.missed or row.audit is not None:
                tested[position] = row.judge_trust
        ids += [str(row.id) for row in chunk]
        repeats += [row.repeat for row in chunk]
        texts["content"] += [intern(row.content or "") for row in chunk]  # both runs have the same
        texts["slice"] += shared([row.slice or "" for row in chunk])
        texts["cluster"] += shared([row.cluster or "" for row in chunk])
        texts["must_pass"] += ["1" if row.must_pass else "0" for row in chunk]
        values = [(row.score, row.cost, row.latency, row.audit, bool(row.error)) for row in chunk]
        figures.frombytes(np.array(values, float).tobytes())  # None becomes NaN
    kept = _latest(ids, repeats)
    planned = header.examples * header.repeats
    if len(kept) > planned:
        raise InputError(f"has {len(kept):,} results, though its first line announces {planned:,}")
    scores, cost, latency, audit, errors = np.frombuffer(figures).reshape(-1, 5)[kept].T
    return Results(
        format="litecanary",
        system=header.version,
        alias=header.alias,
        version_hash=header.version_hash,
        dataset=header.dataset,
        judge=header.judge,
        judge_trust=sum((tested[at] for at in kept if at in tested), JudgeTrust()) if header.judge else None,
        ids=[ids[position] for position in kept],
        scores=scores,
        labels={role: [column[position] for position in kept] for role, column in texts.items()},
        cost=cost,
        latency=latency,
        audit=audit,
        errors=errors > 0,
        gaps=[f"was cut short at {len(kept):,} of {planned:,} results"] if len(kept) < planned else [],
    )


def _rows(objects: Iterator[tuple[int, Any]]) -> Iterator[Row]:
    with suppress(CutShort):  # a run that was killed: the count of its rows reports it
        for line, content in objects:
            yield convert(content, Row, f"line {line}")


def _latest(ids: list[str], repeats: list[int]) -> list[int]:
    """The positions of the rows that stand, repeat by repeat. On resume, a later row replaces an earlier."""
    latest: defaultdict[int, dict[str, int]] = defaultdict(dict)
    for position, (name, repeat) in enumerate(zip(ids, repeats, strict=True)):
        latest[repeat][name] = position
    return [position for repeat in latest.values() for position in repeat.values()]
