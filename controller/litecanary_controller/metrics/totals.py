"""Adds outcomes up into one row of numbers for each version."""

from collections.abc import Sequence
from itertools import accumulate
from typing import get_args

import numpy as np

from litecanary.models.answers import DEFECTS, MALFORMED
from litecanary.models.events import Failure
from litecanary_controller.ingest.columns import Floats
from litecanary_controller.ingest.outcomes import OutcomeColumns


class Histogram:
    """A stretch of the row: a count for each bucket, then the sum."""

    def __init__(self, first: int, bounds: Sequence[float]) -> None:
        self._first, self._bounds = first, np.array(bounds)
        self._labels = [*(str(float(bound)) for bound in bounds), "+Inf"]
        self.sum = first + len(self._labels)

    def add(self, table: Floats, kind: np.ndarray, seconds: Floats) -> None:
        """`table` has a row for each kind. NaN is no observation."""
        # The bucket is the number of bounds below: with so few, counting them beats a binary search.
        bucket = (seconds > self._bounds[:, None]).sum(0, dtype=np.uint8)
        cells = np.bincount(
            kind * len(self._labels) + bucket, seconds == seconds, len(table) * len(self._labels)
        )
        table[:, self._first : self.sum] = cells.reshape(len(table), -1)
        table[:, self.sum] = np.bincount(kind, np.fmax(seconds, 0))

    def buckets(self, row: Sequence[float]) -> list[tuple[str, float]]:
        return list(zip(self._labels, accumulate(row[self._first : self.sum]), strict=True))


_COLUMN_OF_FAILURE = {failure: column for column, failure in enumerate(get_args(Failure))}

# The row's layout.
OUTCOMES = [failure or "ok" for failure in _COLUMN_OF_FAILURE]
REFUSALS, INPUT_TOKENS, OUTPUT_TOKENS, CACHED_TOKENS, BILLED, COST = range(len(OUTCOMES), len(OUTCOMES) + 6)
LATENCY = Histogram(COST + 1, [0.1, 0.25, 0.5, 1, 1.5, 2.5, 4, 6, 10, 15, 30, 60, 120, 300])
FIRST_CONTENT = Histogram(LATENCY.sum + 1, [0.1, 0.25, 0.5, 0.75, 1, 1.5, 2.5, 5, 10, 30])
ANSWERS = {defect: column for column, defect in enumerate(("none", *DEFECTS, "other"), FIRST_CONTENT.sum + 1)}
WIDTH = ANSWERS["other"] + 1
_SUMS = {"refused": REFUSALS, "input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS, "cost": COST}
_SUMS |= {"cached_tokens": CACHED_TOKENS, "billed_cost": BILLED}


def add_up(served: OutcomeColumns) -> dict[tuple[str, str], Floats]:
    """By alias and version."""
    kinds, kind = served.kinds, served["kind"]
    table, every = np.zeros((len(kinds), WIDTH)), np.arange(len(kinds))
    table[every, [_COLUMN_OF_FAILURE[one.failure] for one in kinds]] = np.bincount(kind)
    for name, column in _SUMS.items():
        table[:, column] = np.bincount(kind, np.fmax(served[name], 0.0))  # fmax reads an unknown cost as 0
    for histogram, name in ((LATENCY, "latency"), (FIRST_CONTENT, "first_content")):
        histogram.add(table, kind, np.where(served["failed"], np.nan, served[name]))
    table[:, ANSWERS["none"]] = np.bincount(kind, served[MALFORMED] == 0)
    defects = [ANSWERS.get(one.defect, ANSWERS["other"]) for one in kinds]
    table[every, defects] += np.bincount(kind[served[MALFORMED] == 1], minlength=len(kinds))
    found: dict[tuple[str, str], Floats] = {}
    for one, row in zip(kinds, table, strict=True):
        found[one.alias, one.version] = row + found.get((one.alias, one.version), 0)
    return found
