"""All of a rollout's evidence, and the way that batches get into it."""

from itertools import groupby

import numpy as np
from msgspec import Struct, field

from litecanary.analysis.evidence.activity import Activity
from litecanary.analysis.evidence.buckets import NO_SLICE, Buckets
from litecanary.analysis.evidence.failure_runs import FailureRuns, failure_limit
from litecanary.analysis.evidence.losses import (
    COMPLAINTS,
    FEEDBACK_LOSSES,
    OUTCOME_LOSSES,
    BaselineLevels,
)
from litecanary.analysis.evidence.pairs import PairSums
from litecanary.analysis.evidence.recent_window import RecentWindow
from litecanary.analysis.evidence.request_window import RequestWindow
from litecanary.analysis.evidence.session_histories import SessionHistories
from litecanary.analysis.evidence.session_totals import SessionTotals
from litecanary.analysis.evidence.stream import Rows, StreamStats
from litecanary.analysis.evidence.traits import (
    TRAIT_LOSSES,
    UNSEEN,
    LengthRange,
    PairedTraits,
    new_traits,
    trait_losses,
)
from litecanary.analysis.observations import ObservationBatch, Pairs
from litecanary.config.metrics import BILLED_COST, RATES
from litecanary.config.policy import Policy

OUTCOMES = ""  # the name of the outcomes' stream, which no signal can have
DISCOUNT = "discount"  # in `supplied` once some bill has differed from the list price
Arrival = tuple[ObservationBatch, float]  # with the time of the last decision before it


class Evidence(Struct):
    streams: dict[str, StreamStats]
    pairs: PairSums
    activity: Activity
    requests: RequestWindow = field(default_factory=RequestWindow)
    failure_runs: FailureRuns = field(default_factory=FailureRuns)
    baseline_levels: BaselineLevels = field(default_factory=BaselineLevels)
    supplied: list[str] = field(default_factory=list)  # the columns that outcomes have come with
    lengths: LengthRange = field(default_factory=LengthRange)
    paired_traits: PairedTraits = field(default_factory=PairedTraits)
    recent_traits: RecentWindow = field(default_factory=lambda: RecentWindow.empty(1))  # of their bits
    session_totals: SessionTotals = field(default_factory=SessionTotals)
    session_histories: SessionHistories = field(default_factory=SessionHistories)
    closed_at: float | None = None  # since then the candidate gets no traffic, so nothing is randomised
    is_promoted: bool = False
    opened_at: float | None = None  # requests before then were the first audience's
    split_again: float = 0  # the epoch that the latest step back from full traffic began

    @classmethod
    def empty(cls, policy: Policy, weight: float, now: float) -> "Evidence":
        slices = len(policy.checks.slices.names)
        outcomes = Buckets.empty(OUTCOME_LOSSES, len(RATES), slices, weight)
        streams = {OUTCOMES: StreamStats.empty(outcomes, has_outages=True)}
        for name in policy.signals:
            streams[name] = StreamStats.empty(
                Buckets.empty(FEEDBACK_LOSSES, 1, slices, weight), summed=COMPLAINTS
            )
        return cls(streams, PairSums.empty(), Activity(now))

    def keep_current_metrics(self) -> None:
        """For evidence that a release with other metrics stored."""
        self.streams[OUTCOMES].keep_losses([*OUTCOME_LOSSES, *self._traits], len(RATES))
        self.pairs.keep_current_metrics()

    def add(self, policy: Policy, stream: str, arrivals: list[Arrival]) -> None:
        for _, alike in groupby(arrivals, _shape):
            rows = _join(policy, list(alike))
            if self.closed_at is not None and not (rows := rows[rows.columns["started"] < self.closed_at]):
                continue
            if self.opened_at is not None and not (rows := rows[rows.columns["started"] >= self.opened_at]):
                continue
            if self.is_promoted and stream != OUTCOMES and not (rows := self._comparable(stream, rows)):
                continue
            if self.split_again and not (rows := self._undisputed(stream, rows)):
                continue
            if rows.slice is not None:
                self._note("slice" if stream == OUTCOMES else f"slice of {stream}")
            if stream == OUTCOMES:
                self._note(*rows.columns, *[DISCOUNT] * _has_discount(rows.columns))
                self._add_outcomes(policy, rows)
            else:
                self._add_feedback(self.streams[stream], rows)

    def add_pairs(self, pairs: Pairs) -> None:
        self.pairs.add(pairs)
        described = ~(np.isnan(pairs.column("traits")) | (pairs.column("failed") > 0)).any(1)
        traits, characters = pairs.column("traits")[described], pairs.column("characters")[described]
        self.paired_traits.add(self.lengths.bits(traits, characters))
        self.lengths.add(characters[:, 0])
        self.lengths.update()

    @property
    def weight(self) -> float:
        """The latest under which requests were assigned."""
        buckets = self.streams[OUTCOMES].buckets
        return float(buckets.weight[buckets.used - 1])

    def begin_epoch(self, now: float, weight: float) -> None:
        self.closed_at = None
        for stats in self.streams.values():
            stats.open_bucket(now, weight, stats.buckets.epoch.max() + 1)

    def forget_recent(self) -> None:
        """Where one version has all traffic, its results and the other's are from different times."""
        self.requests = self.requests.emptied()
        for stats in self.streams.values():
            stats.recent = RecentWindow.empty(stats.buckets.sliced)

    def set_aside_full_traffic(self) -> None:
        """After a step back from it. Its failures may be an outage's, and the split is to tell."""
        self.forget_recent()
        self.session_histories.forget_candidate()
        self.split_again = float(self.streams[OUTCOMES].buckets.epoch.max())

    def clamp_times(self, now: float) -> None:
        """A worker whose clock is ahead must not put evidence in the future."""
        self.activity.clamp_times(now)
        self.session_histories.clamp_times(now)
        for stats in self.streams.values():
            stats.buckets.clamp_times(now)

    def _comparable(self, stream: str, rows: Rows) -> Rows:
        """A day of labels with no baseline beside them would crowd out the sessions that late ones revise."""
        stats = self.streams[stream]
        return rows[stats.buckets.weight[stats.locate(rows)] < 1]

    def _undisputed(self, stream: str, rows: Rows) -> Rows:
        """Without the late results of requests that were served at full traffic before a step back."""
        buckets, bucket = self.streams[stream].buckets, self.streams[stream].locate(rows)
        return rows[(buckets.weight[bucket] < 1) | (buckets.epoch[bucket] > self.split_again)]

    def _note(self, *columns: str) -> None:
        self.supplied += [name for name in columns if name not in self.supplied]

    def _add_outcomes(self, policy: Policy, rows: Rows) -> None:
        stats, baseline_levels = self.streams[OUTCOMES], self.baseline_levels
        self.activity.add(rows.columns["started"], policy.min_stage_time)
        for run in stats.runs(rows):
            bucket = stats.locate(run)
            self.requests.add(run.columns, run.unit)
            if run.unit is not None:
                self.failure_runs.add(run.columns, run.unit, stats.seen, failure_limit(policy))
            if not self.is_promoted:
                self.session_histories.add(run, stats.seen)
            losses = baseline_levels.losses(
                policy.checks, run.columns, stats.buckets.baseline_levels.take(bucket, 1)
            )
            if self._traits or "traits" in run.columns:
                losses = np.concatenate((losses, self._trait_losses(run)))
            fair = stats.add(run, bucket, losses)
            if run.unit is not None and self.weight < 1:
                self.session_totals.add(run, (bucket >= 0) & (stats.buckets.weight[bucket] < 1))
            baseline_levels.sample(run.columns, fair)
            if "characters" in run.columns:
                self.lengths.add(run.columns["characters"].compress(fair & (run.columns["candidate"] == 0)))
            if stats.tidy():
                self.lengths.update()
                self.requests.note_baseline_sessions()
                now = float(run.columns["started"][-1])
                self.session_histories.follow_busiest(self.requests.units, stats.seen, now)
                baseline_levels.update(policy.checks)
                baseline_levels.assign_to(stats)
                if self.weight < 1:  # after that, sessions are cut short
                    self.session_totals.count_ended(
                        stats.buckets, baseline_levels.spend, policy.checks.cost.max_increase
                    )

    @property
    def _traits(self) -> list[str]:
        """Their losses follow the metrics'. Most traits never occur, and take no room."""
        return [name for name in self.streams[OUTCOMES].buckets.losses if name in TRAIT_LOSSES]

    def _trait_losses(self, rows: Rows) -> np.ndarray:
        stats, unknown = self.streams[OUTCOMES], np.full(len(rows), np.nan)
        traits = np.where(rows.columns["failed"] != 0, np.nan, rows.columns.get("traits", unknown))
        bits, kept = self.lengths.bits(traits, rows.columns.get("characters", unknown)), self._traits
        for name in [UNSEEN] * (not kept) + new_traits(bits, kept):
            kept = [trait for trait in TRAIT_LOSSES if trait in kept or trait == name]
            stats.add_loss(name, UNSEEN, [*OUTCOME_LOSSES, *kept])
        if not self.is_promoted:
            self._note_recent_traits(rows, np.where(traits == traits, bits, np.nan))
        return trait_losses(kept, bits, traits == traits)

    def _note_recent_traits(self, rows: Rows, bits: np.ndarray) -> None:
        """Without the answers that a rate counts, whose rollback must not be forestalled by a hold."""
        for metric in RATES[1:]:
            if metric.column in rows.columns:
                bits[rows.columns[metric.column] > 0] = np.nan
        unit = rows.unit if rows.unit is not None and np.count_nonzero(rows.unit) else None
        self.recent_traits.add(rows.columns["started"], rows.columns["candidate"], unit, bits[None])

    @staticmethod
    def _add_feedback(stats: StreamStats, rows: Rows) -> None:
        changed = None
        if (previous := rows.columns.get("previous")) is not None:
            rows, changed = rows[np.isnan(previous)], rows[~np.isnan(previous)]
        for run in stats.runs(rows):
            stats.add(run, stats.locate(run), _feedback_losses(run.columns["score"]))
            stats.tidy()
        if changed:
            stats.revise(
                changed, *(_feedback_losses(changed.columns[name]) for name in ("previous", "score"))
            )


def _has_discount(columns: dict[str, np.ndarray]) -> bool:
    if BILLED_COST not in columns or "cost" not in columns:
        return False
    return bool(np.count_nonzero(np.abs(columns[BILLED_COST] - columns["cost"]) > 1e-6 * columns["cost"]))


def _feedback_losses(score: np.ndarray) -> np.ndarray:
    return np.array((1 - score, 1 - score))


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
        slices = np.concatenate([batch.slice_numbers(numbers, NO_SLICE) for batch in batches])
    return Rows(dict(zip(batches[0].columns, table, strict=True)), missed, unit, slices)
