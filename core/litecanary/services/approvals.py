"""Approving and waiving release records, and listing the open exceptions."""

import time

from msgspec import Struct

from litecanary.common.durations import DAY
from litecanary.errors import Conflict, Forbidden, InputError
from litecanary.lifecycle.admission import OpenException, objection
from litecanary.lifecycle.release_records import Approval, PublishedRecord, Record, Waiver
from litecanary.models.access import Permission
from litecanary.models.actor import Actor
from litecanary.models.alias import AliasState
from litecanary.models.check_result import Verdict
from litecanary.models.command import MAX_REASON, check_name
from litecanary.services.use_cases import use_case
from litecanary.store import Store, release_records

MAX_WAIVER_DAYS = 366

_NEEDS = {
    Verdict.PASS: "it may start as it is",
    Verdict.INCONCLUSIVE: "it needs `litecanary approve`, not a waiver",
    Verdict.BLOCK: "only `litecanary waive` lets it start",
}


class WaiverRequest(Struct, frozen=True):
    alias: str
    record: str  # the start of its hash
    checks: list[str]
    owner: str
    expires_at: float
    reason: str


class Approved(Struct, frozen=True):
    record: Record
    approval: Approval


class Waived(Struct, frozen=True):
    record: Record
    waiver: Waiver
    still_blocking: list[str]


@use_case(Permission.APPROVE)
def approve(store: Store, actor: Actor, alias: str, record: str, reason: str) -> Approved:
    """Let a candidate start on an INCONCLUSIVE record of someone else's."""
    published = _find(store, alias, record, Verdict.INCONCLUSIVE)
    approval = Approval(record=published.hash, by=actor.login, reason=_reason(reason), at=time.time())
    _sign(store, actor, published, approval)
    return Approved(published.record, approval)


@use_case(Permission.APPROVE)
def waive(store: Store, actor: Actor, request: WaiverRequest) -> Waived:
    """Let a candidate start despite the named checks' BLOCK."""
    published, now = _find(store, request.alias, request.record, Verdict.BLOCK), time.time()
    blocked = published.record.checks_at(Verdict.BLOCK)
    if not_blocked := [name for name in request.checks if name not in blocked]:
        raise InputError(
            f"{not_blocked[0]!r} is not at BLOCK in this record; these are: {', '.join(blocked)}"
        )
    if not now < request.expires_at <= now + MAX_WAIVER_DAYS * DAY:
        raise InputError(f"--expires should be in the future, and within {MAX_WAIVER_DAYS} days")
    waiver = Waiver(
        record=published.hash,
        by=actor.login,
        reason=_reason(request.reason),
        at=now,
        checks=list(dict.fromkeys(request.checks)),
        owner=check_name("owner", request.owner.strip()),
        expires_at=request.expires_at,
    )
    _sign(store, actor, published, waiver)
    waived = {name for one in (*published.waivers, waiver) if one.expires_at > now for name in one.checks}
    return Waived(published.record, waiver, [name for name in blocked if name not in waived])


@use_case(Permission.READ, "owed", filters=True)
def list_open_exceptions(store: Store) -> list[OpenException]:
    """List open and expired waivers, and the evaluations that emergencies owe."""
    states = {
        alias: AliasState.new(alias)
        for alias in filter(store.shows, release_records.aliases_with_waivers(store))
    }
    states |= {state.alias: state for state in store.states()}
    return release_records.read_open_exceptions(
        store, [states[alias] for alias in sorted(states)], time.time()
    )


def _find(store: Store, alias: str, prefix: str, verdict: Verdict) -> PublishedRecord:
    published = release_records.find(store, alias, prefix)
    record = published.record
    if record.verdict != verdict:
        raise Conflict(f"record {record.short} is {record.verdict}: {_NEEDS[record.verdict]}")
    return published


def _sign(store: Store, actor: Actor, published: PublishedRecord, approval: Approval) -> None:
    if not actor.verified:  # anyone could be the second person, by giving another name
        raise Forbidden(
            f"approving and waiving need a verified name, and {actor.name} is not one; nothing was signed: "
            "use an API token, or a Redis login that may run ACL WHOAMI"
        )
    if refusal := objection(published, approval, store.alias_settings(published.alias)):
        raise Forbidden(refusal)
    release_records.sign(store, published.alias, approval)


def _reason(text: str) -> str:
    if not 0 < len(text.strip()) <= MAX_REASON:
        raise InputError(f"--reason should say why, in up to {MAX_REASON:,} characters")
    return text.strip()
