"""The parts of a policy that are read outside the analysis, as typed values that need no pydantic.

Each is read from a policy's JSON, whose other keys are ignored.
"""

from typing import Any

from msgspec import Struct, field

from litecanary.models.audience import Callers

MAX_SIGNALS = 16


class Refusals(Struct, frozen=True):
    patterns: list[str] = field(default_factory=list)


class Latency(Struct, frozen=True):
    max_increase: float = 0.15


class Slices(Struct, frozen=True):
    names: list[str] = field(default_factory=list)


class Signal(Struct, frozen=True):
    """A gateway needs only its name."""


class GatewayChecks(Struct, frozen=True):
    refusals: Refusals = Refusals()
    latency: Latency = Latency()
    slices: Slices = Slices()
    signals: dict[str, Signal] = field(default_factory=dict)


class Judge(Struct, frozen=True):
    model: str
    rubric: str
    sample_rate: float = 0.1
    params: dict[str, Any] = field(default_factory=dict)


class Shadow(Struct, frozen=True):
    sample_rate: float = 0.1


class Background(Struct, frozen=True):
    max_concurrency: int = 8


class GatewayPolicy(Struct, frozen=True):
    """What a gateway needs. Add no key at any depth: 0.1.0 refuses it. A new setting is a field of Route."""

    sticky: str = "session"
    checks: GatewayChecks = GatewayChecks()
    judge: Judge | None = None
    shadow: Shadow | None = None
    background: Background = Background()

    @property
    def user_signals(self) -> list[str]:
        """The names under which applications may send feedback."""
        return ["quality", *self.checks.signals]


class Budget(Struct, frozen=True):
    max_spend: float = 0.0


class FirstStages(Callers, frozen=True):
    stages: tuple[float, ...] = ()


class Audience(Struct, frozen=True):
    first: FirstStages | None = None


class RolloutPolicy(Struct, frozen=True):
    """What the views of a rollout need. A pin has no policy, and so no stages."""

    stages: list[float] = field(default_factory=list)
    approval_before: list[float] = field(default_factory=list)
    judge: Judge | None = None
    shadow: Shadow | None = None
    background: Budget = Budget()
    audience: Audience | None = None

    @property
    def first(self) -> FirstStages | None:
        return self.audience.first if self.audience else None

    @property
    def makes_background_calls(self) -> bool:
        return bool(self.judge or self.shadow)
