"""Publishing release records, and reading those that are published."""

import time

from msgspec import Struct

from litecanary.errors import InputError
from litecanary.lifecycle.release_records import SHORT, PublishedRecord, Record, Subject, unseal
from litecanary.models.access import Permission
from litecanary.models.actor import Actor
from litecanary.models.alias import AliasState
from litecanary.models.version import ResolvedVersion, Version
from litecanary.services.candidates import version_named
from litecanary.services.use_cases import use_case
from litecanary.services.visibility import require_visible
from litecanary.store import Store, release_records


class PublishResult(Struct, frozen=True):
    record: Record
    is_new: bool
    caveat: str = ""  # why the record may admit nothing

    def line(self) -> str:
        outcome = "published" if self.is_new else "already published"
        return f"{outcome}, but {self.caveat}" if self.caveat else outcome


@use_case(Permission.RELEASE, filters=True)
def publish(store: Store, actor: Actor, sealed: bytes) -> PublishResult:
    """Publish a release record, given its file's bytes."""
    record, fleet = unseal(sealed), store.fleet()
    actor.require(record.alias)
    require_visible(store, actor, record.baseline.name, record.candidate.name)
    if fleet.workers and not (store.state(record.alias) or any(fleet.entries(record.alias))):
        fleet.entry(record.alias)  # under a mistyped alias, a BLOCK would stop nothing
    is_new = release_records.publish(
        store, sealed, actor.login, time.time(), _partial_candidate(store, record), actor.person
    )
    return PublishResult(record, is_new, _caveat(store, record))


@use_case(Permission.READ)
def subject(store: Store, actor: Actor, alias: str, name: str | None = None) -> Subject:
    """The name and hash that a record gives this version of the alias, or by default its baseline."""
    require_visible(store, actor, *filter(None, [name]))
    arm = _arm(store, alias, name)
    return Subject(arm.name, arm.hash)


@use_case(Permission.READ)
def resolved_version(store: Store, actor: Actor, alias: str, name: str) -> Version:
    """This version as the alias would serve it, with what it keeps from the baseline."""
    require_visible(store, actor, name)
    return _arm(store, alias, name).version


@use_case(Permission.READ, "records")
def list_records(store: Store, alias: str) -> list[PublishedRecord]:
    """An alias's published records: oldest first, and then the damaged ones."""
    found = release_records.published_records(store, alias)
    sound = sorted((one for one in found if not one.damage), key=lambda one: one.publication.at)
    return sound + [one for one in found if one.damage]


@use_case(Permission.READ, "record")
def find_record(store: Store, alias: str, prefix: str) -> PublishedRecord:
    """The published record with this hash prefix, with its approvals and waivers."""
    published = release_records.find(store, alias, prefix)
    if published.damage:
        raise InputError(published.damage)
    return published


def _arm(store: Store, alias: str, name: str | None) -> ResolvedVersion:
    state, fleet = store.state(alias) or AliasState.new(alias), store.fleet()
    wanted = version_named(store.version(name), state, name, fleet) if name else state.baseline.version
    return fleet.arm(wanted)


def _partial_candidate(store: Store, record: Record) -> str:
    """Empty unless both hashes are known to be full ones: results and record files outlive an upgrade."""
    try:
        baseline = _arm(store, record.alias, record.baseline.name)
        candidate = _arm(store, record.alias, record.candidate.name)
    except InputError:
        return ""
    is_current = (baseline.hash, candidate.hash) == (record.baseline.hash, record.candidate.hash)
    return candidate.partial_hash if is_current and baseline.full_entry and candidate.full_entry else ""


def _caveat(store: Store, record: Record) -> str:
    try:
        current = _arm(store, record.alias, None)
    except InputError as error:
        return f"not compared with what {record.alias} serves: {error}"
    if record.baseline.hash in (current.hash, current.partial_hash):
        return ""
    serving = f"what {record.alias} serves now ({current.name}, {current.hash[:SHORT]})"
    return f"it admits nothing: its baseline is not {serving}"
