"""One system's results, whatever file they came from."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from litecanary.errors import InputError
from litecanary.grading.trust import JudgeTrust
from litecanary_gate.text import some

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]


@dataclass(frozen=True, kw_only=True)
class Selection:
    """What to take from a file. `fields` names the column for a role such as "slice"; "none" ignores it."""

    system: str | None = None
    scorer: str | None = None
    fields: dict[str, str] = field(default_factory=dict)
    side: str = "baseline"  # or "candidate"
    shared: bool = False  # both sides come from this file, so a system may go by its side's name
    scale_stated: bool = False  # the policy says how to read scores above 1

    @property
    def system_option(self) -> str:
        return "--baseline-system and --candidate-system" if self.shared else f"--{self.side}-system"


@dataclass(kw_only=True)
class Results:
    """One entry per example and repeat in every column. NaN is a number that the file does not have."""

    system: str
    ids: list[str]
    scores: Floats
    # What belongs to the example, not the answer: "content", "expected", "slice", "cluster", "must_pass".
    labels: dict[str, list[str]] = field(default_factory=dict)
    cost: Floats | None = None
    latency: Floats | None = None  # seconds
    audit: Floats | None = None  # trusted labels
    errors: Flags | None = None  # the call failed, and was scored as a failure
    source: str = ""
    format: str = "table"
    scorer: str = "score"
    alias: str | None = None
    version_hash: str | None = None
    dataset: str | None = None
    judge: str | None = None
    judge_trust: JudgeTrust | None = None  # where `litecanary eval` had a judge
    gaps: list[str] = field(default_factory=list)  # signs that the run is incomplete
    notes: list[str] = field(default_factory=list)


def choose(choices: Iterable[str], wanted: str | None, noun: str, option: str) -> str:
    """The only choice, or the one that the user named: in full, by number, or by a part that no other has."""
    names = list(dict.fromkeys(choices))
    if wanted is None and len(names) == 1:
        return names[0]
    if wanted is not None:
        for matches in (
            [name for name in names if name == wanted],
            [name for name in names if name.casefold() == wanted.casefold()],
            [name for number, name in enumerate(names, 1) if wanted == f"@{number}"],
            [name for name in names if wanted.casefold() in name.casefold()],
        ):
            if len(matches) == 1:
                return matches[0]
    listed = some([f"@{number} {name}" for number, name in enumerate(names, 1)], 40)
    cause = f"holds {len(names)} {noun}s" if wanted is None else f"has no single {noun} called {wanted!r}"
    raise InputError(f"{cause}; choose with {option}: {listed}")
