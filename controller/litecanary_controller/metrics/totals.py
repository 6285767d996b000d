"""Adds outcomes up into one row of numbers for each version, in a fixed number of NumPy calls."""

from collections.abc import Sequence
from itertools import accumulate
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from litecanary.models.answers import DEFECTS, MALFORMED
from litecanary.models.events import Failure
from litecanary_controller.ingest.columns import Floats, OutcomeColumns


class Histogram:
    """A stretch of the row: a count for each bucket, then the sum."""

    def __init__(self, first: int, bounds: Sequence[float]) -> None:
        self._first, self._bounds = first, np.array(bounds)
        self._labels = [*(str(float(bound)) for bound in bounds), "+Inf"]
        self.sum = first + len(self._labels)

    def add(self, cells: Floats, row_starts: NDArray[np.intp], seconds: Floats) -> None:
        np.add.at(cells, row_starts + self._first + np.searchsorted(self._bounds, seconds), 1.0)
        np.add.at(cells, row_starts + self.sum, seconds)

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


def add_up(served: Sequence[tuple[str, OutcomeColumns]], names: Sequence[tuple[str, str]]) -> Floats:
    """A row for each of `names`, which are the aliases and versions in `served`."""
    cells = np.zeros(len(names) * WIDTH)
    if not served:
        return cells.reshape(-1, WIDTH)
    start_of = {name: number * WIDTH for number, name in enumerate(names)}
    starts = np.concatenate(
        [np.array([start_of[alias, name] for name in some.versions])[some.version] for alias, some in served]
    )
    # As bytes, because NumPy is slow to join many small structured arrays.
    table = np.frombuffer(b"".join([some.table.tobytes() for _, some in served]), served[0][1].table.dtype)
    failed = table["failed"]
    outcomes = np.full(len(starts), _COLUMN_OF_FAILURE[""])
    outcomes[failed] = [_COLUMN_OF_FAILURE[failure] for _, some in served for failure in some.failures]
    np.add.at(cells, starts + outcomes, 1.0)
    sums = {"refused": REFUSALS, "input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS, "cost": COST}
    sums |= {"cached_tokens": CACHED_TOKENS, "billed_cost": BILLED}
    for name, column in sums.items():
        np.add.at(cells, starts + column, np.fmax(table[name], 0.0))  # fmax reads an unknown cost as 0
    for histogram, seconds in ((LATENCY, table["latency"]), (FIRST_CONTENT, table["first_content"])):
        usable = ~failed & ~np.isnan(seconds)
        histogram.add(cells, starts[usable], seconds[usable])
    unread = np.full(len(starts), np.nan)
    malformed = np.concatenate([some.flags.get(MALFORMED, unread[: len(some.version)]) for _, some in served])
    defects = [ANSWERS.get(defect, ANSWERS["other"]) for _, some in served for defect in some.defects]
    np.add.at(cells, starts[malformed == 0] + ANSWERS["none"], 1.0)
    np.add.at(cells, starts[malformed == 1] + np.array(defects, np.intp), 1.0)
    return cells.reshape(-1, WIDTH)
