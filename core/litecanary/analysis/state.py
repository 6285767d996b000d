"""Where a rollout stands, and the moves between its stages and phases."""

from typing import Self

from msgspec import Struct, field

from litecanary.analysis.evidence.evidence import Evidence
from litecanary.analysis.schedule import Schedule
from litecanary.config.policy import Policy
from litecanary.errors import InputError
from litecanary.models.phase import Phase

SHADOW = -1


def _weight(policy: Policy, stage: int) -> float:
    return 0.0 if stage == SHADOW else policy.stages[stage] / 100


class CanaryState(Struct, kw_only=True):
    """A canary's whole state, as its checkpoint holds it."""

    policy: str  # as JSON
    record: Evidence
    schedule: Schedule = field(default_factory=Schedule)
    now: float
    began: float
    entered: float  # the stage; later by any time that does not count, like the deadline
    deadline: float
    stage: int
    weight: float
    phase: Phase = Phase.RUNNING
    cause: str = ""  # of a hold, or of the end
    paused_at: float = 0.0
    in_outage: bool = False
    approved: list[float] = field(default_factory=list)
    awaits_approval: bool = False
    known_signals: list[str] = field(default_factory=list)  # promotion waits for these from now on
    cleared: list[str] = field(default_factory=list)  # the checks that passed the last stage
    requests: list[int] = field(default_factory=lambda: [0, 0])

    @classmethod
    def start(cls, policy: Policy, now: float, *, labelled: bool) -> Self:
        stage = SHADOW if policy.shadow else 0
        return cls(
            policy=policy.model_dump_json(),
            record=Evidence.empty(policy, _weight(policy, stage)),
            now=now,
            began=now,
            entered=now,
            deadline=now + policy.max_duration,
            stage=stage,
            weight=_weight(policy, stage),
            known_signals=["quality"] if labelled else [],
        )

    def permit(self, action: str, *phases: Phase) -> None:
        if self.phase not in phases:
            raise InputError(f"cannot {action}: the rollout is {self.phase.replace('_', ' ')}")

    def pause(self) -> None:
        self.permit("pause", Phase.RUNNING)
        self.phase, self.paused_at, self.awaits_approval = Phase.PAUSED, self.now, False

    def resume(self, policy: Policy) -> None:
        self.permit("resume", Phase.PAUSED, Phase.HELD)
        if self.phase is Phase.PAUSED:
            self.deadline += self.now - self.paused_at
        else:
            self.deadline, self.cause = self.now + policy.max_duration, ""
            self.enter(policy, self.stage)
        self.phase = Phase.RUNNING

    def approve(self, policy: Policy) -> None:
        self.permit("advance", Phase.RUNNING)
        if not (marked := set(policy.approval_before) - set(self.approved)):
            raise InputError("cannot advance: no stage ahead waits for an approval")
        self.approved.append(min(marked))
        self.awaits_approval = False

    def needs_approval(self, policy: Policy) -> bool:
        following = policy.stages[self.stage + 1 : self.stage + 2]
        return any(stage in policy.approval_before and stage not in self.approved for stage in following)

    def discount(self, seconds: float) -> None:
        self.entered += seconds
        self.deadline += seconds

    def mark_lost(self, since: float, until: float) -> None:
        for ledger in self.record.ledgers.values():
            ledger.mark_lost(since, until)
        self.entered += max(until - max(since, self.entered), 0.0)

    def enter(self, policy: Policy, stage: int) -> None:
        self.stage, self.entered = stage, self.now
        self._shift(_weight(policy, stage))

    def hold(self, policy: Policy, cause: str) -> None:
        self.permit("hold", Phase.RUNNING, Phase.PAUSED, Phase.HELD)
        self.phase, self.cause, self.awaits_approval = Phase.HELD, cause, False
        if self.weight > _weight(policy, 0):
            self._shift(_weight(policy, 0))

    def end(self, phase: Phase, cause: str) -> None:
        self.phase, self.cause, self.weight = phase, cause, float(phase is Phase.PROMOTED)

    def _shift(self, weight: float) -> None:
        self.weight = weight
        self.record.begin_epoch(self.now, weight)
