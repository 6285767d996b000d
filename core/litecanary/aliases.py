"""What is kept about an alias."""

from copy import deepcopy
from typing import Any, Literal

from msgspec import Struct, field

from litecanary.phases import Phase
from litecanary.routes import Route
from litecanary.stored import Stored
from litecanary.traffic import Traffic
from litecanary.verdicts import CheckResult
from litecanary.versions import Arm, Version

MAX_LINEAGE = 32
ALIAS_EVENTS = ("configured", "releasing", "released", "recovered")  # these concern no one rollout


class AliasSettings(Stored, kw_only=True):
    """Set only by `litecanary apply`."""

    policy: dict[str, Any] = field(default_factory=dict)
    require_gate: bool = False
    approvers: list[str] = field(default_factory=list)


class Admission(Struct, frozen=True):
    """On what grounds a version was let in."""

    basis: Literal["passed", "approved", "waived", "ungated", "emergency"]
    record: str = ""  # the release record's hash
    note: str = ""


class Debt(Struct, frozen=True):
    """A version that went live in an emergency, and owes an evaluation until a record names it."""

    version: str
    hash: str
    by: str
    reason: str
    at: float


class Agreement(Struct):
    """Requests that both the judge and a user scored."""

    compared: int = 0
    agreed: int = 0


class Spending(Struct):
    """The calls that the judge and the shadow stage made."""

    dollars: float = 0.0
    calls: int = 0
    failed: int = 0
    shed: int = 0
    capped: bool = False


def _no_requests() -> dict[str, int]:
    return {"baseline": 0, "candidate": 0}


class Rollout(Struct, kw_only=True):
    id: str
    baseline: Arm
    candidate: Arm
    policy: dict[str, Any]
    started_at: float
    by: str
    admission: Admission
    phase: Phase = Phase.RUNNING
    stage: int = 0  # an index into the policy's stages; -1 is the shadow stage
    weight: float = 0.0
    reason: str = ""
    ended_at: float | None = None
    pinned: bool = False  # put in place at once, with no stages
    awaits_approval: bool = False
    time_left: float | None = None
    requests: dict[str, int] = field(default_factory=_no_requests)
    stage_requests: dict[str, int] = field(default_factory=_no_requests)
    checks: list[CheckResult] = field(default_factory=list)
    judge: str | None = None  # the hash of the judge's settings
    spending: Spending = field(default_factory=Spending)
    agreement: dict[str, Agreement] = field(default_factory=dict)  # by version


class AliasState(Stored, kw_only=True):
    alias: str
    baseline: Arm
    revision: int = 0
    rollout: Rollout | None = None  # the latest, live or not
    policy: dict[str, Any] = field(default_factory=dict)  # in force between rollouts
    custody: Literal["managed", "releasing", "released"] = "managed"
    awaited_entry: str = ""  # while releasing, the hash that the alias's own entry must come to have
    lineage: list[int] = field(default_factory=list)
    applied: bool = False  # `apply` has set it up
    awaits_apply: bool = False  # and Redis may have lost that since
    overridden_after: tuple[int, int] = (0, 0)  # the newest command when the CLI last acted by itself
    recovered_at: float | None = None  # when state that Redis had lost was last put back
    debts: list[Debt] = field(default_factory=list)
    traffic: Traffic = field(default_factory=Traffic)
    served: dict[str, int] = field(default_factory=dict)  # every outcome, evidence or not, by version

    @classmethod
    def new(cls, alias: str) -> "AliasState":
        return cls(alias=alias, baseline=Arm(Version.plain(alias)))

    @property
    def live(self) -> Rollout | None:
        return self.rollout if self.rollout and self.rollout.phase.live else None

    @property
    def differs_from_config(self) -> bool:
        return self.baseline.version != Version.plain(self.alias)

    def revise(self, now: float) -> None:
        """Marks the route as changed. Revisions follow the clock, so they keep rising if Redis is emptied."""
        self.lineage = [*self.lineage, self.revision][-MAX_LINEAGE:]
        milliseconds = int(now * 1000)
        # Behind a slow clock the step varies, so that a change that was lost and its successor still differ.
        self.revision = max(self.revision + 1 + milliseconds % 100, milliseconds)

    def transition(self, event: str, by: str, reason: str, now: float) -> "Transition":
        """Revises the route, and describes the alias as it now is."""
        self.revise(now)
        rollout = None if event in ALIAS_EVENTS else deepcopy(self.rollout)
        arms = [rollout.baseline, rollout.candidate] if rollout else [self.baseline]
        return Transition(
            alias=self.alias,
            at=now,
            event=str(event),
            by=by,
            reason=reason,
            baseline=self.baseline,
            rollout=rollout,
            hashes={arm.name: arm.hash for arm in arms},
        )

    def route(self) -> Route:
        rollout, live = self.rollout, self.live
        # Feedback for a rollout's requests keeps coming after it has ended, under that rollout's names.
        latest = rollout.policy if rollout and not rollout.pinned else self.policy
        return Route(
            alias=self.alias,
            revision=self.revision,
            baseline=self.baseline,
            rollout=rollout.id if rollout else "",
            candidate=live.candidate if live else None,
            weight=live.weight if live else 0.0,
            shadow=bool(live and live.stage < 0),
            background=bool(live and not live.spending.capped),
            policy=live.policy if live else self.policy or latest,
            released=self.custody == "released",
            reverted=rollout.candidate.version.model
            if rollout and rollout.phase is Phase.ROLLED_BACK
            else "",
            applied=self.applied,
            lineage=self.lineage,
        )


class Transition(Stored, kw_only=True):
    """An entry of an alias's history."""

    alias: str
    at: float
    event: str
    by: str
    reason: str
    baseline: Arm  # what the alias serves afterwards
    rollout: Rollout | None = None
    hashes: dict[str, str] = field(default_factory=dict)  # by version

    def headline(self) -> str:
        rollout = self.rollout
        subject = f" {rollout.candidate.name}" if rollout else ""
        where = f" at {rollout.weight * 100:g}%" if rollout and rollout.phase.live else ""
        if rollout and self.event in ("rolled_back", "promoted"):
            where = f" after {sum(rollout.requests.values()):,} requests"
        return f"{self.alias}: {self.event.replace('_', ' ')}{subject}{where}"
