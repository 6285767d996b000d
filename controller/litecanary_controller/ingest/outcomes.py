"""Turns outcomes from the stream into the columns that the Canary, the health checks and the metrics read.

A read can bring tens of thousands of rows, far more than the processor's cache holds. So they are packed
as they are decoded, and nothing later looks at a row.
"""

import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from math import nan
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from litecanary.analysis.observations import CodedNames, Outcomes
from litecanary.config.metrics import FLAGS
from litecanary.models.answers import ALL_TRAITS, DEFECT_CODES, MALFORMED
from litecanary.models.events import OutcomeRow
from litecanary.store.failed_requests import BadRequest

Indexes = NDArray[np.intp]

_PACKED_TOGETHER = 200  # rows, at least
_FLOATS = ("started", "weight", "latency", "first_content", "cost", "billed_cost")
_INTEGERS = ("input_tokens", "output_tokens", "cached_tokens", "characters", "traits", "unit", "kind")
_BOOLEANS = ("candidate", "failed", "refused")
_LAYOUT = np.dtype(
    {"names": _FLOATS + _INTEGERS + _BOOLEANS, "formats": ["f8"] * 6 + ["i8"] * 7 + ["?"] * 3}, align=True
)
_pack = struct.Struct("6d7q3?5x").pack
_UNMEASURED = 2
_FLAG_VALUES = np.array((0, 1, nan))


class OutcomeKind(NamedTuple):
    """The fields of an OutcomeRow that take few values, so that many rows share them."""

    alias: str
    rollout: str
    version: str
    revision: int
    slice: str
    left_out: str
    failure: str
    status_code: int
    rescued: bool
    defect: str
    provider_model: str
    model_source: str


@dataclass
class OutcomeColumns:
    """NaN stands for unknown. The column "kind" has indexes into `kinds`, and "id" into `request_ids`."""

    columns: dict[str, np.ndarray]
    kinds: list[OutcomeKind]
    request_ids: list[str]

    @staticmethod
    def of(rows: Iterable[OutcomeRow]) -> "OutcomeColumns":
        packer = OutcomePacker()
        packer.add(rows)
        return packer.finish()

    def __len__(self) -> int:
        return len(self["kind"])

    def __getitem__(self, name: str) -> np.ndarray:
        return self.columns[name]

    def by_rollout(self) -> Iterator["OutcomeColumns"]:
        """The rows of each alias and rollout, in their order."""
        groups: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
        for number, kind in enumerate(self.kinds):
            groups[kind.alias, kind.rollout].append(number)
        if len(groups) == 1:
            yield self
            return
        group, within = np.empty((2, len(self.kinds)), np.intp)
        for number, members in enumerate(groups.values()):
            group[members], within[members] = number, range(len(members))
        order = group[self["kind"]].argsort(kind="stable")
        columns = {name: column[order] for name, column in self.columns.items()}
        ends = np.bincount(group[self["kind"]]).cumsum().tolist()
        columns["kind"] = within[columns["kind"]]
        for members, first, end in zip(groups.values(), [0, *ends], ends, strict=False):
            own = {name: column[first:end] for name, column in columns.items()}
            yield OutcomeColumns(own, [self.kinds[number] for number in members], self.request_ids)

    def tally(self) -> list[tuple[OutcomeKind, int]]:
        """Each kind with its number of rows, in the order in which they first came."""
        return list(zip(self.kinds, np.bincount(self["kind"]).tolist(), strict=True))

    def kinds_of(self, rows: Indexes | slice) -> list[OutcomeKind]:
        return [self.kinds[number] for number in self["kind"][rows].tolist()]

    def is_version(self, name: str) -> np.ndarray:
        return np.asarray(np.array([kind.version == name for kind in self.kinds]).take(self["kind"]))

    def is_before(self, revision: int) -> np.ndarray:
        return np.asarray(np.array([kind.revision < revision for kind in self.kinds]).take(self["kind"]))

    def listed(self, rows: Indexes) -> list[BadRequest]:
        """As `litecanary failures` shows them."""
        found = zip(
            self.kinds_of(rows), self["id"][rows].tolist(), self["started"][rows].tolist(), strict=True
        )
        return [
            BadRequest(
                request_id=self.request_ids[number],
                started=started,
                version=kind.version,
                slice=kind.slice,
                cause=kind.failure or kind.defect or "refusal",
            )
            for kind, number, started in found
        ]

    def outcomes(self) -> Outcomes:
        """A column that no row has is left out, so its check reads "not reported" and holds nothing up."""
        columns: dict[str, Any] = dict(self.columns)
        tokens = columns.pop("input_tokens") + columns["output_tokens"]
        del columns["cached_tokens"], columns["kind"], columns["id"]
        for name in ("billed_cost", "traits", *FLAGS):
            if not np.count_nonzero(columns[name] == columns[name]):
                del columns[name]
        if "traits" not in columns:
            del columns["characters"]
        if MALFORMED in columns:
            codes = np.array([DEFECT_CODES.get(kind.defect, 0) for kind in self.kinds], float)
            columns["defect"] = codes.take(self["kind"]) * columns[MALFORMED]
        slices = CodedNames([kind.slice for kind in self.kinds], self["kind"])
        return Outcomes(**columns, tokens=tokens, slice=slices)


class OutcomePacker:
    def __init__(self) -> None:
        self._waiting: list[OutcomeRow] = []
        self._kinds: defaultdict[tuple[Any, ...], int] = defaultdict(count().__next__)
        self._table = bytearray()
        self._flags = {name: bytearray() for name in FLAGS}
        self._request_ids: list[str] = []

    def __len__(self) -> int:
        return len(self._request_ids) + len(self._waiting)

    def add(self, rows: Iterable[OutcomeRow]) -> None:
        self._waiting += rows
        if len(self._waiting) >= _PACKED_TOGETHER:
            self._pack()

    def finish(self) -> OutcomeColumns:
        self._pack()
        table = np.frombuffer(self._table, _LAYOUT)
        columns = {name: table[name].copy() for name in _LAYOUT.names or ()}
        traits = columns["traits"]
        columns["traits"] = np.where(traits < 0, nan, traits & ALL_TRAITS)  # a newer gateway may know more
        columns["id"] = np.arange(len(table))
        for name, codes in self._flags.items():
            columns[name] = _FLAG_VALUES.take(np.frombuffer(codes, np.uint8))
        return OutcomeColumns(columns, list(map(OutcomeKind._make, self._kinds)), self._request_ids)

    def _pack(self) -> None:
        """One call for each row is three times faster than a pass over the rows for each column."""
        rows, kinds, self._waiting = self._waiting, self._kinds, []
        packed = [
            _pack(
                row.started,
                row.weight,
                row.latency,
                nan if row.first_content is None else row.first_content,
                nan if row.cost is None else row.cost,
                nan if row.billed_cost is None else row.billed_cost,
                row.input_tokens,
                row.output_tokens,
                row.cached_tokens,
                row.characters,
                -1 if row.traits is None else row.traits,
                row.unit,
                kinds[
                    row.alias,
                    row.rollout,
                    row.version,
                    row.revision,
                    row.slice,
                    row.left_out,
                    row.failure,
                    row.status_code,
                    row.rescued,
                    row.defect,
                    row.provider_model,
                    row.model_source,
                ],
                row.candidate,
                row.failure,
                row.refused,
            )
            for row in rows
        ]
        self._table += b"".join(packed)
        self._request_ids += [row.request_id for row in rows]
        flags = [row.flags for row in rows]
        measured = set().union(*flags)
        for name, codes in self._flags.items():
            if name in measured:
                codes += bytes([one.get(name, _UNMEASURED) for one in flags])
            else:
                codes += bytes([_UNMEASURED]) * len(rows)
