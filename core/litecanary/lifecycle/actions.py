"""What a person can do to an alias whatever the evidence says.

The controller and, when none runs, the CLI both apply these. Each changes the state in place, or refuses
before it has changed anything.
"""

from typing import NamedTuple

from litecanary.common.hashing import digest
from litecanary.common.wording import pin_advice
from litecanary.errors import Conflict
from litecanary.lifecycle import exclusions
from litecanary.models.alias import AliasState, PendingEvaluation
from litecanary.models.check_result import UNMEASURED
from litecanary.models.command import MAX_WAIT_SECONDS, PROTECTIVE, Command
from litecanary.models.fleet import Fleet
from litecanary.models.history import Event, Transition, who
from litecanary.models.phase import Phase
from litecanary.models.rollout import Admission, Rollout
from litecanary.models.version import ResolvedVersion

MAX_PENDING_EVALUATIONS = 100


class Effect(NamedTuple):
    message: str
    transitions: tuple[Transition, ...] = ()


def rollback(state: AliasState, command: Command, fleet: Fleet) -> Effect:
    rollout = state.rollout
    assert rollout
    if rollout.phase is Phase.ROLLED_BACK:
        return Effect(f"{state.alias}: {rollout.candidate.name} is already rolled back; nothing changed")
    if rollout.phase is Phase.PROMOTED and command.place <= state.overridden_after:
        return Effect(f"{state.alias} was overridden while this rollback was waiting; nothing changed")
    if rollout.phase is Phase.PROMOTED and fleet.is_gone(rollout.baseline):
        raise Conflict(
            f"cannot go back to {rollout.baseline.name}: its LiteLLM entry has changed or gone. "
            f"{state.alias} still serves {state.baseline.name}. {pin_advice(state.alias)}"
        )
    return _end_by_hand(state, Phase.ROLLED_BACK, command)


def promote(state: AliasState, command: Command, fleet: Fleet) -> Effect:
    candidate = live_rollout(state).candidate
    if fleet.is_gone(candidate):
        raise Conflict(f"the LiteLLM entry behind {candidate.name} has changed: roll back and start again")
    return _end_by_hand(state, Phase.PROMOTED, command)


def pause(state: AliasState, command: Command) -> Effect:
    rollout = live_rollout(state)
    if rollout.phase is not Phase.RUNNING:
        return Effect(f"{state.alias}: already {rollout.phase}; nothing changed")
    rollout.phase, rollout.reason = Phase.PAUSED, _noting_unmeasured(done_by("paused", command), rollout)
    rollout.deadline, rollout.time_left, rollout.awaits_approval = None, None, False
    return effect_of(state, Event.PAUSED, command)


def pin(
    state: AliasState, command: Command, baseline: ResolvedVersion, arm: ResolvedVersion, admission: Admission
) -> Effect:
    latest, live = state.rollout, state.live
    # Pinning the previous version counts as a rollback, so a later `rollback` cannot restore the bad one.
    if latest and latest.phase is not Phase.ROLLED_BACK and arm.is_same(latest.baseline):
        return _end_by_hand(state, Phase.ROLLED_BACK, command)
    if live and arm.is_same(live.candidate):
        return _end_by_hand(state, Phase.PROMOTED, command)
    ended = _end_by_hand(state, Phase.ROLLED_BACK, command).transitions if live else ()
    if arm.version == baseline.version and latest and latest.window:
        latest.window = None
        return effect_of(state, Event.FINALIZED, command)
    if arm.version == baseline.version:
        return Effect(f"{state.alias} already serves {arm.name}", ended)
    begin(state, command, baseline, arm, admission).pinned = True
    end(state, Phase.PROMOTED, done_by("pinned", command), command.at)
    pinned = effect_of(state, Event.PINNED, command)
    return Effect(pinned.message, ended + pinned.transitions)


def refuse_if_stale(state: AliasState, command: Command, now: float) -> None:
    if command.action in PROTECTIVE:
        return
    if now - command.at > MAX_WAIT_SECONDS:
        raise Conflict(f"refused: this {command.action} waited over ten minutes for a controller")
    if command.place <= state.overridden_after:
        raise Conflict(f"refused: someone overrode {state.alias} while this {command.action} was waiting")


def begin(
    state: AliasState,
    command: Command,
    baseline: ResolvedVersion,
    candidate: ResolvedVersion,
    admission: Admission,
) -> Rollout:
    state.previous, state.left_out = state.earlier_baselines(), {}
    if state.rollout:
        state.rollout.window = None
        state.replaced_rollouts.append(state.rollout)
    state.baseline, state.ownership = baseline, "managed"
    state.rollout = Rollout(
        id=digest([state.alias, state.revision, command.at])[:12],
        baseline=baseline,
        candidate=candidate,
        started_at=command.at,
        by=command.by,
        admission=admission,
    )
    exclusions.on_begin(state, state.rollout)
    if admission.basis == "emergency":
        others = [pending for pending in state.pending_evaluations if pending.hash != candidate.hash]
        pending = PendingEvaluation(
            candidate.name, candidate.hash, command.by, command.reason, command.at, bool(candidate.full_entry)
        )
        state.pending_evaluations = [*others, pending][-MAX_PENDING_EVALUATIONS:]
    return state.rollout


def end(state: AliasState, phase: Phase, reason: str, now: float) -> None:
    rollout = state.rollout
    assert rollout
    promoted = phase is Phase.PROMOTED
    rollout.phase, rollout.reason, rollout.ended_at = phase, reason, now
    rollout.weight, rollout.time_left, rollout.awaits_approval = float(promoted), None, False
    rollout.deadline, rollout.obstacle, rollout.window = None, "", None
    state.baseline, state.ownership = rollout.candidate if promoted else rollout.baseline, "managed"
    if not promoted:
        exclusions.on_rollback(state, rollout)


def require_known(state: AliasState) -> None:
    """A misspelt alias must not read as a rollout that is already over."""
    if not state.revision and not state.rollout:
        raise Conflict(
            f"nothing changed, because no rollout of {state.alias!r} is on record. "
            "Check the name: `litecanary status` lists the aliases"
        )


def live_rollout(state: AliasState) -> Rollout:
    if state.live:
        return state.live
    require_known(state)
    latest = state.rollout
    hint = f": {latest.candidate.name} was {latest.phase.replace('_', ' ')}" if latest else ""
    raise Conflict(f"{state.alias} has no live rollout{hint}")


def done_by(verb: str, command: Command) -> str:
    return f"{verb} by {who(command.by)}" + (f": {command.reason}" if command.reason else "")


def effect_of(state: AliasState, event: Event, command: Command) -> Effect:
    transition = state.transition(event, command.by, command.reason, command.at)
    return Effect(transition.headline(), (transition,))


def _end_by_hand(state: AliasState, phase: Phase, command: Command) -> Effect:
    assert state.rollout
    state.rollout.forced |= phase is Phase.PROMOTED
    end(
        state, phase, _noting_unmeasured(done_by(phase.replace("_", " "), command), state.rollout), command.at
    )
    effect = effect_of(state, Event.entering(phase), command)
    kept = ["the holdback"] if phase is Phase.PROMOTED and state.rollout.policy_json.get("holdback") else []
    kept += ["that of excluded callers"] if exclusions.holds_back(state) else []
    but = f" but {' and '.join(kept)}" if kept else ""
    return effect._replace(message=f"{effect.message}; {state.baseline.name} takes all traffic{but}")


def _noting_unmeasured(reason: str, rollout: Rollout) -> str:
    return f"{reason} ({UNMEASURED})" if UNMEASURED in rollout.reason else reason
