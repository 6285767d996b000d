"""What this controller has counted. Each outcome is counted by one controller, so their sum is the total."""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import product
from typing import get_args

import numpy as np
from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily, Metric

from litecanary.config.policy import JUDGE_SIGNAL
from litecanary.errors import StoreError
from litecanary.models.alias import AliasState
from litecanary.models.events import CallRow, FeedbackRow
from litecanary.models.policy import RolloutPolicy
from litecanary.store import Store
from litecanary_controller.ingest.columns import Floats
from litecanary_controller.ingest.ingestor import MetricsDelta
from litecanary_controller.metrics import totals

OTHER = "other"  # stands for every name that an alias's state does not have
MAX_VERSIONS = 8  # of each alias; the oldest that is out of use goes first
CALL_KINDS = list(product(*(get_args(CallRow.__annotations__[name]) for name in ("purpose", "result"))))


@dataclass
class VersionCounts:
    totals: Floats = field(default_factory=lambda: np.zeros(totals.WIDTH))
    labels: defaultdict[str, int] = field(default_factory=lambda: defaultdict(int))  # by signal
    scores: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))


@dataclass
class AliasCounts:
    versions: dict[str, VersionCounts] = field(default_factory=dict)
    signals: set[str] = field(default_factory=set)
    calls: Counter[tuple[str, str]] = field(default_factory=Counter)

    def learn(self, state: AliasState) -> None:
        """Starts the series of the state's names at zero: Prometheus cannot see a rise from nothing."""
        rollout = state.rollout
        arms = [state.baseline, *((rollout.baseline, rollout.candidate) if rollout else ())]
        policy = rollout.policy if rollout else RolloutPolicy()
        self.signals = {*state.gateway_policy().user_signals, *([JUDGE_SIGNAL] if policy.judge else [])}
        if policy.makes_background_calls:
            self.calls.update(dict.fromkeys(CALL_KINDS, 0))
        for arm in arms:
            counts = self.versions[arm.name] = self.versions.pop(arm.name, VersionCounts())
            for signal in self.signals:
                counts.labels.setdefault(signal, 0)
        while len(self.versions) > MAX_VERSIONS:
            del self.versions[next(iter(self.versions))]

    def version(self, name: str) -> VersionCounts:
        return self.versions.get(name) or self.versions.setdefault(OTHER, VersionCounts())


class Counters:
    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, threading.Lock()
        self._aliases: defaultdict[str, AliasCounts] = defaultdict(AliasCounts)
        self._lost_batches = self._unreadable = 0

    def learn(self, states: Iterable[AliasState]) -> None:
        for state in states:
            with self._lock:
                self._aliases[state.alias].learn(state)

    def count(self, delta: MetricsDelta) -> None:
        feedback = _scores(delta.feedback)
        self._look_up([*((alias, name, "quality") for alias, name in delta.served), *feedback])
        with self._lock:
            for (alias, name), row in delta.served.items():
                self._aliases[alias].version(name).totals += row
            for (alias, name, signal), scores in feedback.items():
                known = self._aliases[alias]
                counts, label = known.version(name), signal if signal in known.signals else OTHER
                counts.labels[label] += len(scores)
                counts.scores[label] += sum(scores)
            for call in delta.calls:
                self._aliases[call.alias].calls[call.purpose, call.result] += 1
            self._lost_batches += delta.lost_batches
            self._unreadable += delta.unreadable

    def _look_up(self, names: Iterable[tuple[str, str, str]]) -> None:
        """Only a name that an alias's state has may become a label, whatever the rows say."""
        with self._lock:
            unsure = {
                alias
                for alias, version, signal in names
                if version not in self._aliases[alias].versions or signal not in self._aliases[alias].signals
            }
        with suppress(StoreError):
            self.learn(filter(None, map(self._store.state, unsure)))

    def families(self) -> Iterator[Metric]:
        # Copied first, so that the loop never waits for a scrape to be written out.
        with self._lock:
            versions = [
                (
                    {"alias": alias, "version": name},
                    counts.totals.tolist(),
                    {**counts.labels},
                    {**counts.scores},
                )
                for alias, known in self._aliases.items()
                for name, counts in known.versions.items()
            ]
            calls = {alias: dict(known.calls) for alias, known in self._aliases.items()}
        yield from _request_families([(labels, row) for labels, row, *_ in versions])
        yield _counter(
            "feedback",
            "Scores received, from applications and the judge.",
            (({**labels, "signal": s}, n) for labels, _, counts, _ in versions for s, n in counts.items()),
        )
        yield _counter(
            "feedback_score",
            "The sum of those scores, each from 0 to 1.",
            (
                ({**labels, "signal": signal}, scores.get(signal, 0))
                for labels, _, counts, scores in versions
                for signal in counts
            ),
        )
        yield _counter(
            "background_calls",
            "Calls for the judge and the shadow stage.",
            (
                ({"alias": alias, "purpose": purpose, "result": result}, count)
                for alias, kinds in calls.items()
                for (purpose, result), count in kinds.items()
            ),
        )
        yield _counter("lost_batches", "Batches of outcomes that never arrived.", [({}, self._lost_batches)])
        yield _counter("unreadable_entries", "Stream entries that were skipped.", [({}, self._unreadable)])


def _scores(rows: Sequence[FeedbackRow]) -> dict[tuple[str, str, str], list[float]]:
    scores = defaultdict(list)
    for row in rows:
        scores[row.alias, row.version, row.name].append(row.score)
    return scores


def _request_families(rows: Sequence[tuple[dict[str, str], list[float]]]) -> Iterator[Metric]:
    yield _counter(
        "requests",
        "Client requests, charged to the version that was assigned.",
        (
            ({**labels, "outcome": outcome}, row[column])
            for labels, row in rows
            for column, outcome in enumerate(totals.OUTCOMES)
        ),
    )
    yield _counter(
        "answers",
        "Answers that were read during a rollout, by their defect.",
        (
            ({**labels, "defect": defect}, row[column])
            for labels, row in rows
            for defect, column in totals.ANSWERS.items()
        ),
    )
    yield _counter(
        "tokens",
        "Tokens read and written.",
        (
            ({**labels, "kind": kind}, row[column])
            for labels, row in rows
            for kind, column in (("input", totals.INPUT_TOKENS), ("output", totals.OUTPUT_TOKENS))
        ),
    )
    for name, meaning, column in (
        ("refusals", "Answers that were refusals.", totals.REFUSALS),
        ("cost_dollars", "Cost before the provider's cache discount.", totals.COST),
        ("billed_dollars", "Cost as it is billed, with the prices of the provider's cache.", totals.BILLED),
        ("cached_tokens", "Input tokens that the provider's cache served.", totals.CACHED_TOKENS),
    ):
        yield _counter(name, meaning, ((labels, row[column]) for labels, row in rows))
    for name, meaning, histogram in (
        ("latency_seconds", "Time to the end of a usable answer.", totals.LATENCY),
        ("first_content_seconds", "Time to the first content of a usable answer.", totals.FIRST_CONTENT),
    ):
        family = HistogramMetricFamily(f"litecanary_{name}", meaning, labels=["alias", "version"])
        for labels, row in rows:
            family.add_metric(list(labels.values()), histogram.buckets(row), row[histogram.sum])
        yield family


def _counter(name: str, meaning: str, samples: Iterable[tuple[dict[str, str], float]]) -> Metric:
    family = CounterMetricFamily(f"litecanary_{name}", meaning)
    for labels, value in samples:
        family.add_sample(f"litecanary_{name}_total", labels, value)
    return family
