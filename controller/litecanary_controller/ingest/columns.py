"""Turns feedback and shadow pairs from the stream into the columns that the Canary reads."""

from collections.abc import Sequence
from math import nan
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from litecanary.analysis.observations import Feedback, Pairs
from litecanary.config.metrics import FLAGS
from litecanary.models.answers import ALL_TRAITS
from litecanary.models.events import FeedbackRow, PairRow

Floats = NDArray[np.float64]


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
        **_flag_columns([row.flags for row in rows]),
    )


def _flag_columns(flags: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """A flag that no row has gets no column, so its check reads "not reported" and holds nothing up."""
    present = set().union(*flags)
    return {name: _floats([row.get(name, (nan, nan)) for row in flags]) for name in FLAGS if name in present}


def _floats(values: Sequence[object]) -> Floats:
    return np.array(values, np.float64)
