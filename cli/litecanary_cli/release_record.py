"""Turning the gate's report into a record, in a file or in Redis."""

import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

from litecanary.client import BaseClient, open_client
from litecanary.errors import InputError
from litecanary.lifecycle.release_records import Subject, unseal
from litecanary.models.command import check_name
from litecanary.services import publishing
from litecanary.services.identity import system_login
from litecanary.services.tokens import whoami
from litecanary_gate.output.release_record import sealed_record, write_record
from litecanary_gate.output.report import Report, Run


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
    client = cache(open_client)
    alias = alias or report.candidate.alias
    if not alias or not (candidate or report.candidate.version_hash):
        raise InputError(
            "a record needs to know whose results these are: pass --alias and --candidate-version"
        )
    author = author or (client().call(whoami).name if publish else system_login())
    if not author:
        raise InputError("a record needs an author: pass --author")
    sealed = sealed_record(
        report,
        alias=check_name("alias", alias),
        baseline=_subject(report.baseline, baseline, alias, client),
        candidate=_subject(report.candidate, candidate, alias, client),
        author=check_name("author", author),
        now=time.time(),
    )
    line = unseal(sealed).line()
    if path:
        write_record(path, sealed)
        line += f"; written to {path}"
    return f"{line}; {client().call(publishing.publish, sealed).line()}" if publish else line


def _subject(run: Run, name: str | None, alias: str, client: Callable[[], BaseClient]) -> Subject:
    if run.version_hash:
        if name not in (None, run.system):
            raise InputError(f"{run.source} holds the results of {run.system}, not of {name}")
        return Subject(run.system, run.version_hash)
    try:
        return client().call(publishing.subject, alias, name)
    except InputError as error:
        raise InputError(f"cannot look up the hash of {name or alias} for the record: {error}") from None
