"""What there is to tell people when an alias leaves its record, or its provider names another model."""

from collections.abc import Iterator
from shlex import quote

from litecanary.common.durations import DAY
from litecanary.common.wording import pin_advice
from litecanary.lifecycle import drift
from litecanary.lifecycle.health import NOTICE_SECONDS, commonest
from litecanary.lifecycle.health import review as review_outage
from litecanary.models.alias import AliasState
from litecanary.models.answers import BEHAVIOUR
from litecanary.models.drift import Departure, Series
from litecanary.models.health import ERRORS, MEASURE_WORDS, CallResult, ModelChange
from litecanary.models.history import Event, Transition
from litecanary.models.rollback_window import NOTHING

MODEL = "model"

Notice = tuple[Event, str]


def follow_baseline(state: AliasState) -> None:
    """A new version is held to the alias's record of faults, but its answers may look as they like."""
    health, rollout = state.health, state.rollout.id if state.rollout else ""
    if (health.version, health.rollout) != (state.baseline.name, rollout):
        health.series.pop(BEHAVIOUR, None)
        health.revision = state.revision
    if health.version != state.baseline.name:
        health.models, health.model_change, health.heard_at = {}, None, None
        for series in health.series.values():
            drift.forget_present(series)
    health.version, health.rollout = state.baseline.name, rollout


def review(state: AliasState, by: str, now: float) -> list[Transition]:
    follow_baseline(state)
    health, was_down = state.health, state.health.outage
    of_outage = review_outage(state, by, now)
    if (was_down or health.outage) and ERRORS in health.series:
        drift.set_aside_outage(health.series[ERRORS])
    notices = [notice for check in health.series for notice in _review_check(state, check, now)]
    if (change := health.model_change) and not change.is_announced:
        change.is_announced = True
        notices.append((Event.MODEL_CHANGED, _model_warning(state, change)))
    elif change and now - change.at > DAY:
        health.model_change = None
    found = [of_outage] if of_outage else []
    return found + [state.transition(event, by, reason, now) for event, reason in notices]


def warnings(state: AliasState) -> dict[str, str]:
    """By check, or under MODEL."""
    if state.health.version != state.baseline.name:
        return {}
    found = {
        check: _warning(state, check, series, departure)
        for check, series in state.health.series.items()
        if (departure := series.departure) and departure.is_reported
    }
    change = state.health.model_change
    return found | {MODEL: _model_warning(state, change)} if change else found


def _review_check(state: AliasState, check: str, now: float) -> Iterator[Notice]:
    series = state.health.series[check]
    if (departure := series.departure) is None:
        return
    if drift.is_over(departure, check):
        drift.end_departure(series, check, now)
        if departure.is_reported:
            yield Event.HEALTH_RESTORED, f"{state.baseline.name} is back within its usual range of {check}"
    elif (state.health.heard_at or 0) - departure.since > DAY:
        state.health.series[check] = drift.reset_to_latest(series)
    elif not departure.is_reported and drift.is_credible(departure, check) and not departure.calm_calls:
        # With no record to go by, rejected requests may be what its callers always send.
        is_telling = series.usual.size or any(call.is_providers_fault for call in _failures(state))
        departure.is_expected = drift.is_expected(series, departure, now)
        if is_telling and not departure.is_expected and now >= departure.since + NOTICE_SECONDS:
            departure.is_reported = True
            yield Event.HEALTH_CHANGED, _warning(state, check, series, departure)


def _failures(state: AliasState) -> list[CallResult]:
    return [call for call in state.health.calls.get(state.baseline.name, []) if call.failure]


def _warning(state: AliasState, check: str, series: Series, departure: Departure) -> str:
    name = state.baseline.name
    usual = f", against {departure.usual:.1%} usually" if series.usual.size else ""
    failures = _failures(state) if check == ERRORS else []
    kinds = f" ({commonest(failures)})" if failures else ""
    if departure.calm_calls:
        return (
            f"{name} was outside its usual range of {check} ({departure.share:.1%}{usual}), but its last "
            f"{departure.calm_calls} calls were within it. "
            f"This warning ends after {drift.CALM_CALLS} such calls"
        )
    listing = "" if check == BEHAVIOUR else f"`litecanary failures {quote(state.alias)}` lists them. "
    return (
        f"{name} is outside its usual range of {check}: {departure.share:.1%} of its "
        f"{MEASURE_WORDS[departure.measure]}{kinds}{usual}. It is still served. {listing}{_advice(state)}"
    )


def _model_warning(state: AliasState, change: ModelChange) -> str:
    return (
        f"the provider now names {change.after} behind {state.baseline.name}, where it named "
        f"{change.before}, and the LiteLLM entry has not changed. It is still served. {_advice(state)}"
    )


def _advice(state: AliasState) -> str:
    if state.window and state.rollout and not state.window.has_failed and state.window.use != NOTHING:
        return f"To go back to {state.rollout.baseline.name}: `litecanary rollback {quote(state.alias)}`"
    return pin_advice(state.alias)
