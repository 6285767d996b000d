"""`litecanary publish`, `verify` and `records`."""

from pathlib import Path
from typing import Annotated

import typer

from litecanary.common.serialization import encode
from litecanary.lifecycle.admission import date
from litecanary.lifecycle.release_records import SHORT, PublishedRecord, Record, unseal
from litecanary.store import connect, release_records
from litecanary_cli.output.terminal import say, say_json

RecordFile = Annotated[Path, typer.Argument(help="A record, from `litecanary gate --record`.")]


def publish(file: RecordFile) -> None:
    """Publish a release record to Redis, where `start` looks for it."""
    from litecanary_cli.release_record import publish_record
    from litecanary_gate.output.release_record import read_record

    sealed = read_record(file)
    say(f"{unseal(sealed).line()}; {publish_record(connect(), sealed)}")


def verify(file: RecordFile) -> None:
    """Check that a release record has not been edited, and show it."""
    from litecanary_gate.output.release_record import read_record

    _show(unseal(read_record(file)))
    say("intact")


def records(
    alias: str,
    record: Annotated[str | None, typer.Argument(help="The start of a record's hash.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the records as they were sealed.")] = False,
) -> None:
    """List an alias's published records, or show one with its approvals and waivers."""
    if record:
        published = release_records.find(connect(), alias, record)
        verified = published.record
        if as_json:
            return say_json(published.publication.record)
        _show(verified)
        return _show_signatures(published)
    found = release_records.published_records(connect(), alias)
    sound = sorted((one for one in found if not one.damage), key=lambda one: one.publication.at)
    if as_json:
        return say_json([one.publication.record for one in sound])
    lines = [f"{date(one.publication.at)}  {one.record.line()}" for one in sound]
    lines += [f"record {one.hash[:SHORT]} is DAMAGED: {one.damage}" for one in found if one.damage]
    return say("\n".join(lines) or f"{alias} has no published record")


def _show(record: Record) -> None:
    say(record.line())
    for name, value in (
        ("hash", record.hash),
        ("made", date(record.created_at)),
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
    say(f"published by {published.publication.by}, {date(published.publication.at)}")
    for approval in published.approvals:
        say(f"approved by {approval.by}, {date(approval.at)}: {approval.reason}")
    for waiver in published.waivers:
        terms = f"until {date(waiver.expires_at)}, owner {waiver.owner}"
        say(f"{', '.join(waiver.checks)} waived by {waiver.by} {terms}: {waiver.reason}")
