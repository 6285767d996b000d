"""What is kept about an alias."""

from copy import deepcopy
from typing import Any, Literal

from msgspec import Struct, convert, field
from msgspec.structs import replace

from litecanary.common.serialization import Stored
from litecanary.models.answers import ANSWER_CHECKS
from litecanary.models.audience import Exclusion, Rule
from litecanary.models.capture import Capture
from litecanary.models.health import Health
from litecanary.models.history import ALIAS_EVENTS, HEALTH_EVENTS, Event, Transition
from litecanary.models.phase import Phase
from litecanary.models.policy import MAX_SIGNALS, GatewayPolicy, Signal
from litecanary.models.rollback_window import Fallback, RollbackWindow
from litecanary.models.rollout import Rollout
from litecanary.models.route import Route
from litecanary.models.stage import SHADOW_INDEX
from litecanary.models.traffic_rates import TrafficRates
from litecanary.models.version import Prompt, ResolvedVersion, Version

MAX_LINEAGE = 32
MAX_ROLLOUTS = 20
MAX_PREVIOUS = 4
MAX_PROMPTS = 10


class AliasSettings(Stored, kw_only=True):
    """Set only by `litecanary apply`."""

    policy: dict[str, Any] = field(default_factory=dict)
    require_gate: bool = False
    approvers: list[str] = field(default_factory=list)
    capture: Capture | None = None


class PendingEvaluation(Struct, frozen=True):
    """A version that went live in an emergency, and awaits its evaluation until a record names it."""

    version: str
    hash: str
    by: str
    reason: str
    at: float
    is_full: bool = False  # if not, `hash` is a partial hash, which new records are not stored under


class MissingModel(Struct, frozen=True):
    """The baseline's model_name, while some workers or all of them lack it."""

    model: str
    everywhere: bool


class AliasState(Stored, kw_only=True):
    alias: str
    baseline: ResolvedVersion
    revision: int = 0
    rollout: Rollout | None = None  # the latest, live or not
    policy: GatewayPolicy = field(default_factory=GatewayPolicy)  # in force between rollouts
    ownership: Literal["managed", "releasing", "released"] = field(default="managed", name="custody")
    awaited_entry: str = ""  # while releasing, the hash that the alias's own entry must come to have
    lineage: list[int] = field(default_factory=list)
    applied: bool = False  # `apply` has set it up
    awaits_apply: bool = False  # and Redis may have lost that since
    overridden_after: tuple[int, int] = (0, 0)  # the newest command when the CLI last acted by itself
    recovered_at: float | None = None  # when state that Redis had lost was last put back
    pending_evaluations: list[PendingEvaluation] = field(default_factory=list, name="debts")
    traffic: TrafficRates = field(default_factory=TrafficRates)
    served: dict[str, int] = field(default_factory=dict)  # every outcome, evidence or not, by version
    recent_signals: list[str] = field(default_factory=list)  # named by this or an earlier policy; newest last
    left_out: dict[str, int] = field(default_factory=dict)  # outcomes by reason, since the rollout began
    previous: list[ResolvedVersion] = field(default_factory=list)  # the baselines before the rollout's own
    health: Health = field(default_factory=Health)
    rollout_ids: list[str] | None = None  # those stored by id, newest last; None until they are carried over
    missing_model: MissingModel | None = None
    capture: Capture | None = None  # as in its settings
    exclusions: list[Exclusion] = field(default_factory=list)  # oldest first; the last is in force
    replaced_rollouts: list[Rollout] = field(default_factory=list)  # until a commit stores their last counts
    prompts: list[Prompt] = field(default_factory=list)  # of its candidates, newest first

    @classmethod
    def new(cls, alias: str) -> "AliasState":
        return cls(alias=alias, baseline=ResolvedVersion(Version.plain(alias)), rollout_ids=[])

    @property
    def live(self) -> Rollout | None:
        return self.rollout if self.rollout and self.rollout.phase.live else None

    @property
    def rules(self) -> list[Rule]:
        return self.exclusions[-1].rules if self.exclusions else []

    @property
    def window(self) -> RollbackWindow | None:
        return self.rollout.window if self.rollout else None

    @property
    def measured(self) -> Rollout | None:
        """The rollout that outcomes are evidence for: a live one, or a promotion that is not final."""
        return self.rollout if self.window else self.live

    @property
    def missing_baseline(self) -> MissingModel | None:
        missing = self.missing_model
        return missing if missing and missing.model == self.baseline.version.model else None

    @property
    def serving(self) -> ResolvedVersion:
        """The baseline, or the alias's own entry if no worker has the baseline's model."""
        missing = self.missing_baseline
        return ResolvedVersion(Version.plain(self.alias)) if missing and missing.everywhere else self.baseline

    @property
    def differs_from_config(self) -> bool:
        return self.baseline.version != Version.plain(self.alias)

    def earlier_baselines(self) -> list[ResolvedVersion]:
        """Newest first. They still serve the callers that cannot use the baseline."""
        rollout = self.rollout
        if self.ownership == "released":
            return []
        if rollout is None:
            return self.previous
        unfit = (self.baseline, rollout.candidate)  # a candidate that is not the baseline has not passed
        return [one for one in (rollout.baseline, *self.previous) if one not in unfit][:MAX_PREVIOUS]

    def revise(self, now: float) -> None:
        """Marks the route as changed. Revisions follow the clock, so they keep rising if Redis is emptied."""
        self.lineage = [*self.lineage, self.revision][-MAX_LINEAGE:]
        self.recent_signals = list(self.gateway_policy().checks.signals)
        self.prompts = self._recent_prompts()
        milliseconds = int(now * 1000)
        # If the clock is behind, the step varies, so that a lost revision's number is not used again.
        self.revision = max(self.revision + 1 + milliseconds % 100, milliseconds)

    def _recent_prompts(self) -> list[Prompt]:
        latest = self.rollout.candidate.version.prompt if self.rollout else None
        return list(dict.fromkeys(filter(None, (latest, *self.prompts))))[:MAX_PROMPTS]

    def transition(self, event: Event, by: str, reason: str, now: float) -> Transition:
        """Revises the route, and describes the alias as it now is."""
        self.revise(now)
        rollout = (
            None if event in ALIAS_EVENTS else deepcopy(self.live if event in HEALTH_EVENTS else self.rollout)
        )
        if rollout and self.rollout_ids is not None and rollout.id not in self.rollout_ids:
            self.rollout_ids.append(rollout.id)
        arms = [rollout.baseline, rollout.candidate] if rollout else [self.baseline]
        return Transition(
            alias=self.alias,
            at=now,
            event=str(event),
            by=by,
            reason=reason,
            baseline=self.serving,
            rollout=rollout,
            hashes={arm.name: arm.hash for arm in arms},
        )

    def gateway_policy(self) -> GatewayPolicy:
        own = self.policy
        latest = convert(self.rollout.policy_json, GatewayPolicy) if self.rollout else own
        policy = latest if self.measured or own == GatewayPolicy() else own
        # Feedback for a rollout's requests keeps coming after it has ended, under that rollout's names.
        names = [*self.recent_signals, *own.checks.signals, *latest.checks.signals, *policy.checks.signals]
        newest = list(dict.fromkeys(reversed(names)))[:MAX_SIGNALS]
        return replace(
            policy, checks=replace(policy.checks, signals=dict.fromkeys(reversed(newest), Signal()))
        )

    def _answer_checks(self) -> dict[str, str]:
        """Between rollouts answers are read for the alias's health, unless the last policy said not to."""
        if self.measured:
            return self.measured.answer_checks
        stated = self.rollout.policy_json.get("checks", {}) if self.rollout else {}
        return {name: "watch" for name in ANSWER_CHECKS if stated.get(name, {}).get("mode") != "off"}

    def route(self) -> Route:
        rollout, live, window = self.rollout, self.live, self.window
        compared = rollout if window and window.holdback else live
        serving = self.baseline.version.prompt, live.candidate.version.prompt if live else None
        return Route(
            alias=self.alias,
            revision=self.revision,
            baseline=self.baseline,
            rollout=rollout.id if rollout else "",
            candidate=live.candidate if live else None,
            weight=live.weight if live else 0.0,
            shadow=bool(live and live.stage == SHADOW_INDEX),
            background=bool(compared and not compared.spending.capped),
            policy=self.gateway_policy(),
            answer_checks=self._answer_checks(),
            fallback=Fallback(rollout.baseline, window.ends_at, window.holdback, window.use)
            if rollout and window
            else None,
            needs=live.needs if live else [],
            released=self.ownership == "released",
            reverted=rollout.candidate.version.model
            if rollout and rollout.phase is Phase.ROLLED_BACK
            else "",
            applied=self.applied,
            capture=self.capture,
            lineage=self.lineage,
            previous=self.earlier_baselines(),
            pinned=bool(rollout and rollout.pinned),
            exclusions=self.exclusions,
            first_audience=live.first_audience if live else None,
            past_prompts=[prompt for prompt in self._recent_prompts() if prompt not in serving],
        )
