"""`litecanary approve`, `waive` and `owed`."""

from typing import Annotated

import typer

from litecanary.client import open_client
from litecanary.common.durations import format_time
from litecanary.lifecycle.release_records import Record
from litecanary.models.check_result import Verdict
from litecanary.services import approvals
from litecanary.services.approvals import WaiverRequest
from litecanary_cli.options import Alias, AsJson, Reason, expiry
from litecanary_cli.output.terminal import say, say_json

RecordHash = Annotated[str, typer.Argument(help="The first characters of a published record's hash.")]


def approve(alias: Alias, record: RecordHash, reason: Reason) -> None:
    """Approve another person's INCONCLUSIVE release record. Its candidate can then start."""
    approved = open_client().call(approvals.approve, alias, record, reason)
    _show(approved.record)
    say(f"approved by {approved.approval.by}")


def waive(
    alias: Alias,
    record: RecordHash,
    check: Annotated[list[str], typer.Option(help="A check whose BLOCK to waive. Repeatable.")],
    owner: Annotated[str, typer.Option(help="Who is responsible for fixing it.")],
    expires: Annotated[str, typer.Option(help="A duration such as 14d, or a date in UTC.")],
    reason: Reason,
) -> None:
    """Let a candidate start despite a BLOCK. Only the alias's approvers may do this."""
    request = WaiverRequest(alias, record, check, owner, expiry(expires), reason)
    waived = open_client().call(approvals.waive, request)
    waiver = waived.waiver
    _show(waived.record)
    say(f"{', '.join(waiver.checks)} waived by {waiver.by} until {format_time(waiver.expires_at)}")
    if waived.still_blocking:
        say(f"still blocked by {', '.join(waived.still_blocking)}")


def owed(as_json: AsJson = False) -> None:
    """List waivers, and emergency releases with no evaluation."""
    found = open_client().call(approvals.list_open_exceptions)
    if as_json:
        say_json(found)
    else:
        say("\n".join(one.line() for one in found) or "no open waiver, and no evaluation is owed")


def _show(record: Record) -> None:
    say(record.line())
    for check in record.checks:
        if check.enforced and check.verdict != Verdict.PASS:
            say(f"  {check.line()}   {check.detail}".rstrip())
