"""Hands each row to its alias: as evidence if it belongs to the live rollout, and to the totals always."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from typing import TypeVar

import numpy as np

from litecanary.aliases import Agreement
from litecanary.canary import Canary
from litecanary.events import CallRow, FeedbackRow, OutcomeRow, PairRow
from litecanary.observations import Feedback, Outcomes, Pairs
from litecanary.policy import JUDGE_SIGNAL
from litecanary.store.failures import BadRequest
from litecanary.store.labels import Labels, label_of
from litecanary_controller.batches import Delivery
from litecanary_controller.columns import Served, feedback_of, pairs_of
from litecanary_controller.watch import Watch

GOOD_SCORE = 0.5  # a lower score is a bad rating
MAX_VERSIONS = 100  # in an alias's totals

Row = TypeVar("Row", OutcomeRow, FeedbackRow, PairRow, CallRow)


@dataclass
class Tally:
    """What has been counted since the last commit. The metrics get it only once that commit has landed."""

    served: list[tuple[str, Served]] = field(default_factory=list)  # with the alias
    feedback: list[FeedbackRow] = field(default_factory=list)
    calls: list[CallRow] = field(default_factory=list)
    lost_batches: int = 0
    unreadable: int = 0


class Intake:
    def __init__(self, watches: Mapping[str, Watch], labels: Labels) -> None:
        self._watches, self._labels = watches, labels
        self._touched: dict[str, Watch] = {}
        self.tally = Tally()

    def take(self, delivery: Delivery, now: float) -> list[Watch]:
        """Returns the aliases that have new evidence."""
        self._touched = {}
        self.tally.lost_batches += delivery.lost_batches
        self.tally.unreadable += delivery.unreadable
        for since, until in delivery.losses:
            self.mark_lost(since, until, now)
        for watch, canary, outcomes in self._grouped(delivery.outcomes):
            self._take_outcomes(watch, canary, outcomes, now)
        for watch, canary, feedback in self._grouped(self._first_of_each(delivery.feedback)):
            self._take_feedback(watch, canary, feedback, now)
        for watch, canary, pairs in self._grouped(delivery.pairs):
            if canary:
                self._observe(watch, canary, pairs_of(pairs), now)
        for watch, canary, calls in self._grouped(delivery.calls):
            self._take_calls(watch, canary, calls, now)
        return list(self._touched.values())

    def mark_lost(self, since: float, until: float, now: float) -> None:
        for watch in self._watches.values():
            if watch.canary:
                watch.changed = True
                with watch.contained(now):
                    watch.canary.mark_lost(since, until)

    def _grouped(self, rows: Iterable[Row]) -> Iterator[tuple[Watch, Canary | None, list[Row]]]:
        """Rows by alias and rollout, with the Canary if they are evidence for it."""
        groups: defaultdict[tuple[str, str], list[Row]] = defaultdict(list)
        for key, run in groupby(rows, attrgetter("alias", "rollout")):
            groups[key] += run
        for (alias, rollout), group in groups.items():
            if watch := self._watches.get(alias):
                watch.changed, live = True, watch.state.live
                yield watch, watch.canary if live and live.id == rollout else None, group

    def _observe(
        self, watch: Watch, canary: Canary, evidence: Outcomes | Feedback | Pairs, now: float
    ) -> None:
        with watch.contained(now):
            canary.observe(evidence)
        watch.fresh_evidence, self._touched[watch.state.alias] = True, watch

    def _take_outcomes(self, watch: Watch, canary: Canary | None, rows: list[OutcomeRow], now: float) -> None:
        state, served = watch.state, Served(rows)
        self.tally.served.append((state.alias, served))
        state.traffic.add(now, requests=len(rows))
        for version, count in served.counts().items():
            state.served[version] = state.served.pop(version, 0) + count
        while len(state.served) > MAX_VERSIONS:
            del state.served[next(iter(state.served))]
        for index in np.flatnonzero(served.table["failed"] | served.table["refused"]).tolist():
            row = rows[index]
            watch.failures.append(_bad_request(row, row.failure or "refusal"))
        if canary:
            slices = [row.slice for row in rows] if canary.policy.checks.slices.names else None
            self._observe(watch, canary, served.outcomes(slices), now)

    def _first_of_each(self, rows: list[FeedbackRow]) -> list[FeedbackRow]:
        """Drops repeated feedback, and compares the judge with users where both scored a request."""
        labels = [label_of(row, row.name) for row in rows]
        others = {
            index: label_of(row, other) for index, row in enumerate(rows) if (other := self._rival(row))
        }
        known = self._labels.scores([*labels, *others.values()])
        fresh = []
        for index, (row, label) in enumerate(zip(rows, labels, strict=True)):
            if label in known:
                continue
            known[label] = row.score
            self._labels.add(label, row.score)
            fresh.append(row)
            if index in others and others[index] in known:
                self._compare(row, known[others[index]])
        return fresh

    def _rival(self, row: FeedbackRow) -> str | None:
        watch = self._watches.get(row.alias)
        live = watch.state.live if watch else None
        if live and live.judge and live.id == row.rollout:
            return {JUDGE_SIGNAL: "quality", "quality": JUDGE_SIGNAL}.get(row.name)
        return None

    def _compare(self, row: FeedbackRow, other_score: float) -> None:
        if live := self._watches[row.alias].state.live:
            arm = live.candidate if row.candidate else live.baseline
            agreement = live.agreement.setdefault(arm.name, Agreement())
            agreement.compared += 1
            agreement.agreed += (row.score >= GOOD_SCORE) == (other_score >= GOOD_SCORE)

    def _take_feedback(
        self, watch: Watch, canary: Canary | None, rows: list[FeedbackRow], now: float
    ) -> None:
        self.tally.feedback += rows
        watch.state.traffic.add(now, labels=sum(row.name == "quality" for row in rows))
        watch.failures.extend(
            _bad_request(row, row.name, row.score) for row in rows if row.score < GOOD_SCORE
        )
        if canary:
            for name in sorted({row.name for row in rows} & canary.policy.signals.keys()):
                self._observe(
                    watch, canary, feedback_of(name, [row for row in rows if row.name == name]), now
                )

    def _take_calls(self, watch: Watch, canary: Canary | None, rows: list[CallRow], now: float) -> None:
        self.tally.calls += rows
        if not canary or not watch.state.live:
            return
        spending, caps = watch.state.live.spending, canary.policy.background
        shed = sum(row.result == "shed" for row in rows)
        spending.shed += shed
        spending.calls += len(rows) - shed
        spending.failed += sum(row.result == "failed" for row in rows)
        spending.dollars += sum(row.cost for row in rows)
        if not spending.capped and (spending.dollars >= caps.max_spend or spending.calls >= caps.max_calls):
            spending.capped = True
            reason = (
                f"${spending.dollars:.2f} and {spending.calls:,} calls reach the cap on the judge and shadow"
            )
            watch.follow("capped", now, reason=reason)


def _bad_request(row: OutcomeRow | FeedbackRow, cause: str, score: float | None = None) -> BadRequest:
    return BadRequest(
        request_id=row.request_id,
        started=row.started,
        version=row.version,
        slice=row.slice,
        cause=cause,
        score=score,
    )
