"""Published records, approvals and waivers. Each alias has its own keys."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress

import msgspec

from litecanary.common.hashing import digest
from litecanary.common.serialization import decode, encode
from litecanary.errors import InputError, NotFound
from litecanary.lifecycle.admission import OpenException, open_exceptions
from litecanary.lifecycle.release_records import Approval, Publication, PublishedRecord, Waiver, unseal
from litecanary.models.alias import AliasSettings, AliasState
from litecanary.store import keys
from litecanary.store.connection import WrongType
from litecanary.store.store import Store

MIN_PREFIX = 8


def publish(
    store: Store, sealed: bytes, by: str, now: float, partial_candidate: str = "", person: str = ""
) -> bool:
    """False if the record was there already. A damaged copy is replaced, where the ACL allows that."""
    record = unseal(sealed)
    key, name = keys.records(record.alias), f"{record.candidate.hash}:{record.hash}"
    raw = msgspec.Raw(msgspec.json.format(sealed, indent=-1))
    payload = encode(
        Publication(record=raw, by=by, at=now, partial_candidate=partial_candidate, person=person)
    )
    # HSETNX is all that a publisher needs, so an ACL can make records impossible to change or delete.
    if store.redis.call("HSETNX", key, name, payload):
        return True
    if find(store, record.alias, record.hash).damage:
        store.redis.call("HSET", key, name, payload)
        return True
    return False


def sign(store: Store, alias: str, approval: Approval) -> None:
    """Stores an approval or a waiver."""
    kind = "waiver" if isinstance(approval, Waiver) else "approval"
    if isinstance(approval, Waiver):
        store.redis.call("HSETNX", keys.APPROVALS, alias, "")
    store.redis.call("HSETNX", keys.approvals(alias), f"{kind}:{digest(approval)}", encode(approval))


def published_records(store: Store, alias: str, candidate: str | None = None) -> list[PublishedRecord]:
    """An alias's records. Given a candidate's hash, only that version's are fetched."""
    return _fetch(store, alias, f"{candidate}:*" if candidate else "*")


def find(store: Store, alias: str, prefix: str) -> PublishedRecord:
    """The record with this hash prefix."""
    if len(prefix) < MIN_PREFIX or prefix.lower().strip("0123456789abcdef") or not prefix.isalnum():
        raise InputError(f"{prefix!r} is not a record: give at least {MIN_PREFIX} characters of its hash")
    found = _fetch(store, alias, f"*:{prefix.lower()}*")
    if len(found) != 1:
        count = "several records" if found else "no published record"
        raise NotFound(f"{alias} has {count} with the hash {prefix}: `litecanary records` lists them")
    return found[0]


def aliases_with_waivers(store: Store) -> Collection[str]:
    return store.hash_or_empty(keys.APPROVALS).keys()


def read_open_exceptions(
    store: Store, states: Iterable[AliasState], now: float, waived: Collection[str] | None = None
) -> list[OpenException]:
    """Given `aliases_with_waivers`, an alias with no pending evaluation or waiver costs no call to Redis."""
    waived = aliases_with_waivers(store) if waived is None else waived
    concerned = [state for state in states if state.pending_evaluations or state.alias in waived]
    wanted: list[PublishedRecord] = []
    settings: dict[str, AliasSettings] = {}
    for state in concerned:
        patterns = {f"{pending.hash}:*" if pending.is_full else "*" for pending in state.pending_evaluations}
        settings[state.alias] = AliasSettings()
        with suppress(WrongType, InputError):  # one alias's damaged key must not hide the status of all
            settings[state.alias] = store.alias_settings(state.alias)
            patterns |= {f"*:{record}" for record in _signatures(store, state.alias)[1]}
            found = {one.hash: one for each in sorted(patterns) for one in _fetch(store, state.alias, each)}
            wanted += found.values()
    return open_exceptions(concerned, wanted, settings, now)


def _fetch(store: Store, alias: str, pattern: str) -> list[PublishedRecord]:
    payloads: dict[bytes, bytes] = {}
    cursor = None
    while cursor != 0:
        cursor, page = store.redis.call(
            "HSCAN", keys.records(alias), cursor or 0, "MATCH", pattern, "COUNT", 2000
        )
        payloads |= page
    approvals, waivers = _signatures(store, alias) if payloads else ({}, {})
    found = []
    for name, payload in payloads.items():
        candidate, _, record = name.decode(errors="replace").rpartition(":")
        found.append(
            PublishedRecord(
                alias, candidate, record, payload, approvals.get(record, []), waivers.get(record, [])
            )
        )
    return found


def _signatures(store: Store, alias: str) -> tuple[dict[str, list[Approval]], dict[str, list[Waiver]]]:
    """Approvals and waivers, by the record's hash."""
    approvals, waivers = defaultdict(list), defaultdict(list)
    for name, payload in sorted(store.redis.call("HGETALL", keys.approvals(alias)).items()):
        with suppress(InputError):  # one that cannot be read permits nothing
            if name.startswith(b"waiver:"):
                waiver = decode(payload, Waiver)
                waivers[waiver.record].append(waiver)
            else:
                approval = decode(payload, Approval)
                approvals[approval.record].append(approval)
    return approvals, waivers
