"""One attempt to put a candidate in the baseline's place."""

import math
from typing import Any, Literal

from msgspec import Struct, convert, field

from litecanary.common.serialization import Stored
from litecanary.models.answers import ANSWER_CHECKS
from litecanary.models.audience import Callers, FirstAudience
from litecanary.models.check_result import CheckResult
from litecanary.models.health import CallResult
from litecanary.models.phase import Phase
from litecanary.models.policy import GatewayPolicy, RolloutPolicy
from litecanary.models.rollback_window import RollbackWindow
from litecanary.models.stage import SHADOW_INDEX
from litecanary.models.version import ResolvedVersion

OUTAGE, OVER_CEILING = "outage", "over_ceiling"
RECENT_SECONDS = 60.0
MAX_PROVIDER_MODELS = 8
UNTRUSTED_JUDGE = "Held because the judge cannot be trusted"  # how that reason begins


class Admission(Struct, frozen=True):
    """Why a version was allowed to take traffic."""

    basis: Literal["passed", "approved", "waived", "ungated", "emergency"]
    record: str = ""  # the release record's hash
    note: str = ""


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
    baseline: ResolvedVersion
    candidate: ResolvedVersion
    policy_json: dict[str, Any] = field(default_factory=dict, name="policy")  # whole, for the record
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
    needs: list[str] = field(default_factory=list)  # the capabilities that a worker must have to take part
    recent_failures: list[CallResult] = field(default_factory=list)  # the candidate's
    defects: dict[str, int] = field(default_factory=dict)  # the candidate's malformed answers, by class
    changed_aspects: list[str] = field(default_factory=list)  # of the answers, while it is held for them
    judge: str | None = None  # the hash of the judge's settings
    spending: Spending = field(default_factory=Spending)
    agreement: dict[str, Agreement] = field(default_factory=dict)  # by version
    migration: str = ""  # the old model, if `migrate` started it
    first_stage: int | None = None  # an index into audience.first.stages, until the others join at stage 0
    served: dict[str, int] = field(default_factory=_no_requests)  # like `requests`, evidence or not
    last_request_at: float | None = None  # when the controller last counted one
    recent_requests: float = 0.0  # a count at that time, decaying over RECENT_SECONDS
    deadline: float | None = None  # while it is running
    approvals_ahead: list[float] = field(default_factory=list)  # the stages that still need one
    obstacle: str = ""  # OUTAGE or OVER_CEILING, while that keeps a running rollout from advancing
    window: RollbackWindow | None = None  # while its promotion can be rolled back automatically
    provider_models: dict[str, list[str]] = field(default_factory=dict)  # as answers named them, by role
    forced: bool = False  # a person promoted it, whatever the evidence
    differences: list[str] = field(default_factory=list)  # between the versions, as `start` listed them
    loosened: list[str] = field(
        default_factory=list
    )  # in what `start` asked for less than the alias's policy
    entry_models: dict[str, list[str]] = field(default_factory=dict)  # by role, as LiteLLM's config had them
    stated_policy: dict[str, Any] = field(default_factory=dict)  # as its `start` gave it

    @property
    def is_forced(self) -> bool:
        """Release 0.1.0 said so only in the reason."""
        return self.forced or self.reason.startswith("promoted by ")

    @property
    def has_stepped_back(self) -> bool:
        """Whether it is in its last stage, but has split the traffic again to compare errors."""
        is_going = self.phase in (Phase.RUNNING, Phase.PAUSED)
        return is_going and self.weight < 1 and self.stage == len(self.policy.stages) - 1

    @property
    def is_stopped_by_cap(self) -> bool:
        """Whether the cap has stopped the judge or the shadow stage while it still needs their evidence."""
        if not self.spending.capped:
            return False
        needs_judge = self.judge is not None and self.weight < 1 and self.stage < len(self.policy.stages) - 1
        return needs_judge or self.stage == SHADOW_INDEX

    @property
    def exposure(self) -> dict[str, int]:
        """Every request that each version has served. Release 0.1.0 counted only the evidence."""
        return {role: max(count, self.served.get(role, 0)) for role, count in self.requests.items()}

    def count_served(self, by_version: dict[str, int], now: float) -> None:
        """The candidate's count goes on after a promotion. The baseline's ends with a rollback."""
        served = self.exposure
        served["candidate"] += by_version.get(self.candidate.name, 0)
        if self.phase is not Phase.ROLLED_BACK:
            served["baseline"] += by_version.get(self.baseline.name, 0)
        self.recent_requests = self.recent_requests_at(now) + sum(by_version.values())
        self.served, self.last_request_at = served, now

    def recent_requests_at(self, now: float) -> float:
        return self.recent_requests * math.exp(min((self.last_request_at or now) - now, 0) / RECENT_SECONDS)

    @property
    def policy(self) -> RolloutPolicy:
        return convert(self.policy_json, RolloutPolicy)

    @property
    def first_audience(self) -> FirstAudience | None:
        if not (first := self.policy.first):
            return None
        callers = Callers(first.teams, first.keys, first.users, first.tags)
        weight = 0.0 if self.phase is Phase.HELD else first.stages[-1] / 100
        return FirstAudience(callers, is_alone=self.first_stage is not None, weight=weight)

    @property
    def answer_checks(self) -> dict[str, str]:
        """The mode of each check that reads answers, unless it is off."""
        checks = self.policy_json.get("checks", {})
        modes = {name: checks[name]["mode"] for name in ANSWER_CHECKS if name in checks}
        return {name: mode for name, mode in modes.items() if mode != "off"}

    def note_provider_model(self, version: str, name: str) -> None:
        roles = {self.baseline.name: "baseline", self.candidate.name: "candidate"}
        if role := roles.get(version):
            known = self.provider_models.get(role, [])
            self.provider_models[role] = list(dict.fromkeys([*known, name]))[:MAX_PROVIDER_MODELS]

    def __post_init__(self) -> None:
        """An unreadable policy fails here, during decoding, where the caller handles errors."""
        convert(self.policy_json, RolloutPolicy)
        convert(self.policy_json, GatewayPolicy)


class StoredRollout(Stored, kw_only=True):
    rollout: Rollout
