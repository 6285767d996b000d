"""Checks on feedback: scores where labels are mixed, complaints where nearly all are bad."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from litecanary.analysis.checks.base import NO_DATA, UNPROVED, Check, CheckContext, arm_counts, bound
from litecanary.analysis.checks.rates import RateCheck
from litecanary.analysis.evidence.losses import COMPLAINTS, ERRORS, SCORE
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

    def _cells(self, look: CheckContext, *, settled: bool) -> tuple[np.ndarray, np.ndarray]:
        """The complaints' moments in each cell, and the odds between equal versions."""
        reading, outcomes = look.read(self.stream), look.outcomes
        weight = reading.cells.weight
        kept = (weight > 0) & (weight < 1) & (reading.settled if settled else True)
        answers = outcomes.moments[0, ERRORS] - outcomes.moments[1, ERRORS]
        answers = answers @ (outcomes.cells.epoch[:, None] == reading.cells.epoch[kept])
        odds = (answers[1] + 20 * weight[kept]) / (answers[0] + 20 * (1 - weight[kept]))
        return reading.moments[:, COMPLAINTS][..., kept], odds

    @staticmethod
    def _ratio(moments: np.ndarray, odds: np.ndarray) -> float:
        baseline, candidate = moments[1]
        return float((candidate / (1 + odds)).sum() / ((baseline * odds / (1 + odds)).sum() + TINY))

    def breach(self, look: CheckContext) -> str | None:
        moments, odds = self._cells(look, settled=False)
        if self._ratio(moments, odds) <= 1 + self.limit:
            return None
        if odds_evidence(moments, HIGHER, _MORE, odds * (1 + self.limit)) >= look.to_block(
            self.beyond, self.stream
        ):
            return "credibly more complaints per request than the limit"
        if odds_evidence(moments, HIGHER, _MORE, odds) >= look.to_block(self.share, self.stream):
            return "credibly more complaints per request, and over the limit on the best estimate"
        return None

    def doubt(self, look: CheckContext) -> str | None:
        moments, odds = self._cells(look, settled=True)
        passed = odds_evidence(moments, LOWER, _FEWER, odds * (1 + self.limit / look.step)) >= look.to_pass
        return None if passed else f"complaints per request are {UNPROVED}"

    def figures(self, look: CheckContext) -> dict[str, Any]:
        limit = self.limit if self.breach(look) else self.limit / look.step
        counts = look.read(self.stream).counts(SCORE)
        figures = {"scale": "relative", "limit": limit, "counts": arm_counts(counts)}
        every, odds = self._cells(look, settled=False)
        if not every[1, 0].any():
            return figures
        settled, settled_odds = self._cells(look, settled=True)
        ratio, needed = self._ratio(every, odds), look.to_block(self.beyond, self.stream)
        low = bound(lambda r: odds_evidence(every, HIGHER, _MORE, odds * r), needed, ratio, 0, 1 + limit)
        high = bound(
            lambda r: odds_evidence(settled, LOWER, _FEWER, settled_odds * r),
            look.to_pass,
            ratio,
            ratio + 100,
            1 + limit,
        )
        complaints = look.read(self.stream).cells.tally[1, 0].sum()
        rate = float(complaints / max(look.outcomes.cells.tally[0, 0].sum(), complaints, 1))
        return figures | {
            "estimate": ratio - 1,
            "interval": (low - 1, high - 1),
            "baseline": rate,
            "candidate": rate * ratio,
        }


@dataclass
class SignalCheck(Check):
    name: str
    mode: Mode
    scores: RateCheck
    complaints: ComplaintsCheck

    def only_complaints(self, look: CheckContext) -> bool:
        """Whether the application reports bad answers alone, so that mean scores say nothing."""
        labels, losses = look.read(self.name).counts(SCORE), look.read(self.name).sums(SCORE)
        if self.name == JUDGE_SIGNAL or not sum(labels):
            return False
        if any(loss < 0.9 * count for count, loss in zip(labels, losses, strict=True)):
            return False
        # With a label on nearly every request, low scores are just a hard task.
        sparse = look.record.ledgers[self.name].seen < 0.5 * look.outcomes.ledger.seen
        return bool(sparse or sum(losses) > 0.995 * sum(labels))

    def _tests(self, look: CheckContext) -> list[RateCheck | ComplaintsCheck]:
        if not self.only_complaints(look):
            return [self.scores]
        # Scores still matter while the baseline has as much as the margin to lose.
        reading = look.read(self.name)
        labels, loss = reading.counts(SCORE)[0], reading.sums(SCORE)[0]
        return (
            [self.complaints, self.scores]
            if labels - loss > self.scores.margin * labels
            else [self.complaints]
        )

    def excuse(self, look: CheckContext) -> str | None:
        if self.name not in look.awaited:
            return f"{self.name} not measured: under 1% of requests have a label"
        return super().excuse(look)

    def breach(self, look: CheckContext) -> str | None:
        if not look.record.ledgers[self.name].seen:
            return None
        return next((why for test in self._tests(look) if (why := test.breach(look))), None)

    def doubt(self, look: CheckContext) -> str | None:
        if not look.record.ledgers[self.name].seen:
            return "the judge has scored no answers" if self.name == JUDGE_SIGNAL else NO_DATA
        return next((why for test in self._tests(look) if (why := test.doubt(look))), None)

    def hindrance(self, look: CheckContext) -> str | None:
        """Old labels must not carry a stage through after new ones have stopped, for one version or both."""
        if not look.record.ledgers[self.name].seen or self.only_complaints(look) or look.weight == 1:
            return None
        reading, outcomes = look.read(self.name), look.outcomes
        labels, _ = reading.tally(reading.current)
        for name, count in zip(_ARMS, labels, strict=True):
            if count < FRESH_LABELS:
                return f"the {name} has {count:.0f} of the {FRESH_LABELS} new labels that each stage needs"
        requests, failures = outcomes.tally(outcomes.current)
        answers = [count - failed for count, failed in zip(requests, failures, strict=True)]
        if not min(answers):
            return None
        overdue = outcomes.current & (outcomes.cells.newest + reading.horizon <= look.now)
        for arm, name in enumerate(_ARMS):
            latest = reading.cells.newest[reading.cells.tally[0, arm] > 0].max()
            requests, failures = outcomes.tally(overdue & (outcomes.cells.start > latest))
            if (unlabelled := requests[arm] - failures[arm]) > SILENCE * answers[arm] / labels[arm]:
                return f"labels have stopped: none for {unlabelled:,.0f} answers of the {name}"
        return self._one_sided(look)

    def _one_sided(self, look: CheckContext) -> str | None:
        # By sessions, or one busy session without labels would make its version look neglected.
        reading, outcomes, weight = look.read(self.name), look.outcomes, look.weight
        labels = (reading.moments[0, SCORE] @ reading.current).tolist()
        answers = ((outcomes.moments[0, ERRORS] - outcomes.moments[1, ERRORS]) @ outcomes.current).tolist()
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

    def figures(self, look: CheckContext) -> dict[str, Any]:
        first, *other = self._tests(look)
        if other and not first.breach(look) and (other[0].breach(look) or not first.doubt(look)):
            return other[0].figures(look)
        return first.figures(look)
