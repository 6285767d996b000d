"""Whether the candidate's answers look like the baseline's. A change may be harmless, so it only holds."""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from litecanary.analysis.checks.base import NO_DATA, UNPROVED, Check, CheckContext, arm_counts, bound
from litecanary.analysis.enforcement import is_labelled
from litecanary.analysis.evidence.evidence import OUTCOMES
from litecanary.analysis.evidence.recent_traits import LateChange, RecentTraits
from litecanary.analysis.evidence.recent_window import needed_evidence
from litecanary.analysis.evidence.traits import TRAIT_LOSSES, UNSEEN
from litecanary.analysis.sample_size import BOTH_WAYS, Need
from litecanary.analysis.sequential_tests import HIGHER, LOWER, Bets, Number, level_evidence
from litecanary.config.metrics import RATES
from litecanary.config.policy import JUDGE_SIGNAL, Mode
from litecanary.models.answers import TRAITS, Aspect, Change

# Of `false_rollback`. The check acts only where no quality signal is in force, whose share is then unused.
SHARE, LATE_SHARE = 0.78, 0.02
NOTABLE = 0.5  # of the margin: a change is credibly more than this, and beyond the margin by its estimate
LIKELY = math.log(20)  # the evidence that other aspects need to be named beside a credible change
SUSPECT = math.log(100)  # the evidence of a late change at which promotion waits for more
# At full traffic a change cannot be told from a shift in the requests, unless the alias hardly ever gave
# such answers. Tools, lengths and values follow the requests too closely even then.
NEW_AT_FULL_TRAFFIC, HARDLY_EVER = (Aspect.LANGUAGE, Aspect.FORMAT), 0.005
_GUESS = 0.1  # a trait's share, before there is any answer


class PeakBets(Bets):
    """Ville's inequality bounds the highest wealth ever reached, so many tests need not all stand at once."""

    def mix(self, growth: np.ndarray) -> np.ndarray:
        wealth = np.logaddexp.reduce(growth.cumsum(-1) + self.shares[:, None], axis=-2)
        return np.asarray(wealth.max(-1, initial=0.0))


# Gaps from the null, in margins. The last trait to pass is the one that chance has put nearest to its margin.
CHANGE_BETS = Bets.of({1: 0.15, 2: 0.25, 4: 0.3, 8: 0.2, 16: 0.1})
PASS_BETS = PeakBets.of({0.35: 0.15, 0.7: 0.7, 1.2: 0.15})

Evidence = Callable[[Number], np.ndarray]  # against a difference of the shares


class Shares(NamedTuple):
    trait: str
    baseline: float
    candidate: float

    @property
    def gap(self) -> float:
        return self.candidate - self.baseline

    @property
    def size(self) -> float:
        return abs(self.gap)

    @property
    def side(self) -> int:
        return HIGHER if self.gap >= 0 else LOWER

    @property
    def answers(self) -> str:
        return "the candidate's answers"

    def __str__(self) -> str:
        aspect, words = TRAITS[self.trait]
        return f"{self.candidate:.0%} of {self.answers} {words}, against {self.baseline:.0%} ({aspect})"


class LateShares(Shares):
    @property
    def answers(self) -> str:
        return "the candidate's latest answers"


def _widest_first(one: Shares) -> tuple[float, str]:
    # What the candidate does more often is easier to picture than what it does less often.
    return -max(one.gap, -0.8 * one.gap), one.trait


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
        return sorted(shares, key=_widest_first)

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
            "estimate": one.gap,
            "baseline": one.baseline,
            "candidate": one.candidate,
        }
        if isinstance(one, LateShares):
            return statistics
        near = bound(self._evidence(context, one.trait, side, None), needed, one.gap, -side, 0.0)
        far = bound(
            self._evidence(context, one.trait, -side, margin), context.to_pass, one.gap, side, side * margin
        )
        return statistics | {"interval": (min(near, far), max(near, far))}


class LiveBehaviourCheck(BehaviourCheck):
    def _traits(self, context: CheckContext) -> list[str]:
        names = [name for name in context.outcomes.buckets.losses if name in TRAIT_LOSSES]
        return names if names and context.outcomes.information(UNSEEN) else []

    def _levels(self, context: CheckContext, name: str) -> tuple[float, float]:
        return context.outcomes.levels(name)

    def _counts(self, context: CheckContext) -> list[int]:
        return context.outcomes.counts(UNSEEN) if UNSEEN in context.outcomes.buckets.losses else [0, 0]

    def _is_within_reach(self, context: CheckContext, trait: str, gap: float, needed: float) -> bool:
        return context.outcomes.within_reach(trait, gap, needed)

    def _evidence(self, context: CheckContext, trait: str, side: int, margin: float | None) -> Evidence:
        view = context.outcomes
        # Short answers end first, so one version's can be in while the other's long ones are still running.
        arms = view.compare(trait, _GUESS, view.settled if margin else view.arrived)
        return lambda null: arms.difference(
            side, PASS_BETS if margin else CHANGE_BETS, margin or self.margin, null
        )

    def changes(self, context: CheckContext) -> list[Shares]:
        chance = context.policy.false_rollback * LATE_SHARE
        needed = SUSPECT if context.seeks_doubt else needed_evidence(chance, context.outcomes.stats.seen)
        return super().changes(context) or self._late(context, needed)

    def _unproved(self, context: CheckContext) -> Shares | None:
        return super()._unproved(context) or next(iter(self._late(context, SUSPECT)), None)

    def _late(self, context: CheckContext, needed: float) -> list[Shares]:
        """The clearest change of each aspect among this stage's newest answers."""
        every = [one for one in self._shares(context) if one.trait != UNSEEN]
        needed += math.log(2 * max(len(every), 1))
        found = (
            LateShares(one.trait, one.baseline, one.candidate)
            for one in self._change_points(context, every)
            if one.evidence >= needed
        )
        clearest: dict[Aspect, Shares] = {}
        for one in sorted(found, key=_widest_first):
            clearest.setdefault(TRAITS[one.trait].aspect, one)
        return list(clearest.values())

    def _change_points(self, context: CheckContext, every: list[Shares]) -> list[LateChange]:
        view, is_full = context.outcomes, context.stage.kind == "full"
        names = [
            one.trait
            for one in every
            if not is_full or (TRAITS[one.trait].aspect in NEW_AT_FULL_TRAFFIC and one.baseline < HARDLY_EVER)
        ]
        if not names:
            return []
        if is_full:
            recent = RecentTraits(context.evidence.recent_traits, names, view.stage_began)
            return recent.excesses(NOTABLE * self.margin, 2 * self.margin)
        # A stage's first answers are its quickest, which are not the same kind for both versions.
        since = max(view.stage_began, context.evidence.baseline_levels.began or 0.0) + view.horizon
        return RecentTraits(context.evidence.recent_traits, names, since).differences(2 * self.margin)

    def skip_reason(self, context: CheckContext) -> str | None:
        return super().skip_reason(context) if "traits" in context.evidence.supplied else "not reported"

    def need(self, context: CheckContext, elapsed: float) -> Need | None:
        if not (names := [one.trait for one in self._shares(context)]):
            return None
        view = context.outcomes
        variance = BOTH_WAYS * max(map(view.variance, names))
        rate = sum(self._counts(context)) / elapsed
        return Need(self.margin, variance, rate, view.information(UNSEEN), delay=view.horizon)


class PairedBehaviourCheck(BehaviourCheck):
    def _traits(self, context: CheckContext) -> list[str]:
        paired = context.evidence.paired_traits
        return list(paired.counts) if paired.pairs else []

    def _levels(self, context: CheckContext, name: str) -> tuple[float, float]:
        paired = context.evidence.paired_traits
        if name not in paired.counts:
            return context.evidence.pairs.means(name)[1:]
        return paired.counts[name][0] / paired.pairs, paired.counts[name][1] / paired.pairs

    def _counts(self, context: CheckContext) -> list[int]:
        return [context.evidence.paired_traits.pairs] * 2

    def _evidence(self, context: CheckContext, trait: str, side: int, margin: float | None) -> Evidence:
        moments = context.evidence.paired_traits.moments(trait)
        return lambda null: level_evidence(moments, side, (null + 1) / 2)

    def skip_reason(self, context: CheckContext) -> str | None:
        is_unread = context.evidence.pairs.seen and not context.evidence.paired_traits.pairs
        return super().skip_reason(context) or ("not reported" if is_unread else None)
