"""`litecanary publish`, `verify` and `records`."""

from pathlib import Path
from typing import Annotated

import typer

from litecanary.client import open_client
from litecanary.common.durations import format_time
from litecanary.common.serialization import encode
from litecanary.lifecycle.release_records import SHORT, PublishedRecord, Record, unseal
from litecanary.services import publishing
from litecanary_cli.options import Alias, AsJson
from litecanary_cli.output.terminal import say, say_json

RecordFile = Annotated[Path, typer.Argument(help="A record, from `litecanary gate --record`.")]


def publish(file: RecordFile) -> None:
    """Publish a release record, so that `start` can find it."""
    from litecanary_gate.output.release_record import read_record

    sealed = read_record(file)
    result = open_client().call(publishing.publish, sealed)
    say(f"{result.record.line()}; {result.line()}")


def verify(file: RecordFile) -> None:
    """Check that a release record has not been edited, and show it."""
    from litecanary_gate.output.release_record import read_record

    _show(unseal(read_record(file)))
    say("intact")


def records(
    alias: Alias,
    record: Annotated[str | None, typer.Argument(help="The first characters of a record's hash.")] = None,
    as_json: AsJson = False,
) -> None:
    """List an alias's release records. With RECORD, show that one with its approvals and waivers."""
    if record:
        published = open_client().call(publishing.find_record, alias, record)
        if as_json:
            return say_json(published.publication.record)
        _show(published.record)
        return _show_signatures(published)
    found = open_client().call(publishing.list_records, alias)
    if as_json:
        return say_json([one.publication.record for one in found if not one.damage])
    return say("\n".join(map(_line, found)) or f"{alias} has no published record")


def _line(published: PublishedRecord) -> str:
    if published.damage:
        return f"record {published.hash[:SHORT]} is DAMAGED: {published.damage}"
    return f"{format_time(published.publication.at)}  {published.record.line()}"


def _show(record: Record) -> None:
    say(record.line())
    for name, value in (
        ("hash", record.hash),
        ("made", format_time(record.created_at)),
        ("baseline", f"{record.baseline.hash}  {record.baseline.name}"),
        ("candidate", f"{record.candidate.hash}  {record.candidate.name}"),
        ("dataset", record.dataset or "none"),
        ("judge", record.judge or "none"),
        ("policy", encode(record.policy).decode()),
    ):
        say(f"  {name:<10} {value}")
    for check in record.checks:
        say(f"  {check.line()}   {check.detail}".rstrip())


def _show_signatures(published: PublishedRecord) -> None:
    say(f"published by {published.publication.by}, {format_time(published.publication.at)}")
    for approval in published.approvals:
        say(f"approved by {approval.by}, {format_time(approval.at)}: {approval.reason}")
    for waiver in published.waivers:
        terms = f"until {format_time(waiver.expires_at)}, owner {waiver.owner}"
        say(f"{', '.join(waiver.checks)} waived by {waiver.by} {terms}: {waiver.reason}")
