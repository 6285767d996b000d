"""What the checks share: the moment that they judge, and the shape of a check."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from litecanary.analysis.evidence.evidence import OUTCOMES, Evidence
from litecanary.analysis.evidence.view import StreamView
from litecanary.config.policy import Mode, Policy
from litecanary.models.check_result import CheckResult, Verdict

# Shares of `false_rollback`.
SIGNALS_SHARE, SLICES_SHARE, GUARD_SHARE, BREAK_SHARE = 0.8, 0.15, 0.05, 0.1
# A candidate at its limit is called "beyond it" with these multiples of `false_rollback`.
SIGNAL_BEYOND, GUARD_BEYOND = 2.0, 0.5
WIDEST_MARGIN = 0.5
UNPROVED = "not yet shown to be within the limit"
NO_DATA = "no data to compare yet"


@dataclass
class CheckContext:
    """The evidence at one moment, held against the margins for the step to the weight `step`."""

    policy: Policy
    record: Evidence
    now: float
    weight: float
    step: float
    awaited: set[str] = field(default_factory=set)  # the signals that promotion waits for
    cleared: list[str] = field(default_factory=list)  # the checks that let the rollout reach 100%
    close_call: bool = False  # set by a check that is near BLOCK
    readings: dict[str, StreamView] = field(default_factory=dict)

    def read(self, stream: str) -> StreamView:
        if stream not in self.readings:
            delay = 0.0 if stream == OUTCOMES else self.policy.feedback_delay
            self.readings[stream] = StreamView(self.record.ledgers[stream], self.now, delay)
        return self.readings[stream]

    @property
    def outcomes(self) -> StreamView:
        return self.read(OUTCOMES)

    @cached_property
    def stage_tally(self) -> list[list[float]]:
        """Each arm's requests in this stage, then its failures, leaving out outages and lost stretches."""
        return self.outcomes.tally(self.outcomes.current & self.outcomes.sound)

    @cached_property
    def baseline_silent(self) -> bool:
        """Whether the baseline gives next to no answers, so that only errors can be compared."""
        (requests, _), (failures, _) = self.outcomes.tally(self.outcomes.current & self.outcomes.settled)
        return requests >= 20 and failures >= 0.9 * requests

    def margin(self, final: float) -> float:
        """A loss this much wider, on this share of traffic, keeps the alias as a whole within the margin."""
        return min(final / self.step, max(final, WIDEST_MARGIN))

    @property
    def to_pass(self) -> float:
        return -math.log(self.policy.false_promotion)

    def to_block(self, share: float, stream: str = OUTCOMES) -> float:
        """The signals that have labels divide their share between them."""
        return -math.log(self.policy.false_rollback * share / (1 if stream == OUTCOMES else self._signals))

    @cached_property
    def _signals(self) -> int:
        return max(
            sum(ledger.seen > 0 for name, ledger in self.record.ledgers.items() if name != OUTCOMES), 1
        )


class Check(ABC):
    name: str
    mode: Mode

    @abstractmethod
    def breach(self, look: CheckContext) -> str | None:
        """Why the verdict is BLOCK, if it is."""

    @abstractmethod
    def doubt(self, look: CheckContext) -> str | None:
        """Why the verdict is not PASS, if it is not."""

    @abstractmethod
    def figures(self, look: CheckContext) -> dict[str, Any]:
        """The numbers of its CheckResult."""

    def excuse(self, look: CheckContext) -> str | None:
        """Why promotion does not wait for this check, if it does not. It can still block."""
        return (
            "the baseline gives next to no answers, so errors alone decide" if look.baseline_silent else None
        )

    def hindrance(self, look: CheckContext) -> str | None:
        """A fault in the supply of data, which bars PASS whatever the evidence says."""
        return None

    def in_force(self, look: CheckContext) -> bool:
        if look.weight == 1:
            return self.name in look.cleared
        return self.mode == "enforce" and not self.excuse(look)

    def result(self, look: CheckContext) -> CheckResult:
        breach, in_force = self.breach(look), self.in_force(look)
        # At 100% nothing new can be compared: a check that let the rollout get there stands.
        stands = in_force and look.weight == 1
        doubt = None if breach or stands else self.hindrance(look) or self.doubt(look)
        return CheckResult(
            name=self.name,
            verdict=Verdict.BLOCK if breach else Verdict.INCONCLUSIVE if doubt else Verdict.PASS,
            enforced=in_force or bool(breach and self.mode == "enforce"),
            detail=breach or (None if in_force else self.excuse(look)) or doubt or "",
            **self.figures(look),
        )


def arm_counts(counts: list[int]) -> dict[str, int]:
    return {"baseline": counts[0], "candidate": counts[1]}


_STEPS = np.append(0, np.geomspace(0.004, 1, 10))


def bound(
    evidence: Callable[[np.ndarray], np.ndarray], needed: float, start: float, end: float, limit: float
) -> float:
    """The first null, from `start` toward `end`, that the evidence rejects: one end of an interval.

    The limit is among the nulls that are tried, so the interval agrees with the verdict.
    """
    if start == end:
        return end
    steps = np.sort(np.append(_STEPS, min(max((limit - start) / (end - start), 0), 1)))
    nulls = start + (end - start) * steps
    found = evidence(nulls[:, None, None])
    if not np.count_nonzero(rejected := found >= needed):
        return end
    first = int(rejected.argmax())
    around = slice(max(first - 1, 0), first + 1)
    return float(np.interp(needed, found[around], nulls[around]))
