"""The behaviour check on live traffic: over the whole rollout, and over its latest answers."""

import math

import numpy as np

from litecanary.analysis.checks.base import CheckContext
from litecanary.analysis.checks.behaviour import (
    LATE_SHARE,
    NOTABLE,
    BehaviourCheck,
    Evidence,
    Shares,
    widest_first,
)
from litecanary.analysis.evidence.recent_traits import LateChange, RecentTraits
from litecanary.analysis.evidence.recent_window import needed_evidence
from litecanary.analysis.evidence.traits import TRAIT_LOSSES, UNSEEN
from litecanary.analysis.sample_size import BOTH_WAYS, Need
from litecanary.analysis.sequential_tests import Bets
from litecanary.models.answers import TRAITS, Aspect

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
            Shares(one.trait, one.baseline, one.candidate, is_late=True)
            for one in self._change_points(context, every, needed)
            if one.evidence >= needed
        )
        clearest: dict[Aspect, Shares] = {}
        for one in sorted(found, key=widest_first):
            clearest.setdefault(TRAITS[one.trait].aspect, one)
        return list(clearest.values())

    def _change_points(self, context: CheckContext, every: list[Shares], needed: float) -> list[LateChange]:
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
        return RecentTraits(context.evidence.recent_traits, names, since).differences(2 * self.margin, needed)

    def skip_reason(self, context: CheckContext) -> str | None:
        return super().skip_reason(context) if "traits" in context.evidence.supplied else "not reported"

    def need(self, context: CheckContext, elapsed: float) -> Need | None:
        if not (names := [one.trait for one in self._shares(context)]):
            return None
        view = context.outcomes
        variance = BOTH_WAYS * max(map(view.variance, names))
        rate = sum(self._counts(context)) / elapsed
        return Need(self.margin, variance, rate, view.information(UNSEEN), delay=view.horizon)
