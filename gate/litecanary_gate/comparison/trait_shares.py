"""The measure of behaviour: how often each version's answers have each trait."""

from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from litecanary.analysis.checks.base import UNPROVED
from litecanary.analysis.checks.behaviour import NOTABLE, Shares, prominence
from litecanary.analysis.paired_differences import Decision
from litecanary.models.answers import TRAITS, Aspect
from litecanary.models.check_result import CheckResult, Verdict
from litecanary_gate.comparison.measures import Measure, Rate


@dataclass
class TraitShares(Measure):
    """Each trait's share, in both directions. A change may be harmless, so it never blocks."""

    traits: list[Rate]

    @cached_property
    def _widest_first(self) -> list[Rate]:
        return sorted(self.traits, key=lambda trait: -prominence(float(trait.differences.lowest.sum())))

    @cached_property
    def changes(self) -> list[Shares]:
        """The clearest credible change of each aspect."""
        found: dict[Aspect, Shares] = {}
        for trait in self._widest_first if len(self.traits[0].values) else ():
            shares, margin = Shares(trait.name, *trait.means), trait.test.margin
            toward = _swapped(trait) if shares.gap < 0 else trait
            if shares.size > margin and trait.test.is_above(toward.differences, NOTABLE * margin):
                found.setdefault(TRAITS[trait.name].aspect, shares)
        return list(found.values())

    @property
    def is_open(self) -> bool:
        return super().is_open and not self.changes

    def _decide(self) -> Decision:
        both_ways = (one for trait in self._widest_first for one in (trait, _swapped(trait)))
        if not self.changes and all(one.verdict is Verdict.PASS for one in both_ways):
            return Decision(Verdict.PASS, len(self.traits[0].values))
        return Decision(Verdict.INCONCLUSIVE, 0, "; ".join(map(str, self.changes)) or UNPROVED)

    def _described(self, check: CheckResult) -> CheckResult:
        widest = self._widest_first[0]
        shown = widest.result()
        if (shown.estimate or 0) < 0:  # the end that faces the limit is the one that PASS goes by
            low, high = _swapped(widest).result().interval or (0, 0)
            shown = replace(shown, interval=(-high, -low), limit=-widest.test.margin)
        detail = check.detail
        if shown.estimate and not self.changes:
            detail = "; ".join(
                filter(None, (detail, f"the widest gap: {Shares(widest.name, *widest.means)}"))
            )
        return replace(shown, name=check.name, verdict=check.verdict, detail=detail)


def _swapped(rate: Rate) -> Rate:
    return Rate(rate.name, rate.test, rate.values[:, ::-1], rate.clusters)
