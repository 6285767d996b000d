"""Whether an alias's baseline is down, and what a person can do about it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from shlex import quote

from litecanary.common.wording import pin_advice
from litecanary.models.alias import AliasState
from litecanary.models.health import RECENT, CallResult, Outage
from litecanary.models.history import Event, Transition
from litecanary.models.rollout import Rollout
from litecanary.models.stage import Stage

DOWN_FAILURES = 16  # of the last RECENT calls
UP_FAILURES = 2
NOTICE_SECONDS = 3.0  # a shorter outage is not announced


def note_calls(state: AliasState, version: str, results: Iterable[CallResult]) -> None:
    serving = {state.baseline.name, *([state.live.candidate.name] if state.live else [])}
    calls = {**state.health.calls, version: [*state.health.calls.get(version, []), *results][-RECENT:]}
    state.health.calls = {name: recent for name, recent in calls.items() if name in serving}


def review(state: AliasState, by: str, now: float) -> Transition | None:
    """Begins or ends an outage of the baseline. Returns what there is to announce."""
    health, name = state.health, state.baseline.name
    if health.outage and health.outage.version != name:
        health.outage = None
    failures = _failures(state, name)
    if health.outage is None:
        # Callers can make any model fail, unless the candidate shows that their requests are sound.
        blamed = (
            failures if _candidate_answers(state) else [one for one in failures if one.is_providers_fault]
        )
        health.outage = Outage(name, now) if len(blamed) >= DOWN_FAILURES else None
    elif len(failures) <= UP_FAILURES:
        outage, health.outage = health.outage, None
        if outage.is_announced:
            reason = f"{name} answered {RECENT - len(failures)} of its last {RECENT} calls"
            return state.transition(Event.BASELINE_RECOVERED, by, reason, now)
    elif not health.outage.is_announced:
        warning = outage_warning(state)
        if warning and now >= health.outage.since + NOTICE_SECONDS:
            health.outage.is_announced = True
            return state.transition(Event.BASELINE_DOWN, by, warning, now)
    return None


def outage_warning(state: AliasState) -> str | None:
    name, live, outage = state.baseline.name, state.live, state.health.outage
    if not (outage and outage.version == name and (failures := _failures(state, name))) or (
        live and Stage.of(live.weight).kind == "full"
    ):
        return None
    alias, reason = quote(state.alias), "the baseline is down"
    if state.rollout and state.window and not state.window.has_failed:
        previous = state.rollout.baseline.name
        advice = (
            f"{previous} rescues those that it can, and the promotion is rolled back if this goes on. "
            f"To go back now: `litecanary rollback {alias}`"
        )
    elif live is None:
        advice = pin_advice(state.alias, reason=reason)
    elif 2 * len(_failures(state, live.candidate.name)) > len(
        state.health.calls.get(live.candidate.name, [])
    ):
        advice = f"{live.candidate.name} is failing too. {pin_advice(state.alias, 'a third version', reason)}"
    else:
        promote = f"litecanary promote {alias} --reason {quote(reason)}"
        advice = f"To move all traffic to {live.candidate.name}: `{promote}`"
    return (
        f"the baseline {name} is down: {len(failures)} of its last {RECENT} calls failed "
        f"({commonest(failures)}). {advice}"
    )


def with_warning(message: str, state: AliasState) -> str:
    """A command's reply, and below it the warning of an outage."""
    warning = outage_warning(state)
    return f"{message}\nwarning: {warning}" if warning else message


def commonest(failures: Sequence[CallResult]) -> str:
    """The two commonest kinds of failure."""
    kinds = Counter(reversed(failures)).most_common(2)
    return str(kinds[0][0]) if len(kinds) == 1 else "; ".join(f"{count} × {kind}" for kind, count in kinds)


def latest_failures(rollout: Rollout) -> str:
    """A sentence to append to a reason, or nothing."""
    failures = rollout.recent_failures
    return f" Its latest failures: {commonest(failures)}." if failures else ""


def _failures(state: AliasState, version: str) -> list[CallResult]:
    return [result for result in state.health.calls.get(version, []) if result.failure]


def _candidate_answers(state: AliasState) -> bool:
    name = state.live.candidate.name if state.live else ""
    return len(state.health.calls.get(name, [])) >= 3 and not _failures(state, name)
