"""The wider margins of the early stages.

If the candidate serves only the share `step`, a loss of margin / step keeps the alias within the margin.
"""

import math

from msgspec.structs import replace

from litecanary.config.metrics import SESSION_COST
from litecanary.config.policy import Policy
from litecanary.models.check_result import CheckResult

WIDEST_MARGIN = 0.5


def widened_increase(increase: float, step: float) -> float:
    return increase / step


def widened_margin(margin: float, step: float) -> float:
    """For a share, which cannot fall by more than all of it."""
    return min(widened_increase(margin, step), max(margin, WIDEST_MARGIN))


def with_final_limit(result: CheckResult, policy: Policy) -> CheckResult:
    """Adds the limit that the policy states, and a latency's quantile."""
    own = getattr(policy.checks, "cost" if result.name == SESSION_COST else result.name, policy.checks.slices)
    settings = policy.signals.get(result.name, own)
    if result.limit is None:
        return result
    if result.scale == "difference":
        key = "margin"
    elif result.name in policy.signals:
        key = "max_complaint_increase"
    else:
        key = "max_increase" if result.limit > 0 else "max_decrease"
    final = getattr(settings, key, abs(result.limit))
    if result.unit == "s" and result.baseline:
        final = max(final, getattr(settings, "slack", 0.0) / result.baseline)
    quantile = getattr(settings, "quantile", None)
    return replace(result, final_limit=math.copysign(final, result.limit), quantile=quantile)
