"""All of a rollout's evidence, and the way that batches get into it."""

from itertools import groupby

import numpy as np
from msgspec import Struct, field

from litecanary.analysis.evidence.buckets import NO_SLICE, Buckets
from litecanary.analysis.evidence.losses import (
    COMPLAINTS,
    OUTCOME_LOSSES,
    SLICED_OUTCOME_LOSSES,
    BaselineLevels,
)
from litecanary.analysis.evidence.pairs import PairSums
from litecanary.analysis.evidence.stream import Rows, StreamStats
from litecanary.analysis.observations import ObservationBatch
from litecanary.config.policy import Policy

OUTCOMES = ""  # the name of the outcomes' ledger, which no signal can have
Arrival = tuple[ObservationBatch, float]  # with the time of the last decision before it


class Evidence(Struct):
    ledgers: dict[str, StreamStats]
    pairs: PairSums
    yardsticks: BaselineLevels = field(default_factory=BaselineLevels)
    supplied: list[str] = field(default_factory=list)  # the columns that outcomes have come with

    @classmethod
    def empty(cls, policy: Policy, weight: float) -> "Evidence":
        slices = len(policy.checks.slices.names)
        outcomes = Buckets.empty(OUTCOME_LOSSES, SLICED_OUTCOME_LOSSES, slices, weight)
        ledgers = {OUTCOMES: StreamStats.empty(outcomes, has_outages=True)}
        for name in policy.signals:
            ledgers[name] = StreamStats.empty(Buckets.empty(2, 1, slices, weight), summed=COMPLAINTS)
        return cls(ledgers, PairSums.empty())

    def add(self, policy: Policy, stream: str, arrivals: list[Arrival]) -> None:
        for _, alike in groupby(arrivals, _shape):
            rows = _join(policy, list(alike))
            if rows.slice is not None:
                self._note("slice" if stream == OUTCOMES else f"slice of {stream}")
            if stream == OUTCOMES:
                self._note(*rows.columns)
                self._add_outcomes(policy, rows)
            else:
                self._add_feedback(self.ledgers[stream], rows)

    @property
    def weight(self) -> float:
        """The latest under which requests were drawn."""
        cells = self.ledgers[OUTCOMES].cells
        return float(cells.weight[cells.used - 1])

    def begin_epoch(self, now: float, weight: float) -> None:
        for ledger in self.ledgers.values():
            ledger.open_cell(now, weight, ledger.cells.epoch.max() + 1)

    def _note(self, *columns: str) -> None:
        self.supplied += [name for name in columns if name not in self.supplied]

    def _add_outcomes(self, policy: Policy, rows: Rows) -> None:
        ledger, yardsticks = self.ledgers[OUTCOMES], self.yardsticks
        for run in ledger.runs(rows):
            cell = ledger.locate(run)
            losses = yardsticks.losses(policy.checks, run.columns, ledger.cells.yardsticks.take(cell, 1))
            yardsticks.sample(run.columns, ledger.add(run, cell, losses))
            if ledger.tidy():
                yardsticks.update(policy.checks)
                yardsticks.hand_to(ledger)

    @staticmethod
    def _add_feedback(ledger: StreamStats, rows: Rows) -> None:
        for run in ledger.runs(rows):
            loss = 1 - run.columns["score"]
            ledger.add(run, ledger.locate(run), np.array((loss, loss)))
            ledger.tidy()


def _shape(arrival: Arrival) -> object:
    batch = arrival[0]
    return batch.columns, batch.unit is None, batch.slice is None


def _join(policy: Policy, arrivals: list[Arrival]) -> Rows:
    batches = [batch for batch, _ in arrivals]
    table = np.concatenate([batch.table for batch in batches], axis=1) if batches[1:] else batches[0].table
    missed = np.array([time for _, time in arrivals]).repeat([len(batch) for batch in batches])
    units = [batch.unit for batch in batches if batch.unit is not None]
    unit = np.concatenate(units) if units and policy.sticky != "none" else None
    slices = None
    if policy.checks.slices.names and batches[0].slice is not None:
        numbers = {name: number for number, name in enumerate(policy.checks.slices.names)}
        slices = np.array([numbers.get(name, NO_SLICE) for batch in batches for name in batch.slice or ()])
    return Rows(dict(zip(batches[0].columns, table, strict=True)), missed, unit, slices)
