"""Carries out a release manager's command."""

from litecanary import custody, overrides
from litecanary.aliases import AliasState
from litecanary.canary import Canary
from litecanary.commands import MAX_WAIT_SECONDS, Command
from litecanary.errors import InputError
from litecanary.fleet import Fleet
from litecanary.judge import JudgeSettings
from litecanary.overrides import Effect
from litecanary.phases import Phase
from litecanary.policy import Policy
from litecanary.settings import overlay
from litecanary.store import Store
from litecanary.store.candidates import admission_of, pin_named, resolve
from litecanary_controller.briefing import briefing, had_labels
from litecanary_controller.supervision import edited_entry
from litecanary_controller.watch import Watch


def carry_out(command: Command, watch: Watch, store: Store, fleet: Fleet, now: float) -> str:
    """The reply's message. An InputError means that nothing has changed."""
    state = watch.state
    if command.action == "start" and now - command.at > MAX_WAIT_SECONDS:
        watch.start_expired_at = now
    if command.action == "rollback" and not state.live and command.at < watch.start_expired_at:
        # Its sender took that start for the latest rollout, not the release before it.
        return f"{state.alias}: the start before this rollback never ran; nothing changed"
    overrides.refuse_if_stale(state, command, now)
    if command.action == "start":
        return _start(command, watch, store, fleet, now)
    if command.action in ("resume", "advance"):
        return _continue(command, watch, fleet, now)
    if watch.fresh_evidence:
        with watch.contained(now):
            watch.describe(now)  # the history keeps the evidence that the person overrode
    effect = _override(command, state, store, fleet)
    watch.record(effect.transitions)
    if command.action == "pause" and effect.transitions and watch.canary:
        watch.canary.pause(now)
    return effect.message


def _override(command: Command, state: AliasState, store: Store, fleet: Fleet) -> Effect:
    match command.action:
        case "rollback":
            return overrides.rollback(state, command, fleet if state.live else store.fleet(last_known=True))
        case "pause":
            return overrides.pause(state, command)
        case "promote":
            return overrides.promote(state, command, fleet)
        case "pin":
            return pin_named(store, state, command)
        case _:
            return custody.release(state, command, fleet)


def _continue(command: Command, watch: Watch, fleet: Fleet, now: float) -> str:
    rollout, canary = overrides.live_rollout(watch.state), watch.canary
    assert canary
    if edited := edited_entry(rollout, fleet):
        raise InputError(edited)
    if command.action == "advance":
        canary.advance(now)
    elif rollout.phase is Phase.RUNNING:
        return f"{command.alias}: already running; nothing changed"
    else:
        canary.resume(now)
    return watch.follow(watch.step_taken() or "approved", now, command.by, command.reason).headline()


def _start(command: Command, watch: Watch, store: Store, fleet: Fleet, now: float) -> str:
    state = watch.state
    if state.live:
        raise InputError(
            f"{state.alias} already has a rollout: {state.live.candidate.name} is {state.live.phase}; "
            "wait for it, or roll it back"
        )
    if state.awaits_apply:
        raise InputError(
            f"Redis lost data, and perhaps {state.alias}'s gate and policy: run `litecanary apply`"
        )
    if risk := store.eviction_risk():
        raise InputError(risk)
    policy = Policy.parse(overlay(store.alias_settings(state.alias).policy, command.policy))
    baseline, candidate = fleet.arm(state.baseline.version), resolve(store, state, command.version, fleet)
    if candidate.hash == baseline.hash:
        raise InputError(f"{candidate.name} is the same as the baseline, {baseline.name}: nothing to compare")
    if candidate.name == baseline.name:
        raise InputError(f"{candidate.name} is also the baseline's name: register it under a new one")
    judge = policy.judge
    if judge:
        fleet.entry(judge.model)  # refuses a mistyped judge
    admission = admission_of(store, command, baseline, candidate)

    rates = state.traffic.rates(now)
    entries = fleet.entry(baseline.version.model), fleet.entry(candidate.version.model)
    notes = briefing(admission, policy, rates, *entries)
    canary = Canary(policy, now, labelled=had_labels(rates))

    # Nothing above changed anything, so whatever it raised was a clean refusal.
    watch.canary, rollout = canary, overrides.begin(state, command, baseline, candidate, admission)
    rollout.policy = policy.model_dump(mode="json")
    rollout.judge = JudgeSettings(judge.model, judge.rubric, judge.params).hash if judge else None
    with watch.contained(now):
        return "\n".join([watch.follow("started", now, command.by, command.reason).headline(), *notes])
    raise InputError(rollout.reason)
