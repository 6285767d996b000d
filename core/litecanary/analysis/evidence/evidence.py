"""All of a rollout's evidence, and the way that batches get into it."""

from itertools import groupby

import numpy as np
from msgspec import Struct, field

from litecanary.analysis.evidence.buckets import NO_SLICE, Buckets
from litecanary.analysis.evidence.losses import (
    COMPLAINTS,
    FEEDBACK_LOSSES,
    OUTCOME_LOSSES,
    BaselineLevels,
)
from litecanary.analysis.evidence.pairs import PairSums
from litecanary.analysis.evidence.stream import Rows, StreamStats
from litecanary.analysis.observations import ObservationBatch
from litecanary.config.metrics import RATES
from litecanary.config.policy import Policy

OUTCOMES = ""  # the name of the outcomes' stream, which no signal can have
Arrival = tuple[ObservationBatch, float]  # with the time of the last decision before it


class Evidence(Struct):
    streams: dict[str, StreamStats]
    pairs: PairSums
    baseline_levels: BaselineLevels = field(default_factory=BaselineLevels)
    supplied: list[str] = field(default_factory=list)  # the columns that outcomes have come with

    @classmethod
    def empty(cls, policy: Policy, weight: float) -> "Evidence":
        slices = len(policy.checks.slices.names)
        outcomes = Buckets.empty(OUTCOME_LOSSES, len(RATES), slices, weight)
        streams = {OUTCOMES: StreamStats.empty(outcomes, has_outages=True)}
        for name in policy.signals:
            streams[name] = StreamStats.empty(
                Buckets.empty(FEEDBACK_LOSSES, 1, slices, weight), summed=COMPLAINTS
            )
        return cls(streams, PairSums.empty())

    def keep_current_metrics(self) -> None:
        """For evidence that a release with other metrics stored."""
        self.streams[OUTCOMES].keep_losses(OUTCOME_LOSSES, len(RATES))
        self.pairs.keep_current_metrics()

    def add(self, policy: Policy, stream: str, arrivals: list[Arrival]) -> None:
        for _, alike in groupby(arrivals, _shape):
            rows = _join(policy, list(alike))
            if rows.slice is not None:
                self._note("slice" if stream == OUTCOMES else f"slice of {stream}")
            if stream == OUTCOMES:
                self._note(*rows.columns)
                self._add_outcomes(policy, rows)
            else:
                self._add_feedback(self.streams[stream], rows)

    @property
    def weight(self) -> float:
        """The latest under which requests were assigned."""
        buckets = self.streams[OUTCOMES].buckets
        return float(buckets.weight[buckets.used - 1])

    def begin_epoch(self, now: float, weight: float) -> None:
        for stats in self.streams.values():
            stats.open_bucket(now, weight, stats.buckets.epoch.max() + 1)

    def _note(self, *columns: str) -> None:
        self.supplied += [name for name in columns if name not in self.supplied]

    def _add_outcomes(self, policy: Policy, rows: Rows) -> None:
        stats, baseline_levels = self.streams[OUTCOMES], self.baseline_levels
        for run in stats.runs(rows):
            bucket = stats.locate(run)
            losses = baseline_levels.losses(
                policy.checks, run.columns, stats.buckets.baseline_levels.take(bucket, 1)
            )
            baseline_levels.sample(run.columns, stats.add(run, bucket, losses))
            if stats.tidy():
                baseline_levels.update(policy.checks)
                baseline_levels.assign_to(stats)

    @staticmethod
    def _add_feedback(stats: StreamStats, rows: Rows) -> None:
        for run in stats.runs(rows):
            loss = 1 - run.columns["score"]
            stats.add(run, stats.locate(run), np.array((loss, loss)))
            stats.tidy()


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
