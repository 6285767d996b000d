"""`litecanary migrate`."""

import re
import shlex
from typing import Annotated

from typer import Argument, Option

from litecanary.client import open_client
from litecanary.errors import Conflict, InputError
from litecanary.services import migrations
from litecanary.services.migrations import MigratingAlias, MigrationRequest
from litecanary_cli.options import AcceptedAccess, AsJson, Expected, Reason
from litecanary_cli.output.formatting import columns
from litecanary_cli.output.terminal import say, say_json

Rise = Annotated[str, Option(metavar="PERCENT", help="The increase to allow on each alias, such as 30%.")]


def migrate(
    old: Annotated[str, Argument(help="A model_name, or a provider's model such as openai/gpt-4o.")],
    new: Annotated[str, Argument(help="The model_name that takes its place.")],
    dry_run: Annotated[bool, Option("--dry-run", help="Say what would start, and change nothing.")] = False,
    status: Annotated[bool, Option("--status", help="Show each alias's progress.")] = False,
    rollback: Annotated[bool, Option("--rollback", help="Undo every rollout, even if promoted.")] = False,
    accept_cost: Rise = "0%",
    accept_latency: Rise = "0%",
    accept_access: AcceptedAccess = None,
    expect: Expected = None,
    skip: Annotated[
        list[str] | None, Option(metavar="ALIAS", help="Leave this alias out. Repeatable.")
    ] = None,
    reason: Reason = "",
    as_json: AsJson = False,
) -> None:
    """Start a rollout of NEW on every alias that serves OLD."""
    if dry_run + status + rollback > 1 or (skip and (status or rollback)):
        raise InputError("--status and --rollback go with neither each other, --dry-run nor --skip")
    rises = _rise("--accept-cost", accept_cost), _rise("--accept-latency", accept_latency)
    client = open_client()
    if status:
        rows = client.call(migrations.migration_status, old, new)
    elif rollback:
        rows = client.call(migrations.migration_rollback, old, new, reason)
    else:
        request = MigrationRequest(
            old, new, dry_run, *rises, accept_access or [], expect or [], skip or [], reason
        )
        rows = client.call(migrations.migrate, request)
    if as_json:
        say_json(rows)
    else:
        say(_table(rows))
    if not status and (failed := [row.alias for row in rows if row.failed]):
        verb = "roll back" if rollback else "start"
        raise Conflict(
            f"cannot {verb} {', '.join(failed)}; no other alias was affected. Fix the cause and run this "
            f"again, or see `{shlex.join(['litecanary', 'migrate', old, new, '--status'])}`"
        )


def _rise(option: str, text: str) -> float:
    # A bare 30 or 0.3 could be read a hundred times too high or too low.
    if not (percent := re.fullmatch(r"\+?(\d+(?:\.\d+)?) ?%", text)):
        raise InputError(f"{option} should be a percentage such as 30%, not {text[:40]!r}")
    return float(percent[1]) / 100


def _table(rows: list[MigratingAlias]) -> str:
    cells = [[row.alias, row.serving, row.retires or "-", row.condition] for row in rows]
    header, *lines = columns([["alias", "serves", "retires", "rollout"], *cells])
    details = ("\n    ".join([line, *_details(row)]) for line, row in zip(lines, rows, strict=True))
    return "\n".join([header, *details])


def _details(row: MigratingAlias) -> list[str]:
    staying = [
        f"warning: excluded callers stay on {name} until their exclusion is lifted"
        for name in row.excluded_on
    ]
    return row.detail.splitlines() + staying
