"""`litecanary trace` and `litecanary failures`."""

import csv
import sys
from typing import Annotated

import msgspec
from typer import Argument, Option

from litecanary.client import open_client
from litecanary.common.durations import format_time
from litecanary.services import tracing
from litecanary_cli.options import Alias, AsJson
from litecanary_cli.output.formatting import columns
from litecanary_cli.output.terminal import say, say_json

FAILURE_FIELDS = ("request_id", "time", "version", "slice", "cause", "score")


def trace(
    request_id: Annotated[str, Argument(help="A response's x-litecanary-request-id.")],
    as_json: AsJson = False,
) -> None:
    """Say which version, prompt and rollout produced an answer."""
    facts = msgspec.structs.asdict(open_client().call(tracing.trace, request_id))
    if as_json:
        say_json(facts)
    else:
        say(
            "\n".join(
                columns([[name, "none" if fact is None else str(fact)] for name, fact in facts.items()])
            )
        )


def failures(
    alias: Alias,
    version: Annotated[str | None, Option(help="Export only this version's requests.")] = None,
    as_csv: Annotated[bool, Option("--csv", help="Print CSV instead of JSON Lines.")] = False,
) -> None:
    """Export the ids of recent requests that went wrong.

    These are the requests that failed, were refused, or got a malformed, changed or badly rated answer.
    """
    rows = (
        (bad.request_id, format_time(bad.started), bad.version, bad.slice, bad.cause, bad.score)
        for bad in open_client().call(tracing.failures, alias, version)
    )
    if as_csv:
        csv.writer(sys.stdout).writerows([FAILURE_FIELDS, *(map(_escape_formula, row) for row in rows)])
    else:
        for row in rows:
            print(msgspec.json.encode(dict(zip(FAILURE_FIELDS, row, strict=True))).decode())


def _escape_formula(cell: object) -> object:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
