"""Hands each row to its alias: as evidence if it belongs to the live rollout, and to the totals always."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from typing import TypeVar

from litecanary.analysis.canary import Canary
from litecanary.analysis.observations import Feedback, Outcomes, Pairs
from litecanary.config.policy import JUDGE_SIGNAL
from litecanary.grading.trust import JudgeTrust
from litecanary.models.events import CallRow, FeedbackRow, PairRow
from litecanary.models.history import Event
from litecanary.models.rollout import Agreement
from litecanary.store.failed_requests import BadRequest
from litecanary.store.feedback_dedup import Labels, label_of
from litecanary_controller.ingest.batches import Delivery
from litecanary_controller.ingest.columns import Floats, Vote, feedback_of, pairs_of
from litecanary_controller.ingest.outcomes import OutcomeColumns
from litecanary_controller.ingest.served import (
    call_result,
    note_candidate,
    note_defects,
    note_failures,
    note_served,
)
from litecanary_controller.metrics import totals
from litecanary_controller.reconcile.alias_runtime import CONTROLLER, AliasRuntime

GOOD_SCORE = 0.5  # a lower score is a bad rating

Row = TypeVar("Row", Vote, PairRow, CallRow)


@dataclass
class MetricsDelta:
    """What has been counted since the last commit. The metrics get it only once that commit has landed."""

    served: dict[tuple[str, str], Floats] = field(default_factory=dict)  # totals, by alias and version
    feedback: list[FeedbackRow] = field(default_factory=list)
    calls: list[CallRow] = field(default_factory=list)
    lost_batches: int = 0
    unreadable: int = 0


class Ingestor:
    def __init__(self, runtimes: Mapping[str, AliasRuntime], labels: Labels) -> None:
        self._runtimes, self._labels = runtimes, labels
        self._touched: dict[str, AliasRuntime] = {}
        self.delta = MetricsDelta()

    def take(self, delivery: Delivery, now: float) -> list[AliasRuntime]:
        """Returns the aliases that have new evidence."""
        self._touched = {}
        self.delta.lost_batches += delivery.lost_batches
        self.delta.unreadable += delivery.unreadable
        for since, until in delivery.losses:
            self.mark_lost(since, until, now)
        if delivery.outcomes:
            self._take_outcomes(delivery.outcomes.finish(), now)
        for runtime, canary, feedback in self._grouped(self._votes(delivery.feedback)):
            with runtime.isolate_faults(now):
                self._take_feedback(runtime, canary, feedback, now)
        for runtime, canary, pairs in self._grouped(delivery.pairs):
            if canary:
                with runtime.isolate_faults(now):
                    note_failures(runtime, (call_result(pair) for pair in pairs if pair.failure))
                    note_defects(runtime, (row.defect for row in pairs))
                self._observe(runtime, canary, pairs_of(pairs), now)
        for runtime, canary, calls in self._grouped(delivery.calls):
            with runtime.isolate_faults(now):
                self._take_calls(runtime, canary, calls, now)
        return list(self._touched.values())

    def mark_lost(self, since: float, until: float, now: float) -> None:
        for runtime in self._runtimes.values():
            if runtime.canary:
                runtime.changed = True
                with runtime.isolate_faults(now):
                    runtime.canary.mark_lost(since, until)

    def _grouped(self, rows: Iterable[Row]) -> Iterator[tuple[AliasRuntime, Canary | None, list[Row]]]:
        """Rows by alias and rollout, with the Canary if they are evidence for it."""
        groups: defaultdict[tuple[str, str], list[Row]] = defaultdict(list)
        for key, run in groupby(rows, attrgetter("alias", "rollout")):
            groups[key] += run
        for (alias, rollout), group in groups.items():
            if runtime := self._runtimes.get(alias):
                yield runtime, _receiver(runtime, rollout), group

    def _observe(
        self, runtime: AliasRuntime, canary: Canary, evidence: Outcomes | Feedback | Pairs, now: float
    ) -> None:
        with runtime.isolate_faults(now):
            canary.observe(evidence)
        runtime.fresh_evidence, self._touched[runtime.state.alias] = True, runtime

    def _take_outcomes(self, outcomes: OutcomeColumns, now: float) -> None:
        for (alias, version), row in totals.add_up(outcomes).items():
            if alias in self._runtimes:
                self.delta.served[alias, version] = row + self.delta.served.get((alias, version), 0)
        for served in outcomes.by_rollout():
            if runtime := self._runtimes.get(served.kinds[0].alias):
                canary = _receiver(runtime, served.kinds[0].rollout)
                with runtime.isolate_faults(now):
                    note_served(runtime, served, now)
                    if canary:
                        note_candidate(runtime, served)
                        self._observe(runtime, canary, served.outcomes(), now)

    def _votes(self, rows: list[FeedbackRow]) -> list[Vote]:
        """The scores that are new or changed. Compares the judge with users where both scored a request."""
        labels = [label_of(row, row.name) for row in rows]
        others = {
            index: label_of(row, other)
            for index, row in enumerate(rows)
            if (other := self._counterpart_signal(row))
        }
        known = self._labels.scores([*labels, *others.values()])
        fresh = []
        for index, (row, label) in enumerate(zip(rows, labels, strict=True)):
            if (previous := known.get(label)) == row.score:
                continue
            known[label] = row.score
            self._labels.add(label, row.score)
            fresh.append(Vote(row, previous))
            if index in others and others[index] in known:
                self._compare(row, previous, known[others[index]])
        return fresh

    def _counterpart_signal(self, row: FeedbackRow) -> str | None:
        runtime = self._runtimes.get(row.alias)
        live = runtime.state.live if runtime else None
        if live and live.judge and live.id == row.rollout:
            return {JUDGE_SIGNAL: "quality", "quality": JUDGE_SIGNAL}.get(row.name)
        return None

    def _compare(self, row: FeedbackRow, previous: float | None, other_score: float) -> None:
        runtime = self._runtimes[row.alias]
        if runtime.canary:
            results = _judge_against_user(row.name, row.score, other_score)
            if previous is not None:
                results -= _judge_against_user(row.name, previous, other_score)
            runtime.canary.observe_judge(results)
        if live := runtime.state.live:
            arm = live.candidate if row.candidate else live.baseline
            agreement = live.agreement.setdefault(arm.name, Agreement())
            agreement.agreed += _agree(row.score, other_score)
            if previous is None:
                agreement.compared += 1
            else:
                agreement.agreed -= _agree(previous, other_score)

    def _take_feedback(
        self, runtime: AliasRuntime, canary: Canary | None, votes: list[Vote], now: float
    ) -> None:
        # Counters cannot take a score back, so they keep each request's first.
        first = [row for row, previous in votes if previous is None]
        self.delta.feedback += first
        runtime.state.traffic.add(
            now, labels=sum(row.name == "quality" and not row.excluded for row in first)
        )
        runtime.failures.extend(
            BadRequest.of(row, row.name, row.score)
            for row, previous in votes
            if row.score < GOOD_SCORE and (previous is None or previous >= GOOD_SCORE)
        )
        if canary:
            for name in sorted({vote.row.name for vote in votes} & canary.policy.signals.keys()):
                named = [vote for vote in votes if vote.row.name == name]
                self._observe(runtime, canary, feedback_of(name, named), now)

    def _take_calls(
        self, runtime: AliasRuntime, canary: Canary | None, rows: list[CallRow], now: float
    ) -> None:
        self.delta.calls += rows
        if not canary or not runtime.state.measured:
            return
        tests = JudgeTrust(sum(row.caught for row in rows), sum(row.missed for row in rows))
        if tests != JudgeTrust():
            canary.observe_judge(tests)
            runtime.fresh_evidence, self._touched[runtime.state.alias] = True, runtime
        spending, caps = runtime.state.measured.spending, canary.policy.background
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
            if runtime.state.window:
                runtime.record([runtime.state.transition(Event.CAPPED, CONTROLLER, reason, now)])
            else:
                runtime.sync_route(Event.CAPPED, now, reason=reason)


def _receiver(runtime: AliasRuntime, rollout: str) -> Canary | None:
    """Notes that the alias has new rows. Returns its Canary, if they are evidence for it."""
    runtime.changed, live = True, runtime.state.measured
    return runtime.canary if live and live.id == rollout else None


def _agree(score: float, other: float) -> bool:
    return (score >= GOOD_SCORE) == (other >= GOOD_SCORE)


def _judge_against_user(signal: str, score: float, other: float) -> JudgeTrust:
    persons = other if signal == JUDGE_SIGNAL else score
    return JudgeTrust.of_label(persons >= GOOD_SCORE, _agree(score, other))
