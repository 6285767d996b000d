"""One version's results: a header, then a row for each example and repeat, appended as they come."""

import json
from mmap import ACCESS_READ, mmap
from os import SEEK_END
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from litecanary.common.serialization import FORMAT
from litecanary.errors import InputError
from litecanary_gate.readers.files import CutShort, json_objects, naming, open_text

Job = tuple[str, int]  # an example's id, and which repeat

_AFRESH = "delete it or choose another --out"


class Header(Struct, kw_only=True):
    litecanary_eval: int
    alias: str
    version: str
    version_hash: str
    dataset: str
    judge: str | None
    examples: int
    repeats: int


class Row(Struct, kw_only=True, gc=False):
    id: str
    repeat: int
    content: str
    slice: str | None
    cluster: str | None
    must_pass: bool
    score: Annotated[float, Meta(ge=0, le=1)] | None = None
    cost: float | None = None
    latency: float | None = None
    error: str | None = None  # the call failed, which scores 0
    output: str | None = None
    note: str | None = None


class ResultsFile:
    """Opens a new file, or takes up one that the same evaluation began."""

    def __init__(self, path: Path, **header: Any) -> None:
        self.path = path
        self.header = Header(litecanary_eval=FORMAT, **header)
        self.scores: dict[Job, float] = {}
        self.failed: dict[Job, str] = {}
        self.unscored: dict[Job, Row] = {}  # kept, so that an answer is not asked for twice
        self._begun = path.exists() and path.stat().st_size > 0
        if self._begun:
            with naming(path):
                self._resume()

    def add(self, row: Row) -> None:
        # One write for each row: a kill loses only the calls in flight.
        with self.path.open("ab") as file:
            file.write((b"" if self._begun else _line(self.header)) + _line(row))
        self._begun = True
        self._count(row)

    def _count(self, row: Row) -> None:
        job = row.id, row.repeat
        for earlier in (self.scores, self.failed, self.unscored):
            earlier.pop(job, None)
        if row.score is None:
            self.unscored[job] = row
        else:
            self.scores[job] = row.score
        if row.error:
            self.failed[job] = row.error

    def _resume(self) -> None:
        objects = json_objects(self.path)
        _, first = next(objects, (0, {}))
        with open_text(self.path) as file:
            is_array = file.read(1000).lstrip().startswith("[")  # it can be read, but not appended to
        if is_array or "litecanary_eval" not in first:
            raise InputError(f"is not as `litecanary eval` writes it: {_AFRESH}")
        ours = msgspec.structs.asdict(self.header)
        if differing := [name for name, value in ours.items() if first.get(name) != value]:
            raise InputError(f"holds a run that differs in {', '.join(differing)}: {_AFRESH}")
        try:
            for line, content in objects:
                try:
                    self._count(msgspec.convert(content, Row))
                except msgspec.ValidationError as error:
                    raise InputError(f"line {line}: {error}") from None
        except CutShort:
            self._drop_last_line()
        else:
            self._end_last_line()

    def _end_last_line(self) -> None:
        with self.path.open("r+b") as file:
            file.seek(-1, SEEK_END)
            if file.read() != b"\n":
                file.write(b"\n")

    def _drop_last_line(self) -> None:
        with self.path.open("r+b") as file:
            with mmap(file.fileno(), 0, access=ACCESS_READ) as content:
                end = content.rfind(b"\n") + 1
            file.truncate(end)


def _line(content: Header | Row) -> bytes:
    # ASCII only, so that a write cut off at any byte leaves a file that is still valid text.
    return json.dumps(msgspec.structs.asdict(content)).encode() + b"\n"
