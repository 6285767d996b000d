"""What a canary is told, in batches of columns. Times are seconds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from litecanary.config.metrics import FLAGS
from litecanary.errors import InputError
from litecanary.models.answers import ALL_TRAITS, DEFECTS

_HUGE = 1e15
# Column: lowest value, highest value, whether NaN may stand for "unknown", and the rule in words.
_AMOUNT = (0.0, _HUGE, True, "a finite number of at least 0")
_FLAG = (0.0, 1.0, False, "true or false")
_RULES = {
    "started": (-_HUGE, _HUGE, False, "a time in seconds"),
    "candidate": _FLAG,
    "failed": _FLAG,
    **dict.fromkeys(("refused", *FLAGS), (0.0, 1.0, True, "true or false")),
    "traits": (0.0, float(ALL_TRAITS), True, "the bits that `describe` gives"),
    "defect": (0.0, float(len(DEFECTS)), True, "0 or one of DEFECT_CODES"),
    "score": (0.0, 1.0, False, "a number from 0 to 1"),
    **dict.fromkeys(("weight", "previous"), (0.0, 1.0, True, "a number from 0 to 1")),
}


@dataclass
class CodedNames:
    """A column of names, as indexes into a short list of them."""

    names: Sequence[str]
    codes: np.ndarray

    def __len__(self) -> int:
        return len(self.codes)


Names = Sequence[str] | np.ndarray | CodedNames


class ObservationBatch:
    """Checked columns. The numbers share one table, so that a batch of one row costs few NumPy calls."""

    __slots__ = ("candidates", "columns", "slice", "table", "unit")

    def __init__(self, given: dict[str, Any], unit: ArrayLike | None, slice: Names | None) -> None:
        given = {name: column for name, column in given.items() if column is not None}
        self.columns = tuple(given)
        self.table = _table(given)
        _check(self.columns, self.table)
        self.candidates = int(np.count_nonzero(self.table[1]))
        self.unit = None if unit is None else _units(unit)
        self.slice = slice if slice is None or isinstance(slice, CodedNames) else list(slice)
        for name, column in (("unit", self.unit), ("slice", self.slice)):
            if column is not None and len(column) != len(self):
                raise InputError(f"{name} has {len(column)} values, and started has {len(self)}")

    def __len__(self) -> int:
        return int(self.table.shape[1])

    def slice_numbers(self, numbers: Mapping[str, int], default: int) -> np.ndarray:
        if isinstance(self.slice, CodedNames):
            return np.array([numbers.get(name, default) for name in self.slice.names]).take(self.slice.codes)
        return np.array([numbers.get(name, default) for name in self.slice or ()])


class Outcomes(ObservationBatch):
    """One row for each randomised request.

    `cost` is in dollars before any cache discount, and NaN where there is no price; `tokens` (input and
    output) stands in when neither version has one. `unit` is a session's hash, or 0. `slice` is a name, or
    empty. `weight` is the one under which the request was drawn, by default the one in force at `started`.
    `billed_cost` is `cost` as the provider bills it, with the prices of its prompt cache.
    `traits` and `characters` come from `litecanary.grading.traits.describe`, or are NaN if unread.
    `defect` is a malformed answer's class, from `litecanary.models.answers.DEFECT_CODES`, or else 0.
    `flags` are the other columns of true or false that config/metrics.py names, with NaN for not measured.
    One is `shared_failure`: for a call that the candidate failed, whether the baseline then failed it too.
    `shared_defect` says the same of a malformed answer.
    """

    __slots__ = ()

    def __init__(
        self,
        started: ArrayLike,
        candidate: ArrayLike,
        failed: ArrayLike,
        latency: ArrayLike | None = None,
        cost: ArrayLike | None = None,
        refused: ArrayLike | None = None,
        unit: ArrayLike | None = None,
        first_content: ArrayLike | None = None,
        output_tokens: ArrayLike | None = None,
        tokens: ArrayLike | None = None,
        slice: Names | None = None,
        weight: ArrayLike | None = None,
        traits: ArrayLike | None = None,
        characters: ArrayLike | None = None,
        billed_cost: ArrayLike | None = None,
        defect: ArrayLike | None = None,
        **flags: ArrayLike | None,
    ) -> None:
        given = {
            "started": started,
            "candidate": candidate,
            "failed": failed,
            "latency": latency,
            "cost": cost,
            "refused": refused,
            "first_content": first_content,
            "output_tokens": output_tokens,
            "tokens": tokens,
            "weight": weight,
            "traits": traits,
            "characters": characters,
            "billed_cost": billed_cost,
            "defect": defect,
            **_known(flags),
        }
        super().__init__(_with_required(given), unit, slice)


class Feedback(ObservationBatch):
    """Scores from 0 (bad) to 1 (good) for one signal.

    `previous` is the score that this one replaces, or NaN for a request's first. The other columns are those
    of the scored request.
    """

    __slots__ = ("name",)

    def __init__(
        self,
        started: ArrayLike,
        candidate: ArrayLike,
        score: ArrayLike,
        unit: ArrayLike | None = None,
        name: str = "quality",
        slice: Names | None = None,
        weight: ArrayLike | None = None,
        previous: ArrayLike | None = None,
    ) -> None:
        given = {
            "started": started,
            "candidate": candidate,
            "score": score,
            "weight": weight,
            "previous": previous,
        }
        super().__init__(_with_required(given), unit, slice)
        self.name = name


class Pairs:
    """Requests that both versions answered in the shadow stage.

    `started`, `equal` (the answers are) and `unit` (the session, or 0) have one value for each. Any other
    column has the shape (n, 2): the baseline, then the candidate. NaN is unknown.
    """

    __slots__ = ("_columns", "equal", "started", "unit")

    def __init__(
        self,
        started: ArrayLike,
        failed: ArrayLike,
        refused: ArrayLike | None = None,
        score: ArrayLike | None = None,
        latency: ArrayLike | None = None,
        cost: ArrayLike | None = None,
        traits: ArrayLike | None = None,
        characters: ArrayLike | None = None,
        billed_cost: ArrayLike | None = None,
        equal: ArrayLike | None = None,
        unit: ArrayLike | None = None,
        **flags: ArrayLike | None,
    ) -> None:
        self.started = _numbers("started", started).ravel()
        self.equal = np.zeros(len(self), bool) if equal is None else _numbers("equal", equal).ravel() > 0
        self.unit = np.zeros(len(self), np.int64) if unit is None else _units(unit)
        if not len(self) == len(self.equal) == len(self.unit):
            raise InputError(f"equal and unit should have one value for each of the {len(self)} pairs")
        _check_column("started", self.started)
        given = {"failed": failed, "refused": refused, "score": score, "latency": latency, "cost": cost}
        given |= {"traits": traits, "characters": characters, "billed_cost": billed_cost}
        self._columns = {
            name: self._paired(name, column)
            for name, column in (given | _known(flags)).items()
            if column is not None and len(self)
        }

    def column(self, name: str) -> np.ndarray:
        return self._columns[name] if name in self._columns else np.full((len(self), 2), np.nan)

    def __len__(self) -> int:
        return len(self.started)

    def _paired(self, name: str, column: ArrayLike) -> np.ndarray:
        values = _numbers(name, column)
        if values.shape != (len(self), 2):
            raise InputError(f"{name} should have the shape ({len(self)}, 2), not {values.shape}")
        _check_column(name, values[~np.isnan(values)])
        return values


def _known(flags: dict[str, Any]) -> dict[str, Any]:
    if unknown := flags.keys() - FLAGS:
        raise InputError(f"{min(unknown)} is not a column that the canary knows")
    return flags


def _with_required(given: dict[str, Any]) -> dict[str, Any]:
    for name in tuple(given)[:3]:
        if given[name] is None:
            raise InputError(f"{name} is required")
    return given


def _numbers(name: str, column: ArrayLike) -> np.ndarray:
    try:
        return np.array(column, dtype=float)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name} should be a column of numbers") from None


def _table(given: dict[str, Any]) -> np.ndarray:
    try:
        table = np.array(tuple(given.values()), dtype=float)
        if table.ndim == 2:
            return table
    except (TypeError, ValueError, OverflowError):
        pass
    shapes = {name: _numbers(name, column).shape for name, column in given.items()}
    for name, shape in shapes.items():
        if len(shape) != 1:
            raise InputError(f"{name} should be a column with one value for each request")
    name = next(name for name, shape in shapes.items() if shape != shapes["started"])
    raise InputError(f"{name} has {shapes[name][0]} values, and started has {shapes['started'][0]}")


def _units(column: Any) -> np.ndarray:
    try:
        try:
            return np.array(column, dtype=np.int64).ravel()
        except OverflowError:  # unsigned hashes
            return np.array([value % 2**64 for value in column], dtype=np.uint64).view(np.int64)
    except (TypeError, ValueError):
        raise InputError("unit should be a column of 64-bit session hashes") from None


@cache
def _limits(columns: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray]:
    low, high = np.array([_RULES.get(name, _AMOUNT)[:2] for name in columns]).T
    return low[:, None].copy(), high[:, None].copy()


def _check(columns: tuple[str, ...], table: np.ndarray) -> None:
    low, high = _limits(columns)
    # The first three columns are the required ones, where NaN is a fault too.
    if np.count_nonzero((table < low) | (table > high)) or np.count_nonzero(np.isnan(table[:3])):
        for name, column in zip(columns, table, strict=True):
            _check_column(name, column)


def _check_column(name: str, column: np.ndarray) -> None:
    low, high, may_be_unknown, rule = _RULES.get(name, _AMOUNT)
    wrong = (column < low) | (column > high) | (np.isnan(column) & (not may_be_unknown))
    if wrong.any():
        raise InputError(f"{name} should be {rule}, not {column[wrong][0]:g}")
