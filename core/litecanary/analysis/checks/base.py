"""The base class of the checks, and the context in which they are evaluated."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from litecanary.analysis.evidence.evidence import OUTCOMES, Evidence
from litecanary.analysis.evidence.losses import ERRORS
from litecanary.analysis.evidence.view import StreamView
from litecanary.analysis.margins import widened_increase, widened_margin, with_final_limit
from litecanary.analysis.recheck import Recheck
from litecanary.analysis.sample_size import Need
from litecanary.config.policy import Mode, Policy
from litecanary.grading.trust import JudgeTrust
from litecanary.models.answers import Aspect
from litecanary.models.check_result import CheckResult, Verdict
from litecanary.models.stage import Stage

# Shares of `false_rollback`.
SIGNALS_SHARE, SLICES_SHARE, GUARDRAIL_SHARE, CHANGE_POINT_SHARE = 0.8, 0.15, 0.05, 0.1
# A candidate at its limit is called "beyond it" with these multiples of `false_rollback`.
SIGNAL_BEYOND, GUARDRAIL_BEYOND = 2.0, 0.5
UNPROVED = "not yet shown to be within the limit"
BASELINE_SILENT = "the baseline gives next to no answers, so errors alone decide"
SETTLED = "settled on pairs; live traffic can still block"
DOUBT = math.log(5)  # the log evidence of a live loss that reopens a check which pairs settled
NO_DATA = "no data to compare yet"


@dataclass
class CheckContext:
    """The evidence at one moment, and the margins that apply for advancing to the weight `step`."""

    policy: Policy
    evidence: Evidence
    now: float
    stage: Stage
    step: float
    stage_ends: float  # when its minimum time is over
    awaited: set[str] = field(default_factory=set)  # the signals that promotion waits for
    cleared: list[str] = field(default_factory=list)  # the checks that let the rollout reach 100%
    accepted: set[Aspect] = field(default_factory=set)  # changes of the answers that are meant
    accepted_costs: list[str] = field(default_factory=list)  # the checks on the bill that a person has waived
    settled: list[str] = field(default_factory=list)  # the checks that pairs have passed
    judge_trust: JudgeTrust = field(default_factory=JudgeTrust)
    is_settling: bool = False  # a PASS now settles a check for good, so it is held to the final margin
    seeks_doubt: bool = False  # block already at the much weaker evidence DOUBT
    excuses_errors: bool = False  # after a promotion, while failures are still brief
    excuses_unrescued: bool = False  # then a failed call counts only if the baseline was asked too
    last_recheck: Recheck | None = None
    session_wait_ends: float = math.inf  # after this, the stage waits for no busy session to call again
    close_call: bool = False  # set by a check that is near BLOCK
    views: dict[str, StreamView] = field(default_factory=dict)

    def read(self, stream: str) -> StreamView:
        if stream not in self.views:
            delay = 0.0 if stream == OUTCOMES else self.policy.feedback_delay
            self.views[stream] = StreamView(self.evidence.streams[stream], self.now, delay)
        return self.views[stream]

    @property
    def outcomes(self) -> StreamView:
        return self.read(OUTCOMES)

    @property
    def recheck(self) -> Recheck | None:
        """The step back from full traffic that is under way."""
        return self.last_recheck if self.last_recheck and self.last_recheck.is_running else None

    @property
    def is_cleared(self) -> bool:
        """Whether the checks have let the rollout reach 100%. They keep their PASS, and can still block."""
        return self.stage.kind == "full" or self.recheck is not None

    @property
    def usual_errors(self) -> float:
        """The baseline's error rate."""
        return self.last_recheck.usual_errors if self.last_recheck else self.outcomes.levels(ERRORS)[0]

    @cached_property
    def stage_tally(self) -> list[list[float]]:
        """Each arm's requests in this stage, then its failures, leaving out outages and lost stretches."""
        return self.outcomes.tally(self.outcomes.current & self.outcomes.sound)

    @cached_property
    def stage_shared_failures(self) -> float:
        """Those of the candidate's failures in `stage_tally` that the baseline failed too."""
        return float(self.outcomes.buckets.shared_failures @ (self.outcomes.current & self.outcomes.sound))

    @cached_property
    def baseline_silent(self) -> bool:
        """Whether the baseline gives next to no answers, so that only errors can be compared."""
        (requests, _), (failures, _) = self.outcomes.tally(self.outcomes.current & self.outcomes.settled)
        return requests >= 20 and failures >= 0.9 * requests

    def margin(self, final: float) -> float:
        return final if self.is_settling else widened_margin(final, self.step)

    def increase(self, final: float) -> float:
        return widened_increase(final, self.step)

    @property
    def to_pass(self) -> float:
        return -math.log(self.policy.false_promotion)

    def to_block(self, share: float, stream: str = OUTCOMES) -> float:
        """The signals that have labels divide their share between them."""
        if self.seeks_doubt:
            return DOUBT
        return -math.log(self.policy.false_rollback * share / (1 if stream == OUTCOMES else self._signals))

    @cached_property
    def _signals(self) -> int:
        return max(
            sum(stats.seen > 0 for name, stats in self.evidence.streams.items() if name != OUTCOMES), 1
        )


class Check(ABC):
    name: str
    mode: Mode
    rolls_back: ClassVar[bool] = True  # at BLOCK

    @abstractmethod
    def block_reason(self, context: CheckContext) -> str | None:
        """Why the verdict is BLOCK, if it is."""

    @abstractmethod
    def inconclusive_reason(self, context: CheckContext) -> str | None:
        """Why the verdict is not PASS, if it is not."""

    @abstractmethod
    def statistics(self, context: CheckContext) -> dict[str, Any]:
        """The numbers of its CheckResult."""

    def applies(self, context: CheckContext) -> bool:
        """Whether the check is relevant to this traffic, and so is shown."""
        return True

    def skip_reason(self, context: CheckContext) -> str | None:
        """Why promotion does not wait for this check, if it does not. It can still block."""
        return BASELINE_SILENT if context.baseline_silent else None

    def data_problem(self, context: CheckContext) -> str | None:
        """A problem with the incoming data, which prevents PASS whatever the evidence says."""
        return None

    def need(self, context: CheckContext, elapsed: float) -> Need | None:
        """What is left to prove, for the estimate of the time left."""
        return None

    def is_enforced(self, context: CheckContext) -> bool:
        if context.is_cleared:
            return self.name in context.cleared
        return self.mode == "enforce" and not self.skip_reason(context)

    def is_settled(self, context: CheckContext) -> bool:
        """Whether pairs have passed it, and live traffic gives no cause to doubt them."""
        return self.name in context.settled and not self.block_reason(replace(context, seeks_doubt=True))

    def result(self, context: CheckContext) -> CheckResult:
        blocked, enforced = self.block_reason(context), self.is_enforced(context)
        is_settled = enforced and self.is_settled(context)
        stands = is_settled or (enforced and context.is_cleared)
        waiting = (
            None if blocked or stands else self.data_problem(context) or self.inconclusive_reason(context)
        )
        result = CheckResult(
            name=self.name,
            verdict=Verdict.BLOCK if blocked else Verdict.INCONCLUSIVE if waiting else Verdict.PASS,
            enforced=enforced or bool(blocked and self.mode == "enforce" and self.rolls_back),
            detail=blocked
            or (None if enforced else self.skip_reason(context))
            or waiting
            or (SETTLED if is_settled else ""),
            **self.statistics(context),
        )
        return with_final_limit(result, context.policy)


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
