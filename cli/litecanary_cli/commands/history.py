"""`litecanary history`."""

from typing import Annotated

from typer import Argument, Option

from litecanary.client import open_client
from litecanary.common.durations import format_time
from litecanary.models.history import Event, Transition
from litecanary.reporting.history import sender
from litecanary.services.status import transitions
from litecanary_cli.output.formatting import transition_lines
from litecanary_cli.output.terminal import say, say_json


def history(
    alias: Annotated[str | None, Argument(help="The alias to show. By default, all.")] = None,
    as_json: Annotated[
        bool, Option("--json", help="Print JSON, with the policy, hashes and evidence.")
    ] = False,
    last: Annotated[int | None, Option(min=1, help="Show only this many of the newest steps.")] = None,
) -> None:
    """List what has happened to an alias, oldest first."""
    steps = open_client().call(transitions, alias, last)
    if as_json:
        say_json(steps)
    else:
        say("\n".join(map(_entry, steps)) or "nothing is on record")


def _entry(step: Transition) -> str:
    headline, *details = transition_lines(step)
    if step.rollout and step.event in (Event.STARTED, Event.PINNED):
        admission = step.rollout.admission
        details.append(f"rollout {step.rollout.id}; {admission.basis} {admission.record[:12]}".strip())
        details.append(", ".join(f"{name} is {content[:12]}" for name, content in step.hashes.items()))
    return "\n    ".join([f"{format_time(step.at)}  {headline}, by {sender(step)}", *details])
