"""How long a candidate as good as the baseline takes to be promoted, by formula."""

import math
from dataclasses import dataclass
from itertools import pairwise

from litecanary.analysis.margins import widened_margin
from litecanary.config.policy import Policy, judged_share

# Of chat traffic: the variance of a request's cost over its mean squared, and the percent by which the share
# of slow calls falls when the threshold rises by one percent.
USUAL_COST_SPREAD, USUAL_TAIL_SLOPE = 0.5, 3.0
# `behaviour` proves several shares in both directions: as slow as one share with this much more variance.
BOTH_WAYS = 1.8


@dataclass(frozen=True)
class Need:
    """What one check has to prove."""

    margin: float
    variance: float  # of one observation, on the margin's scale
    rate: float  # observations a second, in both arms
    information: float = 0.0  # gathered so far: see StreamView.information
    gap: float = 0.0  # the loss that the evidence suggests
    delay: float = 0.0
    sample_rate: float | None = None  # the judge's, where `rate` is that of all requests

    def inflow(self, weight: float) -> float:
        """Information a second."""
        ours, theirs = (
            share * (judged_share(self.sample_rate, share) if self.sample_rate else 1)
            for share in (weight, 1 - weight)
        )
        return self.rate * ours * theirs / (ours + theirs)

    def seconds(self, policy: Policy, step: float, weight: float, gained: float) -> float:
        """The time at `weight` until the step to `step` is proved, with more information `gained`."""
        room = widened_margin(self.margin, step) - self.gap
        if room <= 0 or self.rate <= 0:
            return math.inf
        # The second term is the cost of ruling out rare events that were never seen.
        needed = (0.1 - math.log(policy.false_promotion)) * (2 * self.variance / room + 1 - weight) / room
        missing = needed - self.information - gained
        return self.delay + missing / self.inflow(weight) if missing > 0 else 0.0


def latency_variance(quantile: float) -> float:
    return quantile / (1 - quantile) / USUAL_TAIL_SLOPE**2


def seconds_to_promotion(
    policy: Policy,
    request_rate: float,
    needs: list[Need],
    stage: int = 0,
    waited: float = 0,
    served: float = 0,
) -> float:
    """From a stage that has lasted `waited` seconds, in which the candidate has `served` requests."""

    def filling(weight: float) -> float:
        """The time until a stage has had its minimum time and its requests."""
        missing = max(policy.min_stage_requests - served, 0)
        return max(
            policy.min_stage_time - waited,
            missing / (request_rate * weight) if request_rate > 0 else math.inf,
        )

    total, gained = 0.0, [0.0] * len(needs)
    for weight, step in pairwise(percent / 100 for percent in policy.stages[stage:]):
        seconds = max(
            filling(weight),
            *(need.seconds(policy, step, weight, gain) for need, gain in zip(needs, gained, strict=True)),
            0.0,
        )
        if seconds == math.inf:
            return seconds
        total += seconds
        gained = [gain + seconds * need.inflow(weight) for need, gain in zip(needs, gained, strict=True)]
        waited = served = 0
    return total + (filling(1.0) if policy.min_stage_time else 0)
