"""A comparison's folder: what is compared, and every answer and label, appended as they come."""

from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from litecanary.config.policy import Policy
from litecanary.errors import InputError
from litecanary.grading.completion import Completion
from litecanary.grading.trust import JudgeTrust
from litecanary.lifecycle.release_records import Subject
from litecanary.models.version import Version
from litecanary_gate.comparison.requests import PastRequest
from litecanary_gate.readers.files import naming

SETUP, ANSWERS, LABELS = "comparison.json", "answers.jsonl", "labels.jsonl"
FORMAT = 1
PERSON = "person"
AGAIN = " again"  # after the baseline's name, for its second answer
RETIMED = " retimed"  # after a version's name, for an answer of which only the time is read


class Setup(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    alias: str
    baseline: Subject
    candidates: list[Subject]
    policy: dict[str, Any]  # the alias's, with `changes` merged in
    changes: dict[str, Any] = {}
    judge: str | None = None  # its hash
    order: list[list[str]] = []  # the requests' keys, by cluster
    slices: list[str] = []  # those of the policy that have requests
    notes: list[str] = []
    resolved: dict[str, Version] = {}  # by name

    @property
    def versions(self) -> tuple[str, Subject, frozenset[Subject]]:
        return self.alias, self.baseline, frozenset(self.candidates)


class TotalSpend(Struct, frozen=True, array_like=True):
    dollars: float = 0.0
    calls: int = 0


class StoredAnswer(Struct, frozen=True, kw_only=True, omit_defaults=True, tag="answer"):
    key: str
    version: str
    at: float
    completion: Completion | None = None
    error: str | None = None
    turned_away: bool = False  # before it reached the version
    cost: float | None = None
    latency: float | None = None
    tokens: int | None = None
    output_tokens: int | None = None
    spend: TotalSpend = TotalSpend()  # of the whole comparison so far


class PairLabel(Struct, frozen=True, kw_only=True, omit_defaults=True, tag="label"):
    key: str
    version: str
    by: str  # PERSON, or the judge's hash
    loss: float | None  # 1 if the candidate's answer is worse, -1 if it is better; None for no verdict
    note: str = ""
    spend: TotalSpend = TotalSpend()


class JudgeTest(Struct, frozen=True, kw_only=True, tag="judge test"):
    key: str
    by: str
    outcome: JudgeTrust
    spend: TotalSpend = TotalSpend()


Row = PastRequest | StoredAnswer | PairLabel | JudgeTest


class Folder:
    def __init__(self, path: Path, setup: Setup) -> None:
        self.path, self.setup = path, setup
        self.requests: dict[str, PastRequest] = {}
        self.answers: dict[str, dict[str, StoredAnswer]] = defaultdict(dict)  # by version and key
        self.labels: dict[tuple[str, str], dict[str, PairLabel]] = defaultdict(
            dict
        )  # by labeller and version
        self.tested: set[tuple[str, str]] = set()  # judge and key
        self.tests: dict[str, JudgeTrust] = defaultdict(JudgeTrust)
        self.spend = TotalSpend()
        for name in (ANSWERS, LABELS):
            with naming(path / name):
                for row in _rows(path / name):
                    self._note(row)

    @classmethod
    def open(cls, path: Path) -> "Folder":
        if not (path / SETUP).is_file():
            raise InputError(f"{path} holds no comparison: name the folder that `litecanary compare` printed")
        with naming(path / SETUP):
            try:
                setup = msgspec.json.decode((path / SETUP).read_bytes(), type=Setup)
            except (msgspec.DecodeError, UnicodeError) as error:
                raise InputError(f"is not as `litecanary compare` writes it: {error}") from None
            if setup.format != FORMAT:
                raise InputError("was written by a newer litecanary: upgrade this one")
        return cls(path, setup)

    @classmethod
    def resume(cls, path: Path, setup: Setup) -> "Folder":
        """Takes up a comparison of the same versions, whose setup it has until `save`, or begins one."""
        if not (path / SETUP).exists():
            if taken := [name for name in (ANSWERS, LABELS) if (path / name).exists()]:
                raise InputError(f"{path} has another program's {taken[0]}: choose another --out")
            return cls(path, setup)
        folder = cls.open(path)
        if folder.setup.versions != setup.versions:
            raise InputError(f"{path} compares other versions, or they have changed: choose another --out")
        return folder

    def save(self, setup: Setup) -> None:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds users' text
        (draft := self.path / f".{SETUP}").write_bytes(msgspec.json.encode(setup))
        draft.replace(self.path / SETUP)
        self.setup = setup
        vars(self).pop("policy", None)

    @cached_property
    def policy(self) -> Policy:
        return Policy.parse(self.setup.policy)

    def add(self, *rows: Row) -> None:
        """One write: a kill loses only the calls in flight. People's labels have a file of their own."""
        is_persons = isinstance(rows[0], PairLabel) and rows[0].by == PERSON
        with (self.path / (LABELS if is_persons else ANSWERS)).open("ab", buffering=0) as file:
            file.write(_ENCODER.encode_lines(rows))
        for row in rows:
            self._note(row)

    def _note(self, row: Row) -> None:
        if isinstance(row, PastRequest):
            self.requests[row.key] = row
            return
        if row.spend.calls:  # a person's label costs nothing
            self.spend = row.spend
        if isinstance(row, StoredAnswer):
            self.answers[row.version][row.key] = row
        elif isinstance(row, PairLabel):
            self.labels[row.by, row.version].pop(row.key, None)  # so that the newest is the last
            self.labels[row.by, row.version][row.key] = row
        elif (row.by, row.key) not in self.tested:
            self.tested.add((row.by, row.key))
            self.tests[row.by] += row.outcome


_ENCODER, _DECODER = msgspec.json.Encoder(), msgspec.json.Decoder(Row)


def _rows(path: Path) -> Iterator[Row]:
    """A last line that a kill has cut short is removed."""
    if not path.exists():
        return
    with path.open("r+b") as file:
        lines = (line for piece in file for line in piece.splitlines(keepends=True))
        for number, line in enumerate(lines, 1):
            is_ended = line.endswith((b"\n", b"\r"))
            try:
                yield from [_DECODER.decode(line.removeprefix(BOM_UTF8))] if line.strip() else []
            except (msgspec.DecodeError, UnicodeError) as error:
                if is_ended:
                    raise InputError(f"line {number}: {error}; delete that line, and run again") from None
                file.truncate(file.tell() - len(line))
                return
            if not is_ended:
                file.write(b"\n")
