"""Turns rows from the stream into the columns that the Canary and the metrics read."""

import struct
from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from math import nan
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from litecanary.analysis.observations import Feedback, Outcomes, Pairs
from litecanary.config.metrics import FLAGS
from litecanary.models.answers import ALL_TRAITS, DEFECT_CODES, MALFORMED
from litecanary.models.events import FeedbackRow, OutcomeRow, PairRow

Floats = NDArray[np.float64]


# Packing each row in one call is three times faster than a pass over the rows for each column.
_NUMBERS = (
    "started",
    "weight",
    "latency",
    "first_content",
    "cost",
    "input_tokens",
    "output_tokens",
    "traits",
    "characters",
    "billed_cost",
    "cached_tokens",
)
_BOOLEANS = ("candidate", "failed", "refused")
_LAYOUT = np.dtype(
    [*((name, "f8") for name in _NUMBERS), ("unit", "i8"), *((name, "?") for name in _BOOLEANS)], align=True
)
_pack = struct.Struct("11dq3?5x").pack


class OutcomeColumns:
    """The outcomes of one alias, as columns. NaN stands for unknown."""

    def __init__(self, rows: Sequence[OutcomeRow]) -> None:
        packed = [
            _pack(
                row.started,
                row.weight,
                row.latency,
                nan if row.first_content is None else row.first_content,
                nan if row.cost is None else row.cost,
                row.input_tokens,
                row.output_tokens,
                nan if row.traits is None else row.traits & ALL_TRAITS,  # a newer gateway may know more
                row.characters,
                nan if row.billed_cost is None else row.billed_cost,
                row.cached_tokens,
                row.unit,
                row.candidate,
                row.failure,
                row.refused,
            )
            for row in rows
        ]
        self.table = np.frombuffer(b"".join(packed), _LAYOUT)
        numbers: defaultdict[str, int] = defaultdict(count().__next__)
        self.version = np.fromiter([numbers[row.version] for row in rows], np.intp, len(rows))
        self.versions = list(numbers)
        self.failures = [rows[index].failure for index in np.flatnonzero(self.table["failed"]).tolist()]
        self.flags = _flag_columns([row.flags for row in rows], nan)
        self.is_malformed = self.flags.get(MALFORMED, np.full(len(rows), nan)) == 1
        self.defects = [rows[index].defect for index in np.flatnonzero(self.is_malformed).tolist()]

    def counts(self) -> dict[str, int]:
        return dict(zip(self.versions, np.bincount(self.version).tolist(), strict=True))

    def outcomes(self, slices: Sequence[str] | None) -> Outcomes:
        columns = {name: self.table[name] for name in _LAYOUT.names or ()}
        tokens = columns.pop("input_tokens") + columns["output_tokens"]
        del columns["cached_tokens"]
        if np.isnan(columns["billed_cost"]).all():
            del columns["billed_cost"]
        if np.isnan(columns["traits"]).all():  # so that the check reads "not reported"
            del columns["traits"], columns["characters"]
        if MALFORMED in self.flags:
            columns["defect"] = codes = self.flags[MALFORMED].copy()
            codes[self.is_malformed] = [DEFECT_CODES.get(defect, 0) for defect in self.defects]
        return Outcomes(**columns, **self.flags, tokens=tokens, slice=slices)


class Vote(NamedTuple):
    row: FeedbackRow
    previous: float | None  # the score that it replaces

    @property
    def alias(self) -> str:
        return self.row.alias

    @property
    def rollout(self) -> str:
        return self.row.rollout


def feedback_of(name: str, votes: Sequence[Vote]) -> Feedback:
    rows = [vote.row for vote in votes]
    return Feedback(
        name=name,
        started=[row.started for row in rows],
        candidate=[row.candidate for row in rows],
        score=[row.score for row in rows],
        unit=[row.unit for row in rows],
        slice=[row.slice for row in rows],
        weight=[row.weight for row in rows],
        previous=_floats([vote.previous for vote in votes]),
    )


def pairs_of(rows: Sequence[PairRow]) -> Pairs:
    return Pairs(
        started=[row.started for row in rows],
        failed=[row.failed for row in rows],
        equal=[row.equal for row in rows],
        unit=[row.unit for row in rows],
        refused=[row.refused for row in rows],
        score=_floats([row.score for row in rows]),
        latency=_floats([row.latency for row in rows]),
        cost=_floats([row.cost for row in rows]),
        billed_cost=_floats([row.billed_cost for row in rows]),
        traits=_floats([[bits and bits & ALL_TRAITS for bits in row.traits] for row in rows]),
        characters=_floats([row.characters for row in rows]),
        **_flag_columns([row.flags for row in rows], (nan, nan)),
    )


def _flag_columns(flags: Sequence[dict[str, Any]], absent: object) -> dict[str, Any]:
    """A flag that no row has gets no column, so its check reads "not reported" and holds nothing up."""
    present = set().union(*flags)
    return {name: _floats([row.get(name, absent) for row in flags]) for name in FLAGS if name in present}


def _floats(values: Sequence[object]) -> Floats:
    return np.array(values, np.float64)
