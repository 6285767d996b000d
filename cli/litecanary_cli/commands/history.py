"""`litecanary history`."""

from itertools import islice
from typing import Annotated

from msgspec import Raw
from typer import Argument, Option

from litecanary.common.serialization import encode
from litecanary.models.history import Transition
from litecanary.services.status import known_state
from litecanary.store import connect
from litecanary_cli.output.formatting import moment, transition_lines
from litecanary_cli.output.terminal import say, say_json


def history(
    alias: Annotated[str, Argument(help="The model_name that applications call.")],
    as_json: Annotated[bool, Option("--json", help="With the policy, hashes and evidence.")] = False,
    last: Annotated[int | None, Option(min=1, help="Only this many of the newest entries.")] = None,
) -> None:
    """List every transition of ALIAS, oldest first."""
    store = connect()
    known_state(store, alias)
    steps = islice(store.history(alias), last)
    if as_json:
        say_json([Raw(encode(step)) for step in steps][::-1])
    else:
        say("\n".join([_entry(step) for step in steps][::-1]))


def _entry(step: Transition) -> str:
    headline, *details = transition_lines(step)
    if step.rollout and step.event in ("started", "pinned"):
        admission = step.rollout.admission
        details.append(f"{admission.basis} {admission.record[:12]}".strip())
        details.append(", ".join(f"{name} is {content[:12]}" for name, content in step.hashes.items()))
    return "\n    ".join([f"{moment(step.at)}  {headline}  ({step.by})", *details])
