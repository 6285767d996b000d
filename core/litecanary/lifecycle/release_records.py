"""Release records, and the approvals and waivers that people attach to them."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from litecanary.common.hashing import digest
from litecanary.common.serialization import Stored, decode, encode
from litecanary.errors import InputError
from litecanary.models.check_result import CheckResult, Verdict, overall

MAX_BYTES = 5_000_000
SHORT = 12  # characters of a hash that people see and type
COMPLETE = "complete"  # the check that appears when a run is incomplete

Text = Annotated[str, Meta(pattern=r"\S")]
Moment = Annotated[float, Meta(ge=0, le=1e11)]  # seconds since 1970, within what a date can show


class Subject(Struct, frozen=True):
    """A version that was evaluated. The hash is what counts; the name is for people."""

    name: Text
    hash: Text


class Record(Stored, kw_only=True):
    alias: Text
    baseline: Subject
    candidate: Subject
    dataset: str | None
    judge: str | None
    policy: dict[str, Any]
    author: Text
    created_at: Moment
    checks: list[CheckResult]
    verdict: Verdict
    # From `compare`, whose `policy` is a rollout's: the live checks that its pairs passed.
    settled: list[str] = msgspec.field(default_factory=list)
    hash: str = ""  # of all the rest; `seal` sets it

    @property
    def short(self) -> str:
        return self.hash[:SHORT]

    def checks_at(self, verdict: Verdict) -> list[str]:
        return [check.name for check in self.checks if check.enforced and check.verdict == verdict]

    def line(self) -> str:
        versions = f"{self.candidate.name} against {self.baseline.name}"
        return f"record {self.short}: {self.verdict} for {versions} on {self.alias}, by {self.author}"


def seal(record: Record) -> bytes:
    """The record as JSON, with its hash."""
    return msgspec.json.format(encode(msgspec.structs.replace(record, hash=_hash(encode(record))))) + b"\n"


def unseal(payload: bytes) -> Record:
    """The record, if it is as it was sealed and its verdict follows from its checks."""
    if len(payload) > MAX_BYTES:
        raise InputError(f"larger than a record's limit of {MAX_BYTES // 1_000_000} MB")
    record = decode(payload, Record)
    try:
        intact = record.hash == _hash(payload)
    except (ValueError, RecursionError):
        intact = False
    if not intact:
        raise InputError("the record has been edited: its content does not match its hash")
    if not any(check.enforced for check in record.checks):
        raise InputError("the record has no checks")
    if (verdict := overall(record.checks)) != record.verdict:
        raise InputError(f"the record says {record.verdict}, but its checks give {verdict}")
    return record


def _hash(payload: bytes) -> str:
    # The JSON is hashed, not the Record: a field added in a later release must not change old hashes.
    return digest({**msgspec.json.Decoder(float_hook=_number).decode(payload), "hash": ""})


def _number(text: str) -> float:
    """A formatter that writes 1.0 as 1 has edited nothing."""
    number = float(text)
    return int(number) if number.is_integer() else number


class Publication(Stored, kw_only=True):
    """A sealed record, as Redis holds it."""

    record: msgspec.Raw
    by: Text  # the login that published it
    at: Moment
    # Set where the record's hashes were found to be full ones. Otherwise they may be from release 0.1.0.
    partial_candidate: str = ""
    person: str = ""  # who said that they were using that login, if it is a shared one


class Approval(Stored, kw_only=True):
    """A person's permission to start on an INCONCLUSIVE record."""

    record: str
    by: Text
    reason: Text
    at: Moment


class Waiver(Approval, kw_only=True):
    """An approver's permission to start despite the named checks' BLOCK."""

    checks: list[str]
    owner: Text
    expires_at: Moment


@dataclass(frozen=True)
class PublishedRecord:
    """A published record with its approvals and waivers. Reading the record verifies it."""

    alias: str
    candidate: str  # the version's hash
    hash: str  # the record's
    payload: bytes  # an encoded Publication
    approvals: list[Approval] = field(default_factory=list)
    waivers: list[Waiver] = field(default_factory=list)

    @cached_property
    def publication(self) -> Publication:
        return decode(self.payload, Publication)

    @cached_property
    def record(self) -> Record:
        record = unseal(bytes(self.publication.record))
        if (record.alias, record.candidate.hash, record.hash) != (self.alias, self.candidate, self.hash):
            raise InputError("another record has been put in its place")
        return record

    @property
    def partial_candidate(self) -> str:
        """Cheap to ask: it does not verify the record."""
        try:
            return self.publication.partial_candidate
        except InputError:
            return ""

    @property
    def damage(self) -> str | None:
        """Why the record cannot be believed."""
        try:
            self.record  # noqa: B018
        except InputError as error:
            return str(error)
        return None
