"""The check on errors: a rate with a ceiling, which still holds where the versions cannot be compared."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from litecanary.analysis.checks import recheck
from litecanary.analysis.checks.base import CheckContext
from litecanary.analysis.checks.busy_sessions import RescuedSessions, rescued_sessions
from litecanary.analysis.checks.promoted import LATEST_CALLS, failing_since_promotion, is_still_failing
from litecanary.analysis.checks.rates import RateCheck
from litecanary.analysis.evidence.failure_runs import failure_limit
from litecanary.analysis.evidence.losses import ERRORS
from litecanary.analysis.evidence.request_window import FailingSession
from litecanary.analysis.sequential_tests import HIGHER, level_evidence


class Breach(NamedTuple):
    """A share of failed requests that is over a limit of its own, whatever the comparison shows."""

    reason: str
    share: float
    limit: float
    calls: int  # of the candidate, that the rule looked at


@dataclass
class ErrorsCheck(RateCheck):
    """Only failures that the baseline does not share count toward the ceiling.

    Those that it shares are the ones that it failed too, or as many as its own error rate if that is more.
    """

    def skip_reason(self, context: CheckContext) -> str | None:
        return None

    def block_reason(self, context: CheckContext) -> str | None:
        if context.excuses_errors:
            return None
        if reason := self._comparison_reason(context):
            return reason
        return breach.reason if (breach := self._breach(context)) else None

    def may_be_outage(self, context: CheckContext) -> bool:
        """Whether an outage of both versions would explain a BLOCK at full traffic."""
        if context.stage.kind != "full" or self.overall_reason(context) or self._rescued_sessions(context):
            return False
        session = _failing_session(context)
        return not ((session and session.fails_alone) or recheck.baseline_answered_failures(context))

    def is_failing(self, context: CheckContext) -> bool:
        """Whether it blocks, and the failures are still going on."""
        sessions, since = self._rescued_sessions(context), context.outcomes.stats.seen - LATEST_CALLS
        if sessions and any(run.failed_at >= since for run in sessions.runs):
            return True
        return is_still_failing(context) and bool(self.block_reason(context))

    def statistics(self, context: CheckContext) -> dict[str, Any]:
        """Those that explain the verdict: the comparison may show nothing wrong beside a breach."""
        breach = None if context.excuses_errors else self._breach(context)
        # After a promotion the comparison is out of date, whatever it says.
        if not breach or (self._comparison_reason(context) and not context.evidence.is_promoted):
            return super().statistics(context)
        return {
            "scale": "level",
            "estimate": breach.share,
            "candidate": breach.share,
            "limit": breach.limit,
            "counts": {"candidate": breach.calls},
        }

    def _chance(self, context: CheckContext) -> float:
        """Of a false rollback, which each of this check's own rules may take."""
        return context.policy.false_rollback * self.share

    def _comparison_reason(self, context: CheckContext) -> str | None:
        return recheck.finding(context, self._chance(context)) or super().block_reason(context)

    def _breach(self, context: CheckContext) -> Breach | None:
        if breach := self._session_breach(context):
            return breach
        if context.evidence.is_promoted:
            return self._breach_since_promotion(context)
        return self._breach_at_full_traffic(context) if context.stage.kind == "full" else None

    def _rescued_sessions(self, context: CheckContext) -> RescuedSessions | None:
        return rescued_sessions(context, self._chance(context))

    def _session_breach(self, context: CheckContext) -> Breach | None:
        if sessions := self._rescued_sessions(context):
            limit = failure_limit(context.policy)
            share = sessions.share(context.outcomes.stats.seen, limit)
            reason = (
                f"{sessions}, which is {share:.1%} of the alias's recent requests, "
                f"over the limit of {limit * 100:g}%"
            )
            return Breach(reason, share, limit, sessions.calls)
        if session := _failing_session(context):
            ceiling = context.policy.checks.errors.ceiling
            reason = (
                f"one busy session failed {session.failures} of its last {session.requests} calls on the "
                f"candidate, which is {session.share:.1%} of the candidate's recent requests, "
                f"over the ceiling of {ceiling:.0%}"
            )
            return Breach(reason, session.share, ceiling, session.requests)
        return None

    def _breach_since_promotion(self, context: CheckContext) -> Breach | None:
        if not (found := failing_since_promotion(context, self._chance(context))):
            return None
        ceiling = context.policy.checks.errors.ceiling
        return Breach(
            f"{found}; the ceiling is {ceiling:.0%}", found.failed / found.calls, ceiling, found.calls
        )

    def _breach_at_full_traffic(self, context: CheckContext) -> Breach | None:
        view, ceiling = context.outcomes, context.policy.checks.errors.ceiling
        # At full traffic a failure that is known to be shared is no loss, so it is not allowed for again.
        shared = context.stage_shared_failures / max(context.stage_tally[0][1], 1)
        level = ceiling + max(context.usual_errors - shared, 0)
        if level >= 1:
            return None
        moments = view.moments(ERRORS)[:, 1] @ (view.current & view.arrived)
        since, chance = view.stage_began, self._chance(context)
        if moments[1] > level * moments[0] and level_evidence(moments, HIGHER, level) >= -math.log(chance):
            rate, calls = float(moments[1] / moments[0]), round(moments[0])
        elif found := view.stats.recent.over(level, since, chance, view.stats.seen):
            rate, calls = found.candidate, found.observations
        else:
            return None
        allowance = f" beyond the baseline's {level - ceiling:.0%}" if level - ceiling >= 0.005 else ""
        reason = f"{rate:.0%} of calls fail at full traffic, over the ceiling of {ceiling:.0%}{allowance}"
        return Breach(reason, rate, float(level), calls)


def _failing_session(context: CheckContext) -> FailingSession | None:
    found = None if context.excuses_unrescued else context.evidence.requests.failing_session()
    return found if found and found.share > context.policy.checks.errors.ceiling else None
