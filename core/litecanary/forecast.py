"""How long a candidate as good as the baseline takes to be promoted, by formula."""

import math
from dataclasses import dataclass

from litecanary.checks.base import WIDEST_MARGIN
from litecanary.policy import Policy


@dataclass(frozen=True)
class Need:
    """What one check has to prove. A typical loss is `variance` away from the mean, squared."""

    margin: float
    variance: float
    rate: float  # observations a second, in both arms
    information: float = 0.0  # gathered so far: see Reading.information
    gap: float = 0.0  # the loss that the evidence suggests
    delay: float = 0.0

    def seconds(self, policy: Policy, step: float, weight: float, spent: float) -> float:
        """The time at `weight` until the step to `step` is proved, with `spent` more information in hand."""
        room = min(self.margin / step, max(self.margin, WIDEST_MARGIN)) - self.gap
        if room <= 0 or self.rate <= 0:
            return math.inf
        # The second term is the cost of ruling out rare events that were never seen.
        needed = (0.3 - math.log(policy.false_promotion)) * (2 * self.variance / room + 1 - weight) / room
        missing = needed - self.information - spent
        return self.delay + missing / (self.rate * weight * (1 - weight)) if missing > 0 else 0.0


def seconds_to_promotion(
    policy: Policy,
    request_rate: float,
    needs: list[Need],
    stage: int = 0,
    waited: float = 0,
    served: float = 0,
) -> float:
    """From a stage that has lasted `waited` seconds, in which the candidate has `served` requests."""
    total, exposure = 0.0, 0.0
    for percent, following in zip(policy.stages[stage:], policy.stages[stage + 1 :], strict=False):
        weight = percent / 100
        seconds = max(
            policy.min_stage_time - waited,
            (policy.min_stage_requests - served) / (request_rate * weight) if request_rate > 0 else math.inf,
            *(need.seconds(policy, following / 100, weight, exposure * need.rate) for need in needs),
            0.0,
        )
        if seconds == math.inf:
            return seconds
        total, exposure = total + seconds, exposure + seconds * weight * (1 - weight)
        waited = served = 0
    return total + max(policy.min_stage_time - waited, 0)
