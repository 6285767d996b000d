"""An alias's present health, as typed values and in words."""

from msgspec import Struct

from litecanary.common.durations import format_duration
from litecanary.lifecycle import health_review
from litecanary.lifecycle.health import outage_warning
from litecanary.models.alias import AliasState
from litecanary.models.answers import BEHAVIOUR
from litecanary.models.drift import Series
from litecanary.models.health import HEALTH_CHECKS, ModelChange

STALE_SECONDS = 300.0


class HealthCheck(Struct, frozen=True):
    name: str
    calls: int  # the latest that it could read
    share: float | None  # of those; for behaviour, only that of a trait which has changed
    usual: float | None  # None until there is a record
    has_changed: bool

    def text(self) -> str:
        if self.name == BEHAVIOUR or self.share is None:
            return f"{self.name} {'CHANGED' if self.has_changed else 'as usual'}"
        usual = "" if self.usual is None else f" (usually {self.usual:.1%})"
        return f"{self.name} {self.share:.1%}{usual}{' CHANGED' if self.has_changed else ''}"


class PresentHealth(Struct, frozen=True):
    """Of the version that the alias serves, apart from any candidate."""

    version: str
    heard_at: float | None  # when its latest outcome came
    checks: list[HealthCheck]  # those that have read any call
    provider_models: list[str]  # what the provider calls the model now
    model_change: ModelChange | None  # for a day after it
    warnings: list[str]  # each says what needs a person, and what to type

    def line(self, now: float) -> str:
        if not self.checks or self.heard_at is None:
            lack = (
                "not called as the baseline yet"
                if self.heard_at is None
                else "it has no calls of its own at present"
            )
            return f"health of {self.version}: {lack}"
        silence = now - self.heard_at
        age = f", {format_duration(silence)} ago" if silence > STALE_SECONDS else ""
        named = f"; the provider names {', '.join(self.provider_models)}" if self.provider_models else ""
        shown = ", ".join(check.text() for check in self.checks)
        return f"health of {self.version}, in its last {self.checks[0].calls:,} calls{age}: {shown}{named}"


def present_health(state: AliasState) -> PresentHealth:
    health, name = state.health, state.baseline.name
    if health.version != name or state.ownership == "released":
        return PresentHealth(name, None, [], [], None, [])
    checks = [_check(check, health.series[check]) for check in HEALTH_CHECKS if check in health.series]
    if state.live and state.live.weight == 1 and state.live.first_stage is None:
        checks = []  # it gets only rescues, and its last own calls say nothing of those
    return PresentHealth(
        name,
        health.heard_at,
        [check for check in checks if check.calls and (check.name != BEHAVIOUR or check.usual is not None)],
        sorted({named.known[-1] for named in health.models.values()}),
        health.model_change,
        health_warnings(state),
    )


def health_warnings(state: AliasState) -> list[str]:
    if state.health.version != state.baseline.name or state.ownership == "released":
        return []
    return [*filter(None, [outage_warning(state)]), *health_review.warnings(state).values()]


def _check(name: str, series: Series) -> HealthCheck:
    present, departure = series.present, series.departure
    if departure and departure.is_reported:
        usual = departure.usual if series.usual.size else None
        return HealthCheck(name, present.size, present.share(departure.measure), usual, True)
    share = None if name == BEHAVIOUR else present.share(name)
    return HealthCheck(
        name, present.size, share, series.usual.share(name) if series.usual.size else None, False
    )
