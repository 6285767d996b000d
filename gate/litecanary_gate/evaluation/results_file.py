"""One version's results: a header, then a row for each example and repeat, appended as they come."""

import json
from mmap import ACCESS_READ, mmap
from os import SEEK_END
from pathlib import Path
from typing import Any
from zlib import crc32

import msgspec

from litecanary.errors import InputError
from litecanary.grading.trust import JudgeTrust
from litecanary_gate.readers.files import CutShort, json_objects, naming, open_text
from litecanary_gate.readers.formats.native import FORMAT_KEY, Header, Row
from litecanary_gate.readers.samples import convert

Job = tuple[str, int]  # an example's id, and which repeat

SAMPLE = 256  # judged rows that are kept in memory, to test the judge on
_REMEDY = "delete it or choose another --out"


class ResultsFile:
    """Opens a new file, or resumes one that the same evaluation began."""

    def __init__(self, path: Path, **header: Any) -> None:
        self.path = path
        self.header = Header(**header)
        self.scores: dict[Job, float] = {}
        self.failed: dict[Job, str] = {}
        self.unscored: dict[Job, Row] = {}  # kept, so that an answer is not asked for twice
        self.judged: dict[int, Row] = {}  # a sample
        self._tests: dict[Job, JudgeTrust] = {}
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

    @property
    def judge_trust(self) -> JudgeTrust:
        return sum(self._tests.values(), JudgeTrust())

    def _count(self, row: Row) -> None:
        job = str(row.id), row.repeat
        for earlier in (self.scores, self.failed, self.unscored, self._tests):
            earlier.pop(job, None)
        if row.score is None:
            self.unscored[job] = row
        else:
            self.scores[job] = row.score
        if row.caught or row.missed:
            self._tests[job] = JudgeTrust(row.caught, row.missed)
        slot = crc32(repr(job).encode()) % SAMPLE
        if row.score is not None and row.output and row.note:
            self.judged[slot] = row
        elif slot in self.judged and (str(self.judged[slot].id), self.judged[slot].repeat) == job:
            del self.judged[slot]
        if row.error:
            self.failed[job] = row.error

    def _resume(self) -> None:
        objects = json_objects(self.path)
        _, first = next(objects, (0, {}))
        with open_text(self.path) as file:
            is_array = file.read(1000).lstrip().startswith("[")  # it can be read, but not appended to
        if is_array or FORMAT_KEY not in first:
            raise InputError(f"is not as `litecanary eval` writes it: {_REMEDY}")
        ours = msgspec.structs.asdict(self.header)
        if differing := [name for name, value in ours.items() if first.get(name) != value]:
            raise InputError(f"holds a run that differs in {', '.join(differing)}: {_REMEDY}")
        try:
            for line, content in objects:
                self._count(convert(content, Row, f"line {line}"))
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
                end = max(content.rfind(b"\n"), content.rfind(b"\r")) + 1
            file.truncate(end)


def _line(content: Header | Row) -> bytes:
    # ASCII only, so that a write cut off at any byte leaves a file that is still valid text.
    return json.dumps(msgspec.structs.asdict(content)).encode() + b"\n"
