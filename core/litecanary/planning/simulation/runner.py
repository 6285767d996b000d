"""Runs a canary over simulated traffic, and sums up how its rollouts ended."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from litecanary.analysis.canary import Canary
from litecanary.grading.trust import JudgeTrust
from litecanary.models.check_result import Verdict
from litecanary.models.phase import Phase
from litecanary.planning.simulation.workload import TrafficGenerator, Workload


@dataclass(frozen=True)
class Ending:
    phase: Phase
    exposure: int  # requests that the candidate served
    requests: int
    seconds: float
    stage: int = 0
    open_checks: tuple[str, ...] = ()  # those that an undecided rollout still waits for


def simulate(
    canary: Canary,
    workload: Workload,
    seed: int | list[int],
    *,
    batch: int = 100,
    growth: float = 0.0,
    max_requests: float = 80_000,
) -> Ending:
    """Runs a canary that started at time 0 until it ends or is held.

    It decides after every `batch` requests, or after a `growth` share of all those so far if that is more.
    """
    traffic, entered = TrafficGenerator(workload, seed), 0
    canary.observe_judge(JudgeTrust(caught=100))  # a simulated judge is always right
    while canary.phase is Phase.RUNNING and traffic.sent < max_requests:
        count = max(batch, int(growth * traffic.sent))
        # A coarse batch must not run on past the end of a stage's time, or of the rollout's.
        stage_ends = entered + canary.policy.min_stage_time * workload.rate * (1 + 1e-9)
        ends = (math.ceil(end - traffic.sent) for end in (stage_ends, max_requests) if end > traffic.sent)
        stage = canary.stage
        for observations in traffic.send(min(count, *ends), canary.weight):
            canary.observe(observations)
        canary.decide(traffic.now)
        if canary.stage != stage:
            entered = traffic.sent
    checks = canary.checks if canary.phase.live else []
    waiting = tuple(check.name for check in checks if check.enforced and check.verdict is not Verdict.PASS)
    return Ending(canary.phase, traffic.served, traffic.sent, traffic.now, canary.stage, waiting)


@dataclass(frozen=True)
class Summary:
    """Shares of the rollouts, and means over them."""

    rollouts: int
    promoted: float
    rolled_back: float
    undecided: float
    exposure: float
    seconds: float
    requests_to_promotion: float  # NaN if none was promoted


def summarise(endings: Sequence[Ending]) -> Summary:
    promoted = [ending.requests for ending in endings if ending.phase is Phase.PROMOTED]
    return Summary(
        rollouts=len(endings),
        promoted=len(promoted) / len(endings),
        rolled_back=fmean(ending.phase is Phase.ROLLED_BACK for ending in endings),
        undecided=fmean(ending.phase.live for ending in endings),
        exposure=fmean(ending.exposure for ending in endings),
        seconds=fmean(ending.seconds for ending in endings),
        requests_to_promotion=fmean(promoted) if promoted else math.nan,
    )
