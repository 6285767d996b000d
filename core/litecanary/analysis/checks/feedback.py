"""Checks on feedback: scores where labels are mixed, complaints where the feedback is negative-only."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from litecanary.analysis.checks.base import NO_DATA, UNPROVED, Check, CheckContext, arm_counts, bound
from litecanary.analysis.checks.rates import RateCheck
from litecanary.analysis.evidence.losses import COMPLAINTS, ERRORS, SCORE
from litecanary.analysis.sample_size import Need
from litecanary.analysis.sequential_tests import HIGHER, LOWER, TINY, Bets, divergence, odds_evidence
from litecanary.config.policy import JUDGE_SIGNAL, Mode

FRESH_LABELS = 5  # for each version in each stage
SILENCE = 20  # usual gaps between labels, after which they have stopped
_MORE = Bets.of({1.25: 0.15, 1.5: 0.3, 2: 0.3, 4: 0.2, 16: 0.05})  # multiples of the odds
_FEWER = Bets.of({1.2: 0.1, 1.5: 0.5, 2: 0.25, 3: 0.15})
_ARMS = ("baseline", "candidate")


@dataclass
class ComplaintsCheck:
    """Complaints per answered request. At a ratio L, each is the candidate's with odds of L * n_c to n_b."""

    stream: str
    limit: float
    share: float
    beyond: float

    def _buckets(self, context: CheckContext, *, settled: bool) -> tuple[np.ndarray, np.ndarray]:
        """The complaints' moments in each bucket, and the odds between equal versions."""
        view, outcomes = context.read(self.stream), context.outcomes
        weight = view.buckets.weight
        kept = (weight > 0) & (weight < 1) & (view.settled if settled else True)
        answers = outcomes.good(ERRORS) @ (outcomes.buckets.epoch[:, None] == view.buckets.epoch[kept])
        odds = (answers[1] + 20 * weight[kept]) / (answers[0] + 20 * (1 - weight[kept]))
        return view.moments(COMPLAINTS)[..., kept], odds

    @staticmethod
    def _ratio(moments: np.ndarray, odds: np.ndarray) -> float:
        baseline, candidate = moments[1]
        return float((candidate / (1 + odds)).sum() / ((baseline * odds / (1 + odds)).sum() + TINY))

    def block_reason(self, context: CheckContext) -> str | None:
        moments, odds = self._buckets(context, settled=False)
        if self._ratio(moments, odds) <= 1 + self.limit:
            return None
        if odds_evidence(moments, HIGHER, _MORE, odds * (1 + self.limit)) >= context.to_block(
            self.beyond, self.stream
        ):
            return "credibly more complaints per request than the limit"
        if odds_evidence(moments, HIGHER, _MORE, odds) >= context.to_block(self.share, self.stream):
            return "credibly more complaints per request, and over the limit on the best estimate"
        return None

    def inconclusive_reason(self, context: CheckContext) -> str | None:
        moments, odds = self._buckets(context, settled=True)
        passed = (
            odds_evidence(moments, LOWER, _FEWER, odds * (1 + context.increase(self.limit)))
            >= context.to_pass
        )
        return None if passed else f"complaints per request are {UNPROVED}"

    def statistics(self, context: CheckContext) -> dict[str, Any]:
        limit = self.limit if self.block_reason(context) else context.increase(self.limit)
        counts = context.read(self.stream).counts(SCORE)
        statistics = {"scale": "relative", "limit": limit, "counts": arm_counts(counts)}
        every, odds = self._buckets(context, settled=False)
        if not every[1, 0].any():
            return statistics
        settled, settled_odds = self._buckets(context, settled=True)
        ratio, needed = self._ratio(every, odds), context.to_block(self.beyond, self.stream)
        low = bound(lambda r: odds_evidence(every, HIGHER, _MORE, odds * r), needed, ratio, 0, 1 + limit)
        high = bound(
            lambda r: odds_evidence(settled, LOWER, _FEWER, settled_odds * r),
            context.to_pass,
            ratio,
            ratio + 100,
            1 + limit,
        )
        complaints = context.read(self.stream).buckets.tally[1, 0].sum()
        rate = float(complaints / max(context.outcomes.buckets.tally[0, 0].sum(), complaints, 1))
        return statistics | {
            "estimate": ratio - 1,
            "interval": (low - 1, high - 1),
            "baseline": rate,
            "candidate": min(rate * ratio, 1.0),
        }


@dataclass
class SignalCheck(Check):
    name: str
    mode: Mode
    scores: RateCheck
    complaints: ComplaintsCheck

    def only_complaints(self, context: CheckContext) -> bool:
        """Whether the application reports bad answers alone, so that mean scores say nothing."""
        labels, losses = context.read(self.name).counts(SCORE), context.read(self.name).sums(SCORE)
        if self.name == JUDGE_SIGNAL or not sum(labels):
            return False
        if any(loss < 0.9 * count for count, loss in zip(labels, losses, strict=True)):
            return False
        # With a label on nearly every request, low scores are just a hard task.
        sparse = context.evidence.streams[self.name].seen < 0.5 * context.outcomes.stats.seen
        return bool(sparse or sum(losses) > 0.995 * sum(labels))

    def _tests(self, context: CheckContext) -> list[RateCheck | ComplaintsCheck]:
        if not self.only_complaints(context):
            return [self.scores]
        # Scores still matter while the baseline has as much as the margin to lose.
        view = context.read(self.name)
        labels, loss = view.counts(SCORE)[0], view.sums(SCORE)[0]
        return (
            [self.complaints, self.scores]
            if labels - loss > self.scores.margin * labels
            else [self.complaints]
        )

    def skip_reason(self, context: CheckContext) -> str | None:
        if self.name not in context.awaited:
            return f"{self.name} not measured: under 1% of requests have a label"
        return super().skip_reason(context)

    def block_reason(self, context: CheckContext) -> str | None:
        if not context.evidence.streams[self.name].seen:
            return None
        return next((why for test in self._tests(context) if (why := test.block_reason(context))), None)

    def inconclusive_reason(self, context: CheckContext) -> str | None:
        if not context.evidence.streams[self.name].seen:
            return "the judge has scored no answers" if self.name == JUDGE_SIGNAL else NO_DATA
        if self.name == JUDGE_SIGNAL and (objection := context.judge_trust.objection):
            return objection
        return next(
            (why for test in self._tests(context) if (why := test.inconclusive_reason(context))), None
        )

    def data_problem(self, context: CheckContext) -> str | None:
        """A stage must not pass on old labels after new ones have stopped, for one version or both."""
        if (
            not context.evidence.streams[self.name].seen
            or self.only_complaints(context)
            or context.stage.kind == "full"
        ):
            return None
        view, outcomes = context.read(self.name), context.outcomes
        labels, _ = view.tally(view.current)
        for name, count in zip(_ARMS, labels, strict=True):
            if count < FRESH_LABELS:
                return f"the {name} has {count:.0f} of the {FRESH_LABELS} new labels that each stage needs"
        requests, failures = outcomes.tally(outcomes.current)
        answers = [count - failed for count, failed in zip(requests, failures, strict=True)]
        if not min(answers):
            return None
        overdue = outcomes.current & (outcomes.buckets.newest + view.horizon <= context.now)
        for arm, name in enumerate(_ARMS):
            latest = view.buckets.newest[view.buckets.tally[0, arm] > 0].max()
            requests, failures = outcomes.tally(overdue & (outcomes.buckets.start > latest))
            if (unlabelled := requests[arm] - failures[arm]) > SILENCE * answers[arm] / labels[arm]:
                return f"labels have stopped: none for {unlabelled:,.0f} answers of the {name}"
        return self._uneven_labels(context)

    def need(self, context: CheckContext, elapsed: float) -> Need:
        if self.only_complaints(context):
            view = context.read(self.name)
            rate, limit = view.stats.seen / elapsed, math.log1p(self.complaints.limit)
            return Need(limit, 1.0, rate, view.information(SCORE), delay=view.horizon)
        need, judge = self.scores.need(context, elapsed), context.policy.judge
        if need.rate and self.name == JUDGE_SIGNAL and judge:
            return replace(need, rate=context.outcomes.stats.seen / elapsed, sample_rate=judge.sample_rate)
        return need

    def _uneven_labels(self, context: CheckContext) -> str | None:
        # By sessions, or one busy session without labels would make its version look neglected.
        view, outcomes, weight = context.read(self.name), context.outcomes, context.stage.weight
        labels = (view.moments(SCORE)[0] @ view.current).tolist()
        answers = (outcomes.good(ERRORS) @ outcomes.current).tolist()
        if min(*answers, sum(labels)) < 1:
            return None
        for arm, share in enumerate((1 - weight, weight)):
            if self.name == JUDGE_SIGNAL and share > 0.5:
                continue  # the judge samples the larger arm more lightly on purpose
            expected = answers[arm] / (answers[arm] + 2 * answers[1 - arm])  # at half the other's coverage
            observed = labels[arm] / sum(labels)
            if observed < expected and sum(labels) * divergence(np.array(observed), expected) > 3:
                ours, theirs = labels[arm] / answers[arm], labels[1 - arm] / answers[1 - arm]
                return (
                    f"labels cover {ours:.1%} of the {_ARMS[arm]}'s answers, but {theirs:.1%} of the other's"
                )
        return None

    def statistics(self, context: CheckContext) -> dict[str, Any]:
        first, *other = self._tests(context)
        if (
            other
            and not first.block_reason(context)
            and (other[0].block_reason(context) or not first.inconclusive_reason(context))
        ):
            return other[0].statistics(context)
        return first.statistics(context)
