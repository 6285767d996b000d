"""Gets a command carried out: by the controller, or in an emergency without one."""

import os
import time
from collections.abc import Mapping
from contextlib import suppress

from litecanary.errors import InputError, StoreError
from litecanary.lifecycle import actions
from litecanary.lifecycle.actions import Effect
from litecanary.models.alias import AliasState
from litecanary.models.command import Command, Reply
from litecanary.store import Store, command_queue
from litecanary.store.commit import Commit
from litecanary.store.connection import NotPermitted

EMERGENCIES = ("rollback", "pause", "pin")
REPLY_SECONDS = 15.0
EMERGENCY_REPLY_SECONDS = 1.5
ATTEMPTS = 5


def author(store: Store) -> str:
    """Who the history will name: the Redis user, or the login name where everyone shares the default one."""
    user = store.identity()
    return os.environ.get("USER", user) if user == "default" else user


def dispatch(store: Store, fields: Mapping[str, str]) -> Reply:
    command = Command.parse(fields, time.time())
    if command.action in EMERGENCIES:
        reply = _by_any_means(store, command, fields)
    elif store.has_leader():
        reply = _await_reply(store, command_queue.queue(store.redis, fields))
    else:
        raise InputError(
            "no controller is running: start one with `litecanary controller` or `litecanary up`"
        )
    if not reply.ok:
        raise InputError(reply.message)
    return reply


def _await_reply(store: Store, command_id: str, advice: str = "check the status later") -> Reply:
    if reply := command_queue.reply_to(store.redis, command_id, REPLY_SECONDS):
        return reply
    raise InputError(f"no controller answered, and the command stays queued: {advice}")


def _by_any_means(store: Store, command: Command, fields: Mapping[str, str]) -> Reply:
    command_id = None
    with suppress(StoreError):  # a full Redis takes no command, but still takes the commit script
        if store.has_leader():
            command_id = command_queue.queue(store.redis, fields)
            if reply := command_queue.reply_to(store.redis, command_id, EMERGENCY_REPLY_SECONDS):
                return reply
    try:
        return _without_controller(store, command, command_id)
    except NotPermitted:
        advice = "your Redis role cannot act without one, and the on-call role can"
        return _await_reply(store, command_id or command_queue.queue(store.redis, fields), advice)


def _without_controller(store: Store, command: Command, command_id: str | None) -> Reply:
    for _ in range(ATTEMPTS):
        commit = Commit()
        state = store.state_to_change(command.alias, commit)
        if command_id and (reply := command_queue.reply_to(store.redis, command_id)):
            return reply  # a controller got there after all
        read_at, cancelled = state.revision, _queued_start(store, state, command)
        effect = Effect(cancelled) if cancelled else _override(store, state, command)
        # Commands that are still queued, this one's own copy among them, must not undo this.
        state.overridden_after = command_queue.newest_place(store.redis)
        state.revise(time.time())
        commit.save(state, read_at=read_at)
        for transition in effect.transitions:
            commit.record(transition)
        if commit.apply(store.redis):
            return Reply(not cancelled, effect.message, state.revision)
    raise InputError(f"{command.alias} kept changing meanwhile; try again")


def _queued_start(store: Store, state: AliasState, command: Command) -> str | None:
    """A rollback may mean a start that is waiting, not the release before it. Only the person knows."""
    if command.action != "rollback" or state.live:
        return None
    for other in command_queue.unanswered(store):
        if (other.action, other.alias) == ("start", state.alias) and other.place > state.overridden_after:
            return (
                f"only cancelled the queued start of {other.version}; {state.alias} still serves "
                f"{state.baseline.name}: roll back again to undo the rollout before"
            )
    return None


def _override(store: Store, state: AliasState, command: Command) -> Effect:
    if command.action == "pin":
        from litecanary.services.candidates import pin_named

        return pin_named(store, state, command)
    if command.action == "pause":
        return actions.pause(state, command)
    return actions.rollback(state, command, store.fleet(last_known=True))
