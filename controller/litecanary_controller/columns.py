"""Turns rows from the stream into the columns that the Canary and the metrics read."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from litecanary.events import FeedbackRow, OutcomeRow, PairRow
from litecanary.observations import Feedback, Outcomes, Pairs

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Served:
    """The outcomes of one alias, as columns. NaN stands for unknown."""

    rows: Sequence[OutcomeRow]
    version: NDArray[np.intp]  # indexes `versions`
    versions: list[str]
    failed: NDArray[np.bool_]
    refused: NDArray[np.bool_]
    latency: Floats
    first_content: Floats
    input_tokens: Floats
    output_tokens: Floats
    cost: Floats

    @classmethod
    def of(cls, rows: Sequence[OutcomeRow]) -> "Served":
        names = [row.version for row in rows]
        index = {name: number for number, name in enumerate(set(names))}
        return cls(
            rows=rows,
            version=np.array([index[name] for name in names], np.intp),
            versions=list(index),
            failed=np.array([row.failure != "" for row in rows], np.bool_),
            refused=np.array([row.refused for row in rows], np.bool_),
            latency=_floats([row.latency for row in rows]),
            first_content=_floats([row.first_content for row in rows]),
            input_tokens=_floats([row.input_tokens for row in rows]),
            output_tokens=_floats([row.output_tokens for row in rows]),
            cost=_floats([row.cost for row in rows]),
        )

    def counts(self) -> dict[str, int]:
        return dict(zip(self.versions, np.bincount(self.version).tolist(), strict=True))

    def outcomes(self, *, sliced: bool) -> Outcomes:
        rows = self.rows
        return Outcomes(
            started=_floats([row.started for row in rows]),
            candidate=np.array([row.candidate for row in rows], np.bool_),
            failed=self.failed,
            latency=self.latency,
            cost=self.cost,
            refused=self.refused,
            unit=np.array([row.unit for row in rows], np.int64),
            first_content=self.first_content,
            output_tokens=self.output_tokens,
            tokens=self.input_tokens + self.output_tokens,
            slice=[row.slice for row in rows] if sliced else None,
            weight=_floats([row.weight for row in rows]),
        )


def feedback_of(name: str, rows: Sequence[FeedbackRow]) -> Feedback:
    return Feedback(
        name=name,
        started=[row.started for row in rows],
        candidate=[row.candidate for row in rows],
        score=[row.score for row in rows],
        unit=[row.unit for row in rows],
        slice=[row.slice for row in rows],
        weight=[row.weight for row in rows],
    )


def pairs_of(rows: Sequence[PairRow]) -> Pairs:
    return Pairs(
        started=[row.started for row in rows],
        failed=[row.failed for row in rows],
        refused=[row.refused for row in rows],
        score=_floats([row.score for row in rows]),
        latency=_floats([row.latency for row in rows]),
        cost=_floats([row.cost for row in rows]),
    )


def _floats(values: Sequence[object]) -> Floats:
    return np.array(values, np.float64)
