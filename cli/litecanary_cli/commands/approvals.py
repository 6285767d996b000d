"""`litecanary approve`, `waive` and `owed`."""

import time
from datetime import UTC, datetime
from typing import Annotated

import typer

from litecanary.common.durations import format_time, parse_duration
from litecanary.errors import InputError
from litecanary.lifecycle.release_records import Record
from litecanary.models.check_result import Verdict
from litecanary.services import approvals
from litecanary.services.approvals import WaiverRequest
from litecanary.services.identity import redis_actor
from litecanary.store import connect
from litecanary_cli.output.terminal import say, say_json

RecordHash = Annotated[str, typer.Argument(help="The start of a published record's hash.")]
Reason = Annotated[str, typer.Option(help="Why, for the history.")]


def approve(alias: str, record: RecordHash, reason: Reason) -> None:
    """Let a candidate start on an INCONCLUSIVE record of someone else's."""
    store = connect()
    approved = approvals.approve(store, redis_actor(store), alias, record, reason)
    _show(approved.record)
    say(f"approved by {approved.approval.by}")


def waive(
    alias: str,
    record: RecordHash,
    check: Annotated[list[str], typer.Option(help="A check at BLOCK. Repeat the option for each.")],
    owner: Annotated[str, typer.Option(help="Who is responsible for fixing it.")],
    expires: Annotated[str, typer.Option(help="A duration such as 14d, or a date in UTC.")],
    reason: Reason,
) -> None:
    """Let a candidate start despite the named checks' BLOCK. For the alias's approvers only."""
    store = connect()
    request = WaiverRequest(alias, record, check, owner, _expiry(expires), reason)
    waived = approvals.waive(store, redis_actor(store), request)
    waiver = waived.waiver
    _show(waived.record)
    say(f"{', '.join(waiver.checks)} waived by {waiver.by} until {format_time(waiver.expires_at)}")
    if waived.still_blocking:
        say(f"still blocked by {', '.join(waived.still_blocking)}")


def owed(as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False) -> None:
    """List open and expired waivers, and the evaluations that emergencies owe."""
    found = approvals.list_open_exceptions(connect())
    if as_json:
        say_json(found)
    else:
        say("\n".join(one.line() for one in found) or "no open waiver, and no evaluation is owed")


def _show(record: Record) -> None:
    say(record.line())
    for check in record.checks:
        if check.enforced and check.verdict != Verdict.PASS:
            say(f"  {check.line()}   {check.detail}".rstrip())


def _expiry(text: str) -> float:
    try:
        if "-" not in text:
            return time.time() + parse_duration(text)
        moment = datetime.fromisoformat(text.strip())
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except ValueError:
        raise InputError(
            f"--expires {text!r}: write a duration such as 14d, or a date as YYYY-MM-DD"
        ) from None
