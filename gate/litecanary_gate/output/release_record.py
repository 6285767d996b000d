"""A gate's report as a release record, and records as files."""

from pathlib import Path

from litecanary.errors import InputError
from litecanary.lifecycle.release_records import MAX_BYTES, Record, Subject, seal, unseal
from litecanary_gate.output.report import Report
from litecanary_gate.readers.files import check_size, naming, open_text


def sealed_record(
    report: Report, *, alias: str, baseline: Subject, candidate: Subject, author: str, now: float
) -> bytes:
    record = Record(
        alias=alias,
        baseline=baseline,
        candidate=candidate,
        dataset=report.dataset,
        judge=report.judge,
        policy=report.policy.model_dump(mode="json"),
        author=author,
        created_at=now,
        checks=report.checks,
        verdict=report.verdict,
    )
    return seal(record)


def read_record(path: Path) -> bytes:
    """The file's sealed record, once it is verified."""
    with naming(path):
        check_size(path.stat().st_size, MAX_BYTES)
        with open_text(path) as file:
            sealed = file.read().encode()
        unseal(sealed)
        return sealed


def write_record(path: Path, sealed: bytes) -> None:
    """Replaces an earlier record, and never any other file."""
    if path.is_file() and path.stat().st_size:
        try:
            read_record(path)
        except InputError:
            raise InputError(f"{path} exists and is not a release record: choose another name") from None
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(sealed)
