"""After a promotion: what the previous version is used for, and whether the alias can go back to it."""

from collections.abc import Iterable

from litecanary.common.durations import format_duration
from litecanary.common.wording import pin_advice
from litecanary.lifecycle import actions, probe
from litecanary.lifecycle.health import latest_failures
from litecanary.models.alias import AliasState
from litecanary.models.check_result import CheckResult, Verdict
from litecanary.models.fleet import Fleet
from litecanary.models.health import ERRORS
from litecanary.models.history import Event, Transition
from litecanary.models.phase import Phase
from litecanary.models.rollback_window import NOTHING, PROBE, RESCUE, Probe, RollbackWindow
from litecanary.models.rollout import Rollout

KEPT_CALLS, ENOUGH_CALLS = 8, 3
FRESH_SECONDS = 20.0  # for which a call shows how the previous version is doing
IDLE_SECONDS = 5.0  # a probe that meets no request in this time cannot tell
PROBES_SHARE = 0.05  # of `false_rollback`; the share of the test on errors, which a probe stands in for


def begin(state: AliasState, ends_at: float, holdback: float) -> None:
    rollout, outage = state.rollout, state.health.outage
    assert rollout
    is_down = bool(outage and outage.version == rollout.baseline.name)
    rollout.window = RollbackWindow(ends_at=ends_at, holdback=holdback, has_failed=is_down)


def note_calls(window: RollbackWindow, answered: Iterable[bool], now: float) -> None:
    window.calls = [*window.calls, *((now, one) for one in answered)][-KEPT_CALLS:]


def begin_probe(
    window: RollbackWindow, cause: CheckResult, ceiling: float, false_rollback: float, now: float
) -> None:
    """However many a long outage begins, their chances add up to the one share."""
    if window.probe is None:
        window.probes += 1
        chance = false_rollback * PROBES_SHARE / (window.probes * (window.probes + 1))
        window.probe = Probe(cause=cause, since=now, ceiling=ceiling, chance=chance)


def review(state: AliasState, fleet: Fleet, by: str, now: float) -> Transition | None:
    """Changes `state` in place, and may revise its route with nothing to announce."""
    window, rollout = state.window, state.rollout
    if not (window and rollout):
        return None
    previous, is_sound = rollout.baseline.name, _is_sound(window, now)
    window.has_failed = window.has_failed if is_sound is None else not is_sound
    is_gone = fleet.has_changed(rollout.baseline)
    _review_probe(window, rollout, is_sound, is_gone, now)
    if window.verdict and not is_gone and (is_sound or (fleet.catalogs and _cannot_tell(window, now))):
        actions.end(state, Phase.ROLLED_BACK, window.verdict, now)
        return state.transition(Event.ROLLED_BACK, by, window.verdict, now)
    if now >= window.ends_at:
        rollout.window = None
        unmet = f". It could not be rolled back. {window.verdict}" if window.verdict else ""
        return state.transition(Event.FINALIZED, by, f"{previous} no longer gets any calls{unmet}", now)
    use = NOTHING if is_gone or is_sound is False else PROBE if window.verdict or window.probe else RESCUE
    if use != window.use:
        window.use, window.use_since = use, now
        window.calls = window.calls if use == NOTHING else []
        state.revise(now)
    if window.probe and window.probe.revision is None:
        window.probe.revision = state.revision
    was_blocked = bool(window.obstacle)
    if window.verdict and use == NOTHING:
        window.obstacle = "its LiteLLM entry has changed or gone" if is_gone else "it is failing"
    if window.obstacle and not was_blocked:
        return state.transition(Event.ROLLBACK_BLOCKED, by, blocked_warning(state) or "", now)
    return None


def both_fail(state: AliasState, now: float) -> bool:
    """Whether errors alone call for a rollback, to a version that turns out to fail too."""
    window, rollout = state.window, state.rollout
    if not (window and window.verdict and rollout) or _is_sound(window, now) is not False:
        return False
    blocking = [check.name for check in rollout.checks if check.enforced and check.verdict is Verdict.BLOCK]
    return blocking == [ERRORS]


def blocked_warning(state: AliasState) -> str | None:
    window, rollout = state.window, state.rollout
    if not (window and window.obstacle and rollout):
        return None
    return (
        f"{rollout.candidate.name} should be rolled back, but is still served: there is no going back to "
        f"{rollout.baseline.name}, because {window.obstacle}. The rollback follows once that is fixed. "
        f"{pin_advice(state.alias)}. "
        f"{window.verdict.replace('Rolled back', 'This was found', 1)}"
    )


def _review_probe(
    window: RollbackWindow, rollout: Rollout, is_sound: bool | None, is_gone: bool, now: float
) -> None:
    if (running := window.probe) is None:
        return
    finding = probe.finding(running, rollout.baseline.name, now)
    if window.verdict or is_sound is False:
        window.probe = None
    elif finding or is_gone:
        since = format_duration(max(now - (rollout.ended_at or now), 0))
        found = f"Rolled back {since} after its promotion: {ERRORS}; {running.cause.detail}."
        window.probe = None
        window.verdict = " ".join(filter(None, (found, finding))) + latest_failures(rollout)
        rollout.checks = [running.cause if check.name == ERRORS else check for check in rollout.checks]
    elif probe.finds_no_difference(running, now):
        window.probe = None


def _is_sound(window: RollbackWindow, now: float) -> bool | None:
    """Whether the previous version answers most calls. None if it has had too few lately."""
    if window.probe:
        return probe.is_previous_sound(window.probe)
    calls = [answered for at, answered in window.calls if window.use == PROBE or now - at < FRESH_SECONDS]
    return 2 * sum(calls) > len(calls) if len(calls) >= ENOUGH_CALLS else None


def _cannot_tell(window: RollbackWindow, now: float) -> bool:
    """Whether waiting is futile, with nothing known against the previous version."""
    if window.use != PROBE or window.has_failed or not all(answered for _, answered in window.calls):
        return False
    has_traffic = window.requested_at > window.use_since + 1
    return now - window.use_since >= (probe.LONGEST_WAIT if has_traffic else IDLE_SECONDS)
