"""The check on malformed answers: a rate, which must not hide what one busy session gets."""

from dataclasses import dataclass

from litecanary.analysis.checks.base import CheckContext
from litecanary.analysis.checks.rates import RateCheck
from litecanary.analysis.evidence.request_window import MalformedSession
from litecanary.models.answers import MALFORMED


@dataclass
class MalformedCheck(RateCheck):
    def block_reason(self, context: CheckContext) -> str | None:
        if reason := super().block_reason(context):
            return reason
        found = context.evidence.requests.rescued_session()
        return f"{found}, and the baseline answered those requests well" if found else None


def doubtful_sessions(context: CheckContext) -> list[MalformedSession]:
    """Their own requests may be to blame, so they hold a rollout and do not roll it back."""
    if context.policy.checks.malformed.mode != "enforce" or MALFORMED not in context.evidence.supplied:
        return []
    return context.evidence.requests.doubtful_sessions(context.outcomes.levels(MALFORMED)[0])
