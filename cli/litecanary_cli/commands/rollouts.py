"""The commands that move a rollout."""

from typing import Annotated

from typer import Argument, Exit, Option

from litecanary.client import BaseClient, open_client
from litecanary.models.command import Action, Reply
from litecanary.models.phase import Phase
from litecanary.services import rollouts
from litecanary.services.rollouts import StartRequest
from litecanary_cli.options import AcceptedAccess, Alias, Expected, PolicyChanges, Reason, policy_changes
from litecanary_cli.output.terminal import say

EXIT_CODES = {Phase.PROMOTED: 0, Phase.ROLLED_BACK: 1, Phase.HELD: 3}


def start(
    alias: Alias,
    candidate: Annotated[str, Argument(help="A registered version, or any model_name.")],
    policy: PolicyChanges = "",
    reason: Reason = "",
    expect: Expected = None,
    accept_access: AcceptedAccess = None,
    emergency: Annotated[
        bool, Option("--emergency", help="Skip the gate. You must publish an evaluation afterwards.")
    ] = False,
    wait: Annotated[
        bool, Option("--wait", help="Wait for the result: exit 0 if promoted, 1 if rolled back, 3 if held.")
    ] = False,
) -> None:
    """Start a rollout of CANDIDATE on ALIAS."""
    request = StartRequest(
        alias, candidate, policy_changes(policy), emergency, reason, expect or [], accept_access or []
    )
    client = open_client()
    reply = client.call(rollouts.start, request)
    say(reply.message)
    if wait:
        from litecanary_cli.commands.wait import follow_to_end

        raise Exit(EXIT_CODES[follow_to_end(client, alias, reply.rollout)])


def pause(alias: Alias, reason: Reason = "") -> None:
    """Pause a rollout at its current weight. A check can still roll it back."""
    _steer(Action.PAUSE, alias, reason)


def resume(alias: Alias, reason: Reason = "") -> None:
    """Continue a paused or held rollout."""
    _steer(Action.RESUME, alias, reason)


def advance(alias: Alias, reason: Reason = "") -> None:
    """Approve the next stage that needs a person's approval."""
    _steer(Action.ADVANCE, alias, reason)


def accept(alias: Alias, reason: Reason = "") -> None:
    """Accept a held rollout's changed answers or higher cost. The rollout then continues."""
    _steer(Action.ACCEPT, alias, reason)


def promote(alias: Alias, reason: Reason = "") -> None:
    """Promote the candidate now, whatever the evidence. Needs --reason."""
    _confirm_switch(alias, *_steer(Action.PROMOTE, alias, reason))


def rollback(alias: Alias, reason: Reason = "") -> None:
    """Undo the latest rollout, even after its promotion. Works without a controller."""
    _confirm_switch(alias, *_steer(Action.ROLLBACK, alias, reason))


def pin(
    alias: Alias,
    version: Annotated[str, Argument(help="A registered version, or any model_name.")],
    reason: Reason = "",
    accept_access: AcceptedAccess = None,
) -> None:
    """Send all traffic to VERSION at once. Needs --reason. Works without a controller."""
    client = open_client()
    reply = client.call(rollouts.pin, alias, version, reason, accept_access or [])
    say(reply.message)
    _confirm_switch(alias, client, reply)


def release(alias: Alias, reason: Reason = "") -> None:
    """Hand ALIAS back to the LiteLLM config. Prints the change to make there."""
    _steer(Action.RELEASE, alias, reason)


def include(alias: Alias, reason: Reason = "") -> None:
    """Stop excluding the callers that `start` excluded. Exclusions from `apply` stay."""
    _confirm_switch(alias, *_steer(Action.INCLUDE, alias, reason))


def _steer(action: Action, alias: str, reason: str) -> tuple[BaseClient, Reply]:
    client = open_client()
    reply = client.call(rollouts.steer, action, alias, reason)
    say(reply.message)
    return client, reply


def _confirm_switch(alias: str, client: BaseClient, reply: Reply) -> None:
    switch = client.call(rollouts.await_switchover, alias, reply.revision)
    if switch.behind:
        say(f"{switch.behind} of {switch.workers} workers have not switched yet")
    elif switch.workers:
        say(f"every worker has switched ({switch.workers} of {switch.workers})")
    else:
        say("no gateway worker is reporting")
