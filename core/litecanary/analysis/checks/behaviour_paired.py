"""The behaviour check in the shadow stage, where both versions answer the same requests."""

from litecanary.analysis.checks.base import CheckContext
from litecanary.analysis.checks.behaviour import BehaviourCheck, Evidence
from litecanary.analysis.sequential_tests import level_evidence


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
