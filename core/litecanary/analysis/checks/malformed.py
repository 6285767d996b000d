"""The check on malformed answers: their overall rate, each class of defect, and each busy session."""

from dataclasses import dataclass, replace
from functools import cached_property

from litecanary.analysis.checks.base import UNPROVED, CheckContext
from litecanary.analysis.checks.rates import RateCheck
from litecanary.analysis.evidence.request_window import MalformedSession
from litecanary.models.answers import DEFECTS, MALFORMED


@dataclass
class MalformedCheck(RateCheck):
    @cached_property
    def _classes(self) -> list[RateCheck]:
        share, beyond = self.share / len(DEFECTS), self.beyond / len(DEFECTS)
        return [replace(self, loss=defect, share=share, beyond=beyond) for defect in DEFECTS]

    def block_reason(self, context: CheckContext) -> str | None:
        if reason := super().block_reason(context):
            return reason
        for one in self._classes:
            if reason := one.overall_reason(context):
                baseline, candidate = context.outcomes.levels(one.loss)
                return (
                    f"{candidate:.1%} of the candidate's answers are malformed as {one.loss}, "
                    f"against {baseline:.1%}, which is {reason}"
                )
        found = context.evidence.requests.session_with_own_defects()
        return f"{found}, and the baseline answered those requests well" if found else None

    def inconclusive_reason(self, context: CheckContext) -> str | None:
        """A class needs no proof of its own, but its estimate must be within the margin."""
        if reason := super().inconclusive_reason(context):
            return reason
        for defect in DEFECTS:
            baseline, candidate = context.outcomes.levels(defect)
            if candidate - baseline > context.margin(self.margin):
                return f"the share that is malformed as {defect} is {UNPROVED}"
        return None


def doubtful_sessions(context: CheckContext) -> list[MalformedSession]:
    """Their own requests may be to blame, so they hold a rollout and do not roll it back."""
    if context.policy.checks.malformed.mode != "enforce" or MALFORMED not in context.evidence.supplied:
        return []
    return context.evidence.requests.doubtful_sessions(context.outcomes.levels(MALFORMED)[0])
