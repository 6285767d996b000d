"""Gets a command carried out: by the controller, or in an emergency without one."""

import os
import time
from collections.abc import Mapping
from contextlib import suppress

from litecanary import overrides
from litecanary.aliases import AliasState
from litecanary.commands import Command, Reply
from litecanary.errors import InputError, StoreError
from litecanary.overrides import Effect
from litecanary.store import Store, commands
from litecanary.store.commit import Commit
from litecanary.store.connection import NotPermitted

EMERGENCIES = ("rollback", "pause", "pin")
PATIENCE_SECONDS = 15.0
EMERGENCY_PATIENCE_SECONDS = 1.5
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
        reply = _await_reply(store, commands.queue(store.redis, fields))
    else:
        raise InputError(
            "no controller is running: start one with `litecanary controller` or `litecanary up`"
        )
    if not reply.ok:
        raise InputError(reply.message)
    return reply


def _await_reply(store: Store, command_id: str, advice: str = "check the status later") -> Reply:
    if reply := commands.reply_to(store.redis, command_id, PATIENCE_SECONDS):
        return reply
    raise InputError(f"no controller answered, and the command stays queued: {advice}")


def _by_any_means(store: Store, command: Command, fields: Mapping[str, str]) -> Reply:
    command_id = None
    with suppress(StoreError):  # a full Redis takes no command, but still takes the commit script
        if store.has_leader():
            command_id = commands.queue(store.redis, fields)
            if reply := commands.reply_to(store.redis, command_id, EMERGENCY_PATIENCE_SECONDS):
                return reply
    try:
        return _without_controller(store, command)
    except NotPermitted:
        advice = "your Redis role cannot act without one, and the on-call role can"
        return _await_reply(store, command_id or commands.queue(store.redis, fields), advice)


def _without_controller(store: Store, command: Command) -> Reply:
    for _ in range(ATTEMPTS):
        state = store.state(command.alias) or AliasState.new(command.alias)
        read_at = state.revision
        effect = _override(store, state, command)
        # Commands that are still queued, this one's own copy among them, must not undo this.
        state.overridden_at = time.time()
        state.revise(state.overridden_at)
        commit = Commit()
        commit.save(state, read_at=read_at)
        for transition in effect.transitions:
            commit.record(transition)
        if commit.apply(store.redis):
            return Reply(True, effect.message, state.revision)
    raise InputError(f"{command.alias} kept changing meanwhile; try again")


def _override(store: Store, state: AliasState, command: Command) -> Effect:
    if command.action == "pin":
        from litecanary.store.candidates import pin_named

        return pin_named(store, state, command, store.fleet())
    if command.action == "pause":
        return overrides.pause(state, command)
    queued = [
        other.version
        for other in commands.unanswered(store.redis)
        if (other.action, other.alias) == ("start", state.alias) and other.at > state.overridden_at
    ]
    if queued and not state.live:
        # The person means the start that is waiting, not the release before it.
        return Effect(f"{state.alias}: cancelled the queued start of {queued[-1]}")
    return overrides.rollback(state, command, store.fleet())
