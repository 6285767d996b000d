"""`litecanary approve`, `waive` and `owed`."""

import time
from datetime import UTC, datetime
from typing import Annotated

import typer

from litecanary.common.durations import parse_duration
from litecanary.errors import InputError
from litecanary.lifecycle.admission import date, objection
from litecanary.lifecycle.release_records import Approval, PublishedRecord, Waiver
from litecanary.models.alias import AliasState
from litecanary.models.check_result import Verdict
from litecanary.models.command import MAX_REASON, check_name
from litecanary.store import Store, connect, release_records
from litecanary_cli.output.terminal import say, say_json

MAX_WAIVER_DAYS = 366

RecordHash = Annotated[str, typer.Argument(help="The start of a published record's hash.")]
Reason = Annotated[str, typer.Option(help="Why, for the history.")]

_NEEDS = {
    Verdict.PASS: "it may start as it is",
    Verdict.INCONCLUSIVE: "it needs `litecanary approve`, not a waiver",
    Verdict.BLOCK: "only `litecanary waive` lets it start",
}


def approve(alias: str, record: RecordHash, reason: Reason) -> None:
    """Let a candidate start on an INCONCLUSIVE record of someone else's."""
    store = connect()
    published = _find(store, alias, record, Verdict.INCONCLUSIVE)
    approval = Approval(record=published.hash, by=store.identity(), reason=_reason(reason), at=time.time())
    _sign(store, published, approval)
    say(f"approved by {approval.by}")


def waive(
    alias: str,
    record: RecordHash,
    check: Annotated[list[str], typer.Option(help="A check at BLOCK. Repeat the option for each.")],
    owner: Annotated[str, typer.Option(help="Who answers for mending it.")],
    expires: Annotated[str, typer.Option(help="A duration such as 14d, or a date in UTC.")],
    reason: Reason,
) -> None:
    """Let a candidate start despite the named checks' BLOCK. For the alias's approvers only."""
    store, now = connect(), time.time()
    published = _find(store, alias, record, Verdict.BLOCK)
    blocked = published.record.checks_at(Verdict.BLOCK)
    if strays := [name for name in check if name not in blocked]:
        raise InputError(f"{strays[0]!r} is not at BLOCK in this record; these are: {', '.join(blocked)}")
    waiver = Waiver(
        record=published.hash,
        by=store.identity(),
        reason=_reason(reason),
        at=now,
        checks=list(dict.fromkeys(check)),
        owner=check_name("owner", owner.strip()),
        expires_at=_expiry(expires, now),
    )
    _sign(store, published, waiver)
    say(f"{', '.join(waiver.checks)} waived by {waiver.by} until {date(waiver.expires_at)}")
    waived = {name for one in (*published.waivers, waiver) if one.expires_at > now for name in one.checks}
    if left := [name for name in blocked if name not in waived]:
        say(f"still blocked by {', '.join(left)}")


def owed(as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False) -> None:
    """List open and expired waivers, and the evaluations that emergencies owe."""
    store = connect()
    states = {alias: AliasState.new(alias) for alias in release_records.aliases_with_waivers(store)}
    states |= {state.alias: state for state in store.states()}
    found = release_records.read_open_exceptions(
        store, (states[alias] for alias in sorted(states)), time.time()
    )
    if as_json:
        say_json(found)
    else:
        say("\n".join(one.line() for one in found) or "no open waiver, and no evaluation is owed")


def _find(store: Store, alias: str, prefix: str, verdict: Verdict) -> PublishedRecord:
    published = release_records.find(store, alias, prefix)
    record = published.record
    if record.verdict != verdict:
        raise InputError(f"record {record.short} is {record.verdict}: {_NEEDS[record.verdict]}")
    return published


def _sign(store: Store, published: PublishedRecord, approval: Approval) -> None:
    if refusal := objection(published, approval, store.alias_settings(published.alias)):
        raise InputError(refusal)
    release_records.sign(store, published.alias, approval)
    say(published.record.line())
    for check in published.record.checks:
        if check.enforced and check.verdict != Verdict.PASS:
            say(f"  {check.line()}   {check.detail}".rstrip())


def _reason(text: str) -> str:
    if not 0 < len(text.strip()) <= MAX_REASON:
        raise InputError(f"--reason should say why, in up to {MAX_REASON:,} characters")
    return text.strip()


def _expiry(text: str, now: float) -> float:
    try:
        if "-" in text:
            moment = datetime.fromisoformat(text.strip())
            expiry = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        else:
            expiry = now + parse_duration(text)
    except ValueError:
        raise InputError(
            f"--expires {text!r}: write a duration such as 14d, or a date as YYYY-MM-DD"
        ) from None
    if not now < expiry <= now + MAX_WAIVER_DAYS * 86_400:
        raise InputError(f"--expires should be in the future, and within {MAX_WAIVER_DAYS} days")
    return expiry
