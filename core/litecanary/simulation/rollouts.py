"""Runs a decision rule over simulated traffic, and sums up how its rollouts ended."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Protocol

from litecanary.observations import Feedback, Outcomes
from litecanary.phases import Phase
from litecanary.simulation.traffic import Traffic, Workload


class Rule(Protocol):
    """A Canary, or a rule to compare it with."""

    @property
    def weight(self) -> float: ...

    @property
    def phase(self) -> Phase: ...

    def observe(self, batch: Outcomes | Feedback) -> None: ...

    def decide(self, now: float) -> None: ...


@dataclass(frozen=True)
class Ending:
    phase: Phase
    exposure: int  # requests that the candidate served
    requests: int
    seconds: float


def simulate(
    rule: Rule,
    workload: Workload,
    seed: int | list[int],
    *,
    batch: int = 100,
    growth: float = 0.0,
    max_requests: float = 80_000,
) -> Ending:
    """Runs a rule that started at time 0 until it ends or is held.

    It decides after every `batch` requests, or after a `growth` share of all those so far if that is more.
    """
    traffic = Traffic(workload, seed)
    while rule.phase is Phase.RUNNING and traffic.sent < max_requests:
        for observations in traffic.send(max(batch, int(growth * traffic.sent)), rule.weight):
            rule.observe(observations)
        rule.decide(traffic.now)
    return Ending(rule.phase, traffic.served, traffic.sent, traffic.now)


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
