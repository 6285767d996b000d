"""Workloads with a known truth. The tests run a few rollouts of each, and the benchmark thousands."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from litecanary import Canary, Policy
from litecanary.planning.simulation import Ending, VersionProfile, Workload, simulate


@dataclass(frozen=True)
class Case:
    workload: Workload
    policy: dict[str, Any] = field(default_factory=dict)
    max_requests: int = 80_000
    growth: float = 0.1  # of the requests between two decisions, which start at 100

    def run(self, seed: list[int], tokens: np.ndarray | None = None) -> Ending:
        canary = Canary(Policy.model_validate({"min_stage_time": 0, **self.policy}), 0.0)
        workload = replace(self.workload, tokens=tokens)
        return simulate(canary, workload, seed, growth=self.growth, max_requests=self.max_requests)

    def where(self, **candidate: float) -> "Case":
        """The same, with another truth about the candidate."""
        arm = replace(self.workload.candidate, **candidate)
        return replace(self, workload=replace(self.workload, candidate=arm))

    def at_margin(self) -> "Case":
        return self.where(quality=self.workload.baseline.quality - 0.02)


def alike(arm: VersionProfile, **workload: Any) -> Workload:
    return Workload(arm, arm, **workload)


REFERENCE = Case(Workload(), growth=0.02)
GAPS = (-8, -4, -2, -1, 0)
BY_GAP = {gap: REFERENCE.where(quality=0.8 + gap / 100) for gap in GAPS}

_UNLABELLED = Case(Workload(labelled=0))
_WATCHED = replace(_UNLABELLED, growth=0.02)
_COMPLAINTS = Case(alike(VersionProfile(quality=0.96), only_complaints=True))
_SLICED = Case(Workload(rare_slice=0.07), {"checks": {"slices": {"names": ["rare", "common"]}}})
_LATE = {"policy": {"feedback_delay": "10m"}, "max_requests": 300_000}

# The error rates must hold in each: it is run with an equal candidate, and with one at the margin.
HARD = {
    "quality falls from 90% to 70% as the weight rises": Case(alike(VersionProfile(quality=0.9), drift=-0.2)),
    "quality rises from 70% to 90%": Case(alike(VersionProfile(quality=0.7), drift=0.2)),
    "both fail for ten minutes": Case(alike(VersionProfile(errors=0.002), outage=(450, 1050, 1))),
    "5% errors and 5% refusals in both": Case(alike(VersionProfile(errors=0.05, refusals=0.05))),
    "uneven sessions, one with a third of all requests": Case(
        Workload(session_length=2, busiest_session=1 / 3)
    ),
    "a tenth labelled, bad labels ten minutes late": Case(
        Workload(labelled=0.1, label_delays=(60, 600)), **_LATE
    ),
    "a tenth labelled, good labels ten minutes late": Case(
        Workload(labelled=0.1, label_delays=(600, 60)), **_LATE
    ),
}

AT_A_LIMIT = {
    "errors 1 point higher": _UNLABELLED.where(errors=0.01),
    "latency 15% higher": _UNLABELLED.where(latency=1.15),
    "cost 10% higher": _UNLABELLED.where(cost=1.1),
    "complaints 1.5 times": _COMPLAINTS.where(quality=0.94),
}

BAD = {
    "every call fails": _WATCHED.where(errors=1),
    "5% of calls fail": _WATCHED.where(errors=0.05),
    "latency 1.5 times": _WATCHED.where(latency=1.5),
    "cost 1.5 times": _WATCHED.where(cost=1.5),
    "one call in ten 20 times slower": _WATCHED.where(slow_share=0.1),
    "one call in ten 20 times more expensive": _WATCHED.where(expensive_share=0.1),
    "twice the complaints": _COMPLAINTS.where(quality=0.92),
    "better on average, 20 points worse on a 7% slice": _SLICED.where(quality=0.83, rare_slice_gap=-0.23),
}

_FLAWED = Case(alike(VersionProfile(errors=0.03, refusals=0.03)))
GOOD = {
    "equal, with complaints only": _COMPLAINTS,
    "equal, with no labels": _UNLABELLED,
    "equal, with two slices": _SLICED,
    "the baseline always fails": Case(Workload(VersionProfile(errors=1), VersionProfile())),
    "the baseline fails half its calls": Case(Workload(VersionProfile(errors=0.5), VersionProfile())),
    "fewer errors": _FLAWED.where(errors=0),
    "fewer refusals": _FLAWED.where(refusals=0),
    "higher quality": _FLAWED.where(quality=0.9),
    "half the latency": _FLAWED.where(latency=0.5),
    "half the cost": _FLAWED.where(cost=0.5),
}
