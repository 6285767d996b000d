"""Turning the gate's report into a record, in a file or in Redis."""

import getpass
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from litecanary.errors import InputError
from litecanary.lifecycle.release_records import SHORT, Subject, unseal
from litecanary.models.command import check_name
from litecanary.models.version import ResolvedVersion, Version
from litecanary_gate.output.release_record import sealed_record, write_record
from litecanary_gate.output.report import Report, Run

if TYPE_CHECKING:
    from litecanary.store import Store


def keep_record(
    report: Report,
    *,
    path: Path | None = None,
    publish: bool = False,
    alias: str | None = None,
    candidate: str | None = None,
    baseline: str | None = None,
    author: str | None = None,
) -> str:
    """Says what became of the record. Redis is used only to publish, and for hashes that the results lack."""
    store = cache(_connect)
    alias = alias or report.candidate.alias
    if not alias or not (candidate or report.candidate.version_hash):
        raise InputError(
            "a record needs to know whose results these are: pass --alias and --candidate-version"
        )
    sealed = sealed_record(
        report,
        alias=check_name("alias", alias),
        baseline=_subject(report.baseline, baseline, alias, store),
        candidate=_subject(report.candidate, candidate, alias, store),
        author=check_name("author", author or (store().identity() if publish else _login())),
        now=time.time(),
    )
    line = unseal(sealed).line()
    if path:
        write_record(path, sealed)
        line += f"; written to {path}"
    return f"{line}; {publish_record(store(), sealed)}" if publish else line


def publish_record(store: "Store", sealed: bytes) -> str:
    from litecanary.store import release_records

    record, fleet = unseal(sealed), store.fleet()
    if fleet.workers and not (store.state(record.alias) or any(fleet.entries(record.alias))):
        fleet.entry(record.alias)  # under a mistyped alias, a BLOCK would stop nothing
    outcome = "published" if release_records.publish(store, sealed, time.time()) else "already published"
    try:
        current = _current_baseline(store, record.alias)
    except InputError as error:
        return f"{outcome}, but not compared with what {record.alias} serves: {error}"
    if current.hash != record.baseline.hash:
        serving = f"what {record.alias} serves now ({current.name}, {current.hash[:SHORT]})"
        return f"{outcome}, but it admits nothing: its baseline is not {serving}"
    return outcome


def _connect() -> "Store":
    from litecanary.store import connect

    return connect()


def _subject(run: Run, name: str | None, alias: str, store: Callable[[], "Store"]) -> Subject:
    if run.version_hash:
        if name not in (None, run.system):
            raise InputError(f"{run.source} holds the results of {run.system}, not of {name}")
        return Subject(run.system, run.version_hash)
    try:
        arm = store().fleet().arm(store().version(name)) if name else _current_baseline(store(), alias)
    except InputError as error:
        raise InputError(f"cannot look up the hash of {name or alias} for the record: {error}") from None
    return Subject(arm.name, arm.hash)


def _current_baseline(store: "Store", alias: str) -> ResolvedVersion:
    state = store.state(alias)
    return store.fleet().arm(state.baseline.version if state else Version.plain(alias))


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container whose user has no name
        raise InputError("a record needs an author: pass --author") from None
