"""A rollout's state, and the transitions between its stages and phases."""

from typing import Self

from msgspec import Struct, field

from litecanary.analysis.checks.promoted import BRIEF_SECONDS, FailureSpell
from litecanary.analysis.enforcement import known_at_start
from litecanary.analysis.evidence.evidence import Evidence
from litecanary.analysis.recheck import RECHECK_WEIGHT, Recheck
from litecanary.analysis.schedule import Schedule
from litecanary.config.policy import Policy
from litecanary.errors import InputError
from litecanary.grading.trust import JudgeTrust
from litecanary.models.answers import Aspect, Change
from litecanary.models.phase import Phase
from litecanary.models.stage import SHADOW_INDEX, Stage


class CanaryState(Struct, kw_only=True):
    """A canary's whole state, as its checkpoint holds it."""

    policy: str  # as JSON
    evidence: Evidence
    schedule: Schedule = field(default_factory=Schedule)
    now: float
    began: float
    entered: float  # when the stage began; like the deadline, moved on by time that does not count
    deadline: float
    stage: int
    weight: float
    phase: Phase = Phase.RUNNING
    cause: str = ""  # of a hold, or of the end
    paused_at: float = 0.0
    in_outage: bool = False
    served_batch: bool = False  # a batch began at full traffic, and brought the requests that the stage needs
    approved: list[float] = field(default_factory=list)
    awaits_approval: bool = False
    known_signals: list[str] = field(default_factory=list)  # promotion waits for these from now on
    cleared: list[str] = field(default_factory=list)  # the checks that passed the last stage
    requests: list[int] = field(default_factory=lambda: [0, 0])
    changes: list[Change] = field(default_factory=list)  # of the answers, while they hold the rollout
    accepted: list[Aspect] = field(default_factory=list)  # by a person, besides those that the policy expects
    held_by: str = ""  # the check on the bill that holds the rollout
    accepted_costs: list[str] = field(default_factory=list)
    promoted_at: float | None = None  # while that promotion can still be rolled back
    failures: FailureSpell = field(default_factory=FailureSpell)  # since then
    first_stage: int | None = None  # an index into the policy's first stages, until the others join
    labelled: bool = False  # the alias had labels before the rollout began
    settled: list[str] = field(default_factory=list)  # the checks that pairs have passed
    shadow_settles: bool = False  # a rollout that 0.1.0 began goes on with its wider margins there
    judge_trust: JudgeTrust = JudgeTrust()
    recheck: Recheck | None = None

    @classmethod
    def start(cls, policy: Policy, now: float, *, labelled: bool) -> Self:
        stage = SHADOW_INDEX if policy.shadow else 0
        weight = Stage.at(stage, policy.first_stages or policy.stages).weight
        return cls(
            policy=policy.model_dump_json(),
            evidence=Evidence.empty(policy, weight, now),
            now=now,
            began=now,
            entered=now,
            deadline=now + policy.max_duration,
            stage=stage,
            shadow_settles=True,
            weight=weight,
            known_signals=known_at_start(labelled),
            labelled=labelled,
            first_stage=0 if policy.first_stages else None,
        )

    @property
    def current_stage(self) -> Stage:
        """The one that requests were last assigned under, also after the rollout has ended."""
        return Stage.of(self.evidence.weight)

    @property
    def takes_evidence(self) -> bool:
        return self.phase.live or self.promoted_at is not None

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
            self.deadline, self.cause, self.changes = self.now + policy.max_duration, "", []
            self.held_by, self.recheck = "", None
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
        is_marked = any(stage in policy.approval_before and stage not in self.approved for stage in following)
        return is_marked and not self.is_limited

    def exclude_time(self, seconds: float) -> None:
        self.entered += seconds
        self.deadline += seconds

    def mark_lost(self, since: float, until: float) -> None:
        for stats in self.evidence.streams.values():
            stats.mark_lost(since, until)
        self.entered += max(until - max(since, self.entered), 0.0)

    def enter(self, policy: Policy, stage: int) -> None:
        self.stage, self.entered, self.served_batch = stage, self.now, False
        if self.first_stage is None or stage == SHADOW_INDEX:
            self._shift(Stage.at(stage, policy.stages).weight)
        else:
            self._shift(Stage.at(self.first_stage, policy.first_stages).weight)

    def step_back(self, cause: str, usual_errors: float) -> None:
        """From full traffic to an even split. The stage stays the last one, and begins again afterwards."""
        self._shift(RECHECK_WEIGHT)
        self.recheck = self.recheck.again(cause) if self.recheck else Recheck(cause, usual_errors)
        self.entered = self.now
        self.evidence.set_aside_full_traffic()

    @property
    def is_limited(self) -> bool:
        """Whether only the first audience can be served by the candidate."""
        return self.first_stage is not None and self.stage != SHADOW_INDEX

    def pass_first_stage(self, policy: Policy) -> None:
        """After the last one the evidence is reset, since the first audience may not be typical."""
        assert self.first_stage is not None
        self.first_stage += 1
        if self.first_stage < len(policy.first_stages):
            self.enter(policy, 0)
            return
        self.first_stage, self.entered, self.weight = None, self.now, Stage.at(0, policy.stages).weight
        self.evidence = Evidence.empty(policy, self.weight, self.now)
        self.known_signals = known_at_start(self.labelled)  # the first audience may be alone in rating
        self.evidence.opened_at, self.deadline = self.now, self.now + policy.max_duration

    def hold(self, policy: Policy, cause: str) -> None:
        self.permit("hold", Phase.RUNNING, Phase.PAUSED, Phase.HELD)
        self.phase, self.cause, self.awaits_approval = Phase.HELD, cause, False
        if self.weight > (
            first := Stage.at(0, policy.first_stages if self.is_limited else policy.stages).weight
        ):
            self._shift(first)

    def hold_for(self, changes: list[Change], cause: str) -> None:
        """At weight zero. The checks go on reading the last stage, whose results may still be arriving."""
        self.phase, self.cause, self.awaits_approval = Phase.HELD, cause, False
        self.changes, self.weight, self.evidence.closed_at = changes, 0.0, self.now

    def end(self, phase: Phase, cause: str) -> None:
        self.phase, self.cause, self.weight = phase, cause, float(phase is Phase.PROMOTED)
        self.promoted_at = None
        self.changes, self.held_by = [], ""

    def promote(self, policy: Policy, cause: str) -> None:
        self.end(Phase.PROMOTED, cause)
        if not policy.rollback_window:
            return
        self.promoted_at, self.stage, self.first_stage = self.now, len(policy.stages) - 1, None
        if (weight := 1 - policy.holdback / 100) < 1 or self.evidence.weight < 1:
            self._shift(weight)
        self.evidence.is_promoted = True
        self.evidence.forget_recent()
        self.failures = FailureSpell(min(BRIEF_SECONDS, policy.min_stage_time))

    def _shift(self, weight: float) -> None:
        self.weight = weight
        self.evidence.begin_epoch(self.now, weight)
        if self.recheck:
            self.recheck.is_running = False
