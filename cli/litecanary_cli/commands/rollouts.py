"""The commands that move a rollout."""

import time
from pathlib import Path
from typing import Annotated

import msgspec
from typer import Argument, Exit, Option

from litecanary.errors import InputError
from litecanary.models.command import Reply
from litecanary.models.phase import Phase
from litecanary.store import Store, connect
from litecanary_cli.dispatch import author, dispatch
from litecanary_cli.output.terminal import say

SWITCH_SECONDS = 3.0
EXIT_CODES = {Phase.PROMOTED: 0, Phase.ROLLED_BACK: 1, Phase.HELD: 3}

Alias = Annotated[str, Argument(help="The model_name that applications call.")]
Reason = Annotated[str, Option(help="Why; it goes into the history.")]


def start(
    alias: Alias,
    candidate: Annotated[str, Argument(help="A registered version, or any model_name.")],
    policy: Annotated[str, Option(help="A YAML file, or JSON, laid over the alias's policy.")] = "",
    reason: Reason = "",
    emergency: Annotated[bool, Option("--emergency", help="Skip the gate, and owe an evaluation.")] = False,
    wait: Annotated[bool, Option("--wait", help="Exit 0 if promoted, 1 if rolled back, 3 if held.")] = False,
) -> None:
    """Start a canary of CANDIDATE behind ALIAS."""
    fields = {
        "candidate": candidate,
        "policy": _policy_json(policy),
        "emergency": "yes" if emergency else "no",
    }
    store, reply = _send("start", alias, reason, **fields)
    if wait:
        from litecanary_cli.commands.wait import follow_to_end

        raise Exit(EXIT_CODES[follow_to_end(store, alias, reply.rollout)])


def pause(alias: Alias, reason: Reason = "") -> None:
    """Keep the weight where it is. A breach still rolls back."""
    _send("pause", alias, reason)


def resume(alias: Alias, reason: Reason = "") -> None:
    """Go on with a paused rollout, or give a held one more time."""
    _send("resume", alias, reason)


def advance(alias: Alias, reason: Reason = "") -> None:
    """Approve the next stage that the policy marks as waiting for a person."""
    _send("advance", alias, reason)


def promote(alias: Alias, reason: Reason = "") -> None:
    """Promote the candidate now, whatever the evidence. Needs --reason."""
    _confirm_switch(alias, *_send("promote", alias, reason))


def rollback(alias: Alias, reason: Reason = "") -> None:
    """Undo the latest rollout, live or promoted. Works with no controller."""
    _confirm_switch(alias, *_send("rollback", alias, reason))


def pin(
    alias: Alias,
    version: Annotated[str, Argument(help="A registered version, or any model_name.")],
    reason: Reason = "",
) -> None:
    """Send all traffic to VERSION at once. Needs --reason; works with no controller."""
    _confirm_switch(alias, *_send("pin", alias, reason, version=version))


def release(alias: Alias, reason: Reason = "") -> None:
    """Hand ALIAS back to the LiteLLM config, and print the change to make there."""
    _send("release", alias, reason)


def _send(action: str, alias: str, reason: str, **fields: str) -> tuple[Store, Reply]:
    store = connect()
    reply = dispatch(
        store, {"action": action, "alias": alias, "by": author(store), "reason": reason, **fields}
    )
    say(reply.message)
    return store, reply


def _confirm_switch(alias: str, store: Store, reply: Reply) -> None:
    deadline = time.monotonic() + SWITCH_SECONDS
    while (behind := (fleet := store.fleet()).behind(alias, reply.revision)) and time.monotonic() < deadline:
        time.sleep(0.01)
    if behind:
        say(f"{behind} of {len(fleet.workers)} workers have not switched yet")
    elif fleet.workers:
        say(f"every worker has switched ({len(fleet.workers)} of {len(fleet.workers)})")
    else:
        say("no gateway worker is reporting")


def _policy_json(policy: str) -> str:
    if not policy or policy.lstrip().startswith("{"):
        return policy or "{}"
    from litecanary_cli.yaml_files import read_yaml

    try:
        return msgspec.json.encode(read_yaml(Path(policy))).decode()
    except (TypeError, RecursionError) as error:
        raise InputError(f"{policy}: {error}") from None
