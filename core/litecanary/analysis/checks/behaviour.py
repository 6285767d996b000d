"""Whether the candidate's answers look like the baseline's. A change may be harmless, so it only holds."""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from litecanary.analysis.checks.base import NO_DATA, UNPROVED, Check, CheckContext, arm_counts, bound
from litecanary.analysis.enforcement import is_labelled
from litecanary.analysis.evidence.evidence import OUTCOMES
from litecanary.analysis.evidence.traits import UNSEEN
from litecanary.analysis.sequential_tests import HIGHER, LOWER, Number
from litecanary.config.metrics import RATES
from litecanary.config.policy import JUDGE_SIGNAL, Mode
from litecanary.models.answers import TRAITS, Aspect, Change

# Of `false_rollback`. The check acts only where no quality signal is in force, whose share is then unused.
SHARE, LATE_SHARE = 0.78, 0.02
NOTABLE = 0.5  # of the margin: a change is credibly more than this, and beyond the margin by its estimate
LIKELY = math.log(20)  # the evidence that other aspects need to be named beside a credible change

Evidence = Callable[[Number], np.ndarray]  # against a difference of the shares


@dataclass
class Shares:
    trait: str
    baseline: float
    candidate: float
    is_late: bool = field(default=False, kw_only=True)  # of the latest answers only

    @property
    def gap(self) -> float:
        return self.candidate - self.baseline

    @property
    def size(self) -> float:
        return abs(self.gap)

    @property
    def side(self) -> int:
        return HIGHER if self.gap >= 0 else LOWER

    def __str__(self) -> str:
        aspect, words = TRAITS[self.trait]
        answers = "the candidate's latest answers" if self.is_late else "the candidate's answers"
        return f"{self.candidate:.0%} of {answers} {words}, against {self.baseline:.0%} ({aspect})"


def prominence(gap: float) -> float:
    """What the candidate does more often is easier to picture than what it does less often."""
    return max(gap, -0.8 * gap)


def widest_first(one: Shares) -> tuple[float, str]:
    return -prominence(one.gap), one.trait


@dataclass
class BehaviourCheck(Check):
    """Holds the share of each trait within the margin, in both directions."""

    name: str
    mode: Mode
    margin: float

    rolls_back: ClassVar[bool] = False

    @abstractmethod
    def _traits(self, context: CheckContext) -> list[str]:
        """Those that both versions' answers have been read for."""

    @abstractmethod
    def _levels(self, context: CheckContext, name: str) -> tuple[float, float]:
        """The baseline's share and the candidate's, of a trait or of a rate."""

    @abstractmethod
    def _counts(self, context: CheckContext) -> list[int]: ...

    @abstractmethod
    def _evidence(self, context: CheckContext, trait: str, side: int, margin: float | None) -> Evidence:
        """For PASS at this margin, or else for a change."""

    def _is_within_reach(self, context: CheckContext, trait: str, gap: float, needed: float) -> bool:
        return gap > 0

    def _shares(self, context: CheckContext) -> list[Shares]:
        """Of the traits whose change nobody has accepted, the widest gap first."""
        names = [n for n in self._traits(context) if n == UNSEEN or TRAITS[n].aspect not in context.accepted]
        shares = (Shares(name, *self._levels(context, name)) for name in names)
        return sorted(shares, key=widest_first)

    def changes(self, context: CheckContext) -> list[Shares]:
        """If any trait has credibly changed, the clearest change of each aspect that is likely to have."""
        every, null, found = self._shares(context), NOTABLE * self.margin, []
        explained = 2 * self._excess_of_rates(context)
        for one in every:
            if one.size > max(self.margin, explained) and self._is_within_reach(
                context, one.trait, one.size - null, LIKELY
            ):
                found.append(
                    (one, float(self._evidence(context, one.trait, one.side, None)(one.side * null)))
                )
        # The mean of e-values is one too, over every trait and both directions.
        total = np.logaddexp.reduce([evidence for _, evidence in found])
        if total < self._needed(context, len(every)):
            return []
        clearest: dict[Aspect, Shares] = {}
        for one, evidence in found:
            if evidence >= LIKELY or evidence >= total - math.log(len(found)):
                clearest.setdefault(TRAITS[one.trait].aspect, one)
        return list(clearest.values())

    def notable(self, context: CheckContext) -> list[Change]:
        """The gaps that a person can accept before they are credible."""
        wide = (one for one in self._shares(context) if one.size > NOTABLE * self.margin)
        return [Change(one.trait, one.gap > 0) for one in wide]

    @staticmethod
    def _needed(context: CheckContext, traits: int) -> float:
        return context.to_block(SHARE) + math.log(2 * max(traits, 1))

    def _excess_of_rates(self, context: CheckContext) -> float:
        """Failed, refused and malformed answers move the shares too. Their rollback comes first."""
        excess = 0.0
        for metric in RATES:
            settings, (baseline, candidate) = (
                context.policy.checks.of(metric),
                self._levels(context, metric.name),
            )
            if settings.mode == "enforce" and candidate - baseline > settings.margin:
                excess += candidate - baseline
        return excess

    def skip_reason(self, context: CheckContext) -> str | None:
        signals = context.policy.signals
        trusted = context.awaited - ({JUDGE_SIGNAL} if context.judge_trust.is_failed else set())
        streams = context.evidence.streams
        if self.name in context.settled and not is_labelled(streams[OUTCOMES].seen, streams["quality"].seen):
            trusted -= {"quality"}  # pairs that looked alike say nothing for live answers that do not
        if deciding := sorted(name for name in trusted if signals[name].mode == "enforce"):
            return f"only reported, because {deciding[0]} decides"
        if context.accepted >= set(Aspect):
            return "any change is expected"
        return super().skip_reason(context)

    def block_reason(self, context: CheckContext) -> str | None:
        return "; ".join(map(str, self.changes(context))) or None

    def _unproved(self, context: CheckContext) -> Shares | None:
        margin, every = context.margin(self.margin), self._shares(context)
        for one in every:  # whatever was proved earlier, each estimate must still be clear of the margin
            if not self._is_within_reach(context, one.trait, margin - one.size, context.to_pass / 3):
                return one
        for one in every:
            for side in (one.side, -one.side):
                if self._evidence(context, one.trait, -side, margin)(side * margin) < context.to_pass:
                    return one
        return None

    def inconclusive_reason(self, context: CheckContext) -> str | None:
        if not self._traits(context):
            return NO_DATA
        if (one := self._unproved(context)) is None:
            return None
        return UNPROVED if one.trait == UNSEEN else f"the share that {TRAITS[one.trait].words} is {UNPROVED}"

    def statistics(self, context: CheckContext) -> dict[str, Any]:
        """Of the trait that has changed, or that promotion waits for, or else has the widest gap."""
        changes, every = self.changes(context), self._shares(context)
        margin = self.margin if changes else context.margin(self.margin)
        if not every:
            return {"limit": margin, "counts": arm_counts(self._counts(context))}
        one = changes[0] if changes else self._unproved(context) or every[0]
        side, needed = one.side, self._needed(context, len(every))
        statistics = {
            "limit": side * margin,
            "counts": arm_counts(self._counts(context)),
            "trait": one.trait,
            "estimate": one.gap,
            "baseline": one.baseline,
            "candidate": one.candidate,
        }
        if one.is_late:
            return statistics
        near = bound(self._evidence(context, one.trait, side, None), needed, one.gap, -side, 0.0)
        far = bound(
            self._evidence(context, one.trait, -side, margin), context.to_pass, one.gap, side, side * margin
        )
        return statistics | {"interval": (min(near, far), max(near, far))}
