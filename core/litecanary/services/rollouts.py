"""Starting and steering a rollout: through the controller, or in an emergency without one."""

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct

from litecanary.config.parameters import check_judge_parameters
from litecanary.errors import Conflict, NotFound, StoreError
from litecanary.lifecycle import recovery
from litecanary.lifecycle.actions import Effect
from litecanary.lifecycle.health import with_warning
from litecanary.models.access import Permission
from litecanary.models.actor import Actor
from litecanary.models.alias import AliasState
from litecanary.models.audience import refuse_secret_keys
from litecanary.models.command import OVERRIDES, Action, Command, Reply
from litecanary.models.history import Event, Transition
from litecanary.reporting.redis_faults import no_leader
from litecanary.services.overrides import override
from litecanary.services.use_cases import use_case
from litecanary.services.visibility import judge_in, require_visible
from litecanary.store import Store, command_queue, keys
from litecanary.store.commit import Commit
from litecanary.store.connection import NotPermitted, WrongType
from litecanary.store.repair import repair
from litecanary.store.rollouts import read_steps

REPLY_SECONDS = 15.0
EMERGENCY_REPLY_SECONDS = 1.5
SWITCH_SECONDS = 3.0
ATTEMPTS = 5


class StartRequest(Struct, frozen=True):
    alias: str
    candidate: str
    policy: dict[str, Any] = {}  # merged into the alias's
    emergency: bool = False
    reason: str = ""
    expect: list[str] = []  # the aspects of the answers that are meant to change
    accept_access: list[str] = []  # the settings of access in which the candidate's entry may differ
    migration: str = ""  # the old model, if the rollout is part of a migration
    dry_run: bool = False  # get the reply or the refusal, and start nothing


class Switchover(Struct, frozen=True):
    workers: int
    behind: int  # of them, those that still serve an older route


@use_case(Permission.RELEASE)
def start(store: Store, actor: Actor, request: StartRequest) -> Reply:
    """Start a canary of a candidate behind an alias."""
    check_judge_parameters(request.policy)  # viewers can read the commands, even one that is refused
    refuse_secret_keys(request.policy.get("audience"))
    fields = {
        "candidate": request.candidate,
        "policy": msgspec.json.encode(request.policy).decode(),
        "emergency": "yes" if request.emergency else "no",
    }
    fields |= _lists(expect=request.expect, accept_access=request.accept_access)
    fields |= {"migration": request.migration} if request.migration else {}
    fields |= {"dry_run": "yes"} if request.dry_run else {}
    return _send(store, actor, Action.START, request.alias, request.reason, **fields)


@use_case(Permission.RELEASE)
def pin(
    store: Store, actor: Actor, alias: str, version: str, reason: str, accept_access: Sequence[str] = ()
) -> Reply:
    """Send all traffic to a version at once."""
    return _send(
        store, actor, Action.PIN, alias, reason, version=version, **_lists(accept_access=accept_access)
    )


@use_case(Permission.RELEASE)
def steer(store: Store, actor: Actor, action: Action, alias: str, reason: str = "") -> Reply:
    """Roll back, pause, resume, promote, or take any other action that names no version."""
    return _send(store, actor, action, alias, reason)


@use_case(Permission.READ, "switchover")
def await_switchover(store: Store, alias: str, revision: int) -> Switchover:
    """Returns once every worker serves this revision, or after a few seconds."""
    deadline = time.monotonic() + SWITCH_SECONDS
    while (behind := (fleet := store.fleet()).behind(alias, revision)) and time.monotonic() < deadline:
        time.sleep(0.01)
    return Switchover(len(fleet.workers), behind)


@use_case(Permission.READ)
def steps(store: Store, alias: str, rollout_id: str) -> list[Transition]:
    """A rollout's transitions after its start, oldest first."""
    found = read_steps(store, alias, rollout_id)
    if found and found[0].event == Event.STARTED:
        return found[1:]
    raise NotFound(f"Redis lost the rollout of {alias}; see `litecanary history {alias}`")


def _lists(**lists: Sequence[str]) -> dict[str, str]:
    """Without the empty ones: a controller of 0.1.0 refuses these fields."""
    return {name: ",".join(values) for name, values in lists.items() if values}


def _send(store: Store, actor: Actor, action: Action, alias: str, reason: str, **own: str) -> Reply:
    fields = {"action": action.value, "alias": alias, "by": actor.label, "reason": reason, **own}
    command = Command.parse(fields, time.time())
    if command.version:
        require_visible(store, actor, command.version, *judge_in(command.policy))
    if action in OVERRIDES:
        reply = _with_or_without_controller(store, actor, command, fields)
    elif store.has_leader():
        reply = _await_reply(store, _queue(store, actor, fields))
    else:
        raise Conflict(no_leader(store.info()))
    reply.raise_if_refused()
    return reply


def _queue(store: Store, actor: Actor, fields: dict[str, str]) -> str:
    return command_queue.queue(store.redis, fields, verified=actor.role is not None)


def _await_reply(store: Store, command_id: str, advice: str = "check the status later") -> Reply:
    if reply := command_queue.reply_to(store.redis, command_id, REPLY_SECONDS):
        return reply
    raise Conflict(f"no controller answered, and the command stays queued: {advice}")


def _with_or_without_controller(
    store: Store, actor: Actor, command: Command, fields: dict[str, str]
) -> Reply:
    command_id = None
    with suppress(StoreError):  # a full Redis takes no command, but still takes the commit script
        if store.has_leader():
            command_id = _queue(store, actor, fields)
            if reply := command_queue.reply_to(store.redis, command_id, EMERGENCY_REPLY_SECONDS):
                return reply
    if actor.may(Permission.OVERRIDE):
        with suppress(NotPermitted):
            return _without_controller(store, actor, command, command_id)
    advice = "your role cannot act without one, and the on-call role can"
    return _await_reply(store, command_id or _queue(store, actor, fields), advice)


def _without_controller(store: Store, actor: Actor, command: Command, command_id: str | None) -> Reply:
    repair(store, (keys.STATES, keys.CHANGES, keys.REVISIONS, keys.ROUTES))
    for _ in range(ATTEMPTS):
        commit = Commit()
        state = store.state_to_change(command.alias, commit)
        if not state.revision and (route := store.route(command.alias)):  # its state was lost
            recovery.rebuild(state, route, time.time())
        with suppress(WrongType):
            if command_id and (reply := command_queue.reply_to(store.redis, command_id)):
                return reply  # a controller got there after all
        read_at, cancelled = state.revision, _queued_start(store, state, command)
        effect = Effect(cancelled) if cancelled else override(store, state, command)
        # Commands that are still queued, this one's own copy among them, must not undo this.
        state.overridden_after = command_queue.newest_place(store.redis)
        state.revise(time.time())
        commit.save(state, read_at=read_at)
        for transition in effect.transitions:
            transition.verified = actor.is_proved
            commit.record(transition)
        if commit.apply(store.redis):
            if cancelled:
                return Reply.refusal(Conflict(cancelled))
            return Reply(True, with_warning(effect.message, state), state.revision)
    raise Conflict(f"{command.alias} kept changing meanwhile; try again")


def _queued_start(store: Store, state: AliasState, command: Command) -> str | None:
    """A rollback may mean a start that is waiting, not the release before it. Only the person knows."""
    if command.action is not Action.ROLLBACK or state.live:
        return None
    for other in command_queue.unanswered(store):
        is_start = other.action is Action.START and not other.dry_run
        if is_start and other.alias == state.alias and other.place > state.overridden_after:
            return (
                f"only cancelled the queued start of {other.version}; {state.alias} still serves "
                f"{state.baseline.name}: roll back again to undo the rollout before"
            )
    return None
