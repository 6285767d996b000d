"""What this controller has counted. Each outcome is counted by one controller, so their sum is the total."""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, product, starmap
from typing import get_args

import numpy as np

from litecanary.config.policy import JUDGE_SIGNAL
from litecanary.errors import StoreError
from litecanary.models.alias import AliasState
from litecanary.models.events import CallRow, FeedbackRow
from litecanary.models.policy import RolloutPolicy
from litecanary.store import Store
from litecanary_controller.ingest.columns import Floats
from litecanary_controller.ingest.ingestor import MetricsDelta
from litecanary_controller.metrics import totals
from litecanary_controller.metrics.exposition import Reading, exposition, labels

OTHER = "other"  # stands for every name that an alias's state does not have
MAX_VERSIONS = 8  # of each alias; the oldest that is out of use goes first
CALL_KINDS = list(product(*(get_args(CallRow.__annotations__[name]) for name in ("purpose", "result"))))

_COUNTERS = {
    "requests_total": "Client requests, charged to the version that was assigned.",
    "answers_total": "Answers that were read during a rollout, by their defect.",
    "tokens_total": "Tokens read and written.",
    "refusals_total": "Answers that were refusals.",
    "cost_dollars_total": "Cost before the provider's cache discount.",
    "billed_dollars_total": "Cost as it is billed, with the prices of the provider's cache.",
    "cached_tokens_total": "Input tokens that the provider's cache served.",
    "feedback_total": "Scores received, from applications and the judge.",
    "feedback_score_total": "The sum of those scores, each from 0 to 1.",
    "background_calls_total": "Calls for the judge and the shadow stage.",
    "lost_batches_total": "Batches of outcomes that never arrived.",
    "unreadable_entries_total": "Stream entries that were skipped.",
}
_HISTOGRAMS = {
    "latency_seconds": "Time to the end of a usable answer.",
    "first_content_seconds": "Time to the first content of a usable answer.",
}


@dataclass
class VersionCounts:
    totals: Floats = field(default_factory=lambda: np.zeros(totals.WIDTH))
    labels: defaultdict[str, int] = field(default_factory=lambda: defaultdict(int))  # by signal
    scores: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))

    def copy(self) -> "VersionCounts":
        return VersionCounts(self.totals.copy(), self.labels.copy(), self.scores.copy())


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

    def expositions(self) -> tuple[bytes, bytes]:
        """Of the counters, and of the histograms."""
        # Copied first, so that the loop never waits for a scrape to be written out.
        with self._lock:
            versions = [
                (labels(alias=alias), labels(version=name), counts.copy())
                for alias, known in self._aliases.items()
                for name, counts in known.versions.items()
            ]
            others: list[Reading] = [
                ("background_calls_total", labels(alias=alias, purpose=purpose, result=result), count)
                for alias, known in self._aliases.items()
                for (purpose, result), count in known.calls.items()
            ]
        others += (
            ("lost_batches_total", "", self._lost_batches),
            ("unreadable_entries_total", "", self._unreadable),
        )
        return (
            exposition("counter", _COUNTERS, chain(chain.from_iterable(starmap(_counts, versions)), others)),
            exposition("histogram", _HISTOGRAMS, chain.from_iterable(starmap(_histograms, versions))),
        )


def _scores(rows: Sequence[FeedbackRow]) -> dict[tuple[str, str, str], list[float]]:
    scores = defaultdict(list)
    for row in rows:
        scores[row.alias, row.version, row.name].append(row.score)
    return scores


def _counts(alias: str, version: str, counts: VersionCounts) -> Iterator[Reading]:
    row, both = counts.totals.tolist(), f"{alias},{version}"
    for column, outcome in enumerate(totals.OUTCOMES):
        yield "requests_total", f'{alias},outcome="{outcome}",{version}', row[column]
    for defect, column in totals.ANSWERS.items():
        yield "answers_total", f'{alias},defect="{defect}",{version}', row[column]
    for kind, column in (("input", totals.INPUT_TOKENS), ("output", totals.OUTPUT_TOKENS)):
        yield "tokens_total", f'{alias},kind="{kind}",{version}', row[column]
    yield "refusals_total", both, row[totals.REFUSALS]
    yield "cost_dollars_total", both, row[totals.COST]
    yield "billed_dollars_total", both, row[totals.BILLED]
    yield "cached_tokens_total", both, row[totals.CACHED_TOKENS]
    for signal, count in counts.labels.items():
        own = f"{alias},{labels(signal=signal)},{version}"
        yield "feedback_total", own, count
        yield "feedback_score_total", own, counts.scores.get(signal, 0)


def _histograms(alias: str, version: str, counts: VersionCounts) -> Iterator[Reading]:
    row, both = counts.totals.tolist(), f"{alias},{version}"
    for name, histogram in zip(_HISTOGRAMS, (totals.LATENCY, totals.FIRST_CONTENT), strict=True):
        for bound, count in histogram.buckets(row):
            yield f"{name}_bucket", f'{alias},le="{bound}",{version}', count
        yield f"{name}_count", both, count
        yield f"{name}_sum", both, row[histogram.sum]
