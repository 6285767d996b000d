"""Carries out a release manager's command."""

from msgspec.structs import replace

from litecanary.analysis.canary import Canary
from litecanary.config.audience import rules_of
from litecanary.config.base import overlay
from litecanary.config.loosening import loosened
from litecanary.config.parameters import check_judge_parameters
from litecanary.config.policy import Policy
from litecanary.errors import Conflict, InputError
from litecanary.grading.judge import JudgeSettings
from litecanary.lifecycle import actions, exclusions, handback
from litecanary.lifecycle.access import access_changes, access_notes, require_acceptance, with_access_notes
from litecanary.lifecycle.actions import Effect
from litecanary.lifecycle.differences import describe_change, entry_models
from litecanary.lifecycle.settlement import settled_checks, starting_higher
from litecanary.models.alias import AliasState
from litecanary.models.command import MAX_WAIT_SECONDS, OVERRIDES, Action, Command
from litecanary.models.fleet import Fleet
from litecanary.models.history import Event
from litecanary.models.phase import Phase
from litecanary.models.version import ResolvedVersion
from litecanary.reporting.audience import audience_notes, lifted
from litecanary.reporting.next_steps import advice, next_steps
from litecanary.services.apply import erase_if_excluded
from litecanary.services.candidates import admission_of, routable, version_named
from litecanary.services.overrides import override
from litecanary.store import Store
from litecanary_controller.reconcile.alias_runtime import AliasRuntime
from litecanary_controller.reconcile.comparisons import recent_comparison
from litecanary_controller.reconcile.fleet_checks import edited_entry
from litecanary_controller.reconcile.start_summary import had_labels, start_summary


def execute(command: Command, runtime: AliasRuntime, store: Store, fleet: Fleet, now: float) -> str:
    """The reply's message. An InputError means that nothing has changed."""
    state = runtime.state
    if command.action is Action.START and now - command.at > MAX_WAIT_SECONDS:
        runtime.start_expired_at = now
    if command.action is Action.ROLLBACK and not state.live and command.at < runtime.start_expired_at:
        # The sender meant to undo that start, and not the promotion before it.
        return f"{state.alias}: the start before this rollback never ran; nothing changed"
    actions.refuse_if_stale(state, command, now)
    if command.action is Action.START:
        return _start(command, runtime, store, fleet, now)
    if command.action in (Action.RESUME, Action.ADVANCE, Action.ACCEPT):
        return _continue(command, runtime, fleet, now)
    if runtime.fresh_evidence:
        with runtime.isolate_faults(now):
            runtime.refresh_status(now)  # the history keeps the evidence that the person overrode
    effect = _apply_action(command, state, store, fleet)
    if command.action is Action.PROMOTE:
        runtime.open_window(now)
    runtime.record(effect.transitions)
    if command.action is Action.PAUSE and effect.transitions and runtime.canary:
        runtime.canary.pause(now)
        return "\n".join([effect.message, *advice(effect.transitions[-1])])
    return effect.message


def _apply_action(command: Command, state: AliasState, store: Store, fleet: Fleet) -> Effect:
    if command.action in OVERRIDES:
        return override(store, state, command)
    if command.action is Action.PROMOTE:
        return actions.promote(state, command, fleet)
    if command.action is Action.INCLUDE:
        return _include(command, state)
    return handback.release(state, command, fleet)


def _include(command: Command, state: AliasState) -> Effect:
    before = state.rules
    if not any(rule.rollout for rule in before):
        raise Conflict(
            f"no command has excluded a caller of {state.alias}, and nothing changed. "
            "An exclusion that `litecanary apply` set is lifted by applying a policy without it"
        )
    if state.live:
        raise Conflict(
            f"{state.live.candidate.name} has no evidence on the excluded callers, and nothing changed: "
            "let its rollout end, or roll it back, and then include them"
        )
    exclusions.set_rules(state, [rule for rule in before if not rule.rollout])
    effect = actions.effect_of(state, Event.INCLUDED, command)
    return effect._replace(message="\n".join(lifted(state, before)) or effect.message)


def _continue(command: Command, runtime: AliasRuntime, fleet: Fleet, now: float) -> str:
    rollout, canary = actions.live_rollout(runtime.state), runtime.canary
    assert canary
    if edited := edited_entry(rollout, fleet):
        raise Conflict(edited)
    if command.action is Action.ACCEPT:
        if canary.held_by and not canary.changes:
            accepted = f"{canary.accept_cost(now)} may be over its limit"
        else:
            accepted = f"The answers may differ in {' and '.join(canary.accept(now))}"
        reason = f"{accepted}. {command.reason}".strip()
        return f"{runtime.sync_route(Event.ACCEPTED, now, command.by, reason).headline()}\n{reason}"
    if command.action is Action.RESUME and rollout.phase is Phase.RUNNING:
        return f"{command.alias}: already running; nothing changed"
    try:
        (canary.advance if command.action is Action.ADVANCE else canary.resume)(now)
    except InputError as error:
        raise Conflict(". ".join(map(str, [error, *next_steps(command.alias, rollout)]))) from None
    event = runtime.step_taken() or Event.APPROVED
    return runtime.sync_route(event, now, command.by, command.reason).headline()


def _start(command: Command, runtime: AliasRuntime, store: Store, fleet: Fleet, now: float) -> str:
    state = runtime.state
    _require_startable(state, store)
    applied = store.alias_settings(state.alias).policy
    stated = overlay(applied, command.policy)
    check_judge_parameters(stated)
    policy = Policy.parse(stated).expecting(command.expect)
    added = rules_of(command.policy)  # a command's exclusions add to the alias's, and never replace them
    baseline, candidate = _versions(command, state, store, fleet)
    judge = policy.judge
    if judge:
        fleet.entry(judge.model)  # refuses a mistyped judge
    admission = admission_of(store, command, baseline, candidate)
    looser = loosened(applied, policy)
    comparison = recent_comparison(store, state, baseline, candidate, now)
    settled = settled_checks(comparison, policy) if comparison else []
    policy = starting_higher(policy, settled)

    rates = state.traffic.rates(now)
    entries = fleet.entry(baseline.version.model), fleet.entry(candidate.version.model)
    differences = describe_change(baseline.version, entries[0], candidate.version, entries[1])
    access = access_changes(*entries)
    require_acceptance(command, access, baseline.name)
    command = with_access_notes(command, access)
    differences += access_notes(access)
    notes = differences + start_summary(admission, policy, rates, *entries, settled)
    notes += [f"loosened {line}" for line in looser]
    canary = Canary(policy, now, labelled=had_labels(rates), settled=settled)

    if command.dry_run:
        return "\n".join([f"{state.alias}: would start {candidate.name}; nothing changed", *notes])

    notes += erase_if_excluded(store, state.alias, [*rules_of(applied), *added], state.rules)

    # Nothing above changed the alias, so whatever it raised was a clean refusal.
    runtime.canary, rollout = canary, actions.begin(state, command, baseline, candidate, admission)
    rollout.policy_json, rollout.differences = policy.model_dump(mode="json"), differences
    rollout.stated_policy, rollout.entry_models = command.policy, entry_models(*entries)
    rollout.migration = command.migration
    rollout.loosened = looser
    rollout.judge = JudgeSettings(judge.model, judge.rubric, judge.params).hash if judge else None
    exclusions.add(state, rules_of(applied))
    exclusions.add(state, [replace(rule, rollout=rollout.id) for rule in added])
    with runtime.isolate_faults(now):
        started = runtime.sync_route(Event.STARTED, now, command.by, command.reason)
        return "\n".join([started.headline(), *notes, *audience_notes(state, fleet)])
    raise InputError(rollout.reason)


def _require_startable(state: AliasState, store: Store) -> None:
    if state.live:
        raise Conflict(
            f"{state.alias} already has a rollout: {state.live.candidate.name} is {state.live.phase}; "
            "wait for it, or roll it back"
        )
    if state.awaits_apply:
        raise Conflict(
            f"Redis lost data, and perhaps {state.alias}'s gate and policy: run `litecanary apply`"
        )
    if risk := store.eviction_risk():
        raise Conflict(risk)


def _versions(
    command: Command, state: AliasState, store: Store, fleet: Fleet
) -> tuple[ResolvedVersion, ResolvedVersion]:
    """The baseline and the candidate, which must differ."""
    baseline = fleet.arm(state.baseline.version)
    version = version_named(store.version(command.version), state, command.version, fleet)
    candidate = routable(state.alias, version, fleet)
    if candidate.hash == baseline.hash:
        hint = "; a bare model_name keeps its prompt and parameters, so register a version without them"
        is_inherited = candidate.name != baseline.name and (
            baseline.version.prompt or baseline.version.params
        )
        raise InputError(
            f"{candidate.name} is the same as the baseline, {baseline.name}: nothing to compare"
            + (hint if is_inherited else "")
        )
    if candidate.name == baseline.name:
        raise InputError(f"{candidate.name} is also the baseline's name: register it under a new one")
    return baseline, candidate
