"""`litecanary history`."""

from typing import Annotated

from typer import Argument, Option

from litecanary.client import open_client
from litecanary.services.status import history_text, transitions
from litecanary_cli.output.terminal import say, say_json


def history(
    alias: Annotated[str | None, Argument(help="The alias to show. By default, all.")] = None,
    as_json: Annotated[
        bool, Option("--json", help="Print JSON, with the policy, hashes and evidence.")
    ] = False,
    last: Annotated[int | None, Option(min=1, help="Show only this many of the newest steps.")] = None,
) -> None:
    """List what has happened to an alias, oldest first."""
    if as_json:
        say_json(open_client().call(transitions, alias, last))
    else:
        say("\n".join(open_client().call(history_text, alias, last)) or "nothing is on record")
