"""The route of an alias: what the controller publishes, and the gateways serve."""

from collections.abc import Collection

from msgspec import Struct, field
from msgspec.structs import replace

from litecanary.common.serialization import Stored
from litecanary.models.audience import AUDIENCES, Exclusion, FirstAudience, Rule
from litecanary.models.capture import Capture
from litecanary.models.policy import GatewayPolicy
from litecanary.models.rollback_window import Fallback
from litecanary.models.version import Prompt, ResolvedVersion

HEARTBEAT_SECONDS = 30.0  # a canary gets no traffic once the controller's heartbeat is this old


class Exposure(Struct, frozen=True):
    """How much traffic a candidate gets."""

    weight: float
    shadow: bool


class NearRollback(Stored, kw_only=True):
    """Sent among the routes: any outcome of these aliases may decide a rollback."""

    aliases: list[str]


class Route(Stored, kw_only=True):
    """How to serve one alias. A worker ignores the fields that its release does not know."""

    alias: str
    revision: int  # only ever rises, also after Redis has lost its data
    baseline: ResolvedVersion
    rollout: str = ""  # the id of the latest rollout, live or not
    candidate: ResolvedVersion | None = None  # set while that rollout is live
    weight: float = 0.0
    shadow: bool = False  # copy a sample of requests to the candidate
    background: bool = True  # false once the judge and the shadow stage have reached their cap
    policy: GatewayPolicy = field(default_factory=GatewayPolicy)
    released: bool = False  # the alias was handed back to the LiteLLM config
    applied: bool = False  # `litecanary apply` has set the alias up
    lineage: list[int] = field(default_factory=list)  # the newest of the revisions that came before
    reverted: str = ""  # the model_name that the latest rollout took back; no fallback may reach it
    needs: list[str] = field(default_factory=list)  # the capabilities that a worker must have to take part
    if_capable: Exposure | None = None  # `weight` and `shadow`, for a worker that has them
    previous: list[ResolvedVersion] = field(default_factory=list)  # earlier baselines, newest first
    fallback: Fallback | None = None  # while the baseline's promotion can be rolled back
    pinned: bool = False  # the baseline was put in place at once, so open conversations move to it too
    answer_checks: dict[str, str] = field(default_factory=dict)  # their modes, unless off
    exclusions: list[Exclusion] = field(default_factory=list)  # oldest first; the last is in force
    first_audience: FirstAudience | None = None
    withheld: list[str] = field(default_factory=list)  # more model_names that no fallback may reach
    capture: Capture | None = None
    excluded: bool = False  # this is the route of an excluded caller
    by_audience: "Route | None" = None  # the whole route, for a worker that can tell callers apart
    past_prompts: list[Prompt] = field(default_factory=list)  # which stored responses may still hold

    @property
    def has_audience(self) -> bool:
        return bool(self.exclusions or self.first_audience)

    @property
    def rules(self) -> list[Rule]:
        return self.exclusions[-1].rules if self.exclusions else []

    def held_on(self, exclusion: Exclusion) -> "Route":
        """For an excluded caller. Built from scratch, so that every other feature is off."""
        own = exclusion.baseline.version.model
        later = [arm.version.model for arm in (self.candidate, self.baseline) if arm]
        withheld = [
            name
            for name in dict.fromkeys([*later, self.reverted, *exclusion.withheld])
            if name not in (own, "")
        ]
        return Route(
            alias=self.alias,
            revision=self.revision,
            baseline=exclusion.baseline,
            rollout=self.rollout,
            policy=GatewayPolicy(self.policy.sticky, self.policy.checks),
            released=self.released,
            applied=self.applied,
            lineage=self.lineage,
            reverted=next(iter(withheld), ""),
            previous=exclusion.previous,
            pinned=True,
            withheld=withheld,
            excluded=True,
        )

    def published(self) -> "Route":
        """As Redis holds it: a worker that has never heard of `needs` finds no traffic for the candidate.

        One that has never heard of audiences takes everyone for the caller that has been excluded longest.
        """
        if not self.has_audience:
            return self._for_capable()
        oldest = next(
            iter(self.exclusions), Exclusion(rules=[], baseline=self.baseline, previous=self.previous)
        )
        return replace(self.held_on(oldest), by_audience=self._for_capable())

    def _for_capable(self) -> "Route":
        if not self.needs:
            return self
        return replace(self, weight=0.0, shadow=False, if_capable=Exposure(self.weight, self.shadow))

    def for_worker(self, capabilities: Collection[str]) -> "Route":
        """A published route, as a worker with these capabilities is to serve it."""
        if self.by_audience and AUDIENCES in capabilities:
            return self.by_audience.for_worker(capabilities)
        if self.if_capable is None or any(need not in capabilities for need in self.needs):
            return self
        return replace(self, weight=self.if_capable.weight, shadow=self.if_capable.shadow, if_capable=None)
