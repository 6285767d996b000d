"""Two runs, lined up example by example."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain, count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from litecanary.common.hashing import digest
from litecanary.common.wording import counted
from litecanary.errors import InputError
from litecanary_gate.results import Flags, Floats, Indices, Results
from litecanary_gate.text import brief, some

Texts = NDArray[Any]

MAX_SLICES = 1_000
_LABELS = {
    "content": "content",
    "expected": "expected answer or assertions",
    "slice": "slice",
    "cluster": "cluster",
    "must_pass": "must-pass flag",
}


@dataclass(frozen=True)
class ArmResults:
    """One run's rows, each with the position of its example."""

    results: Results
    example: Indices
    size: int

    def mean(self, values: Floats) -> Floats:
        """Per example, the mean over its repeats; NaN where it has none."""
        known = ~np.isnan(values)
        totals = np.bincount(self.example[known], values[known], self.size)
        counts = self.count(known)
        return np.where(counts > 0, totals / np.maximum(counts, 1), np.nan)

    def count(self, rows: Flags | None = None) -> Indices:
        return np.bincount(self.example if rows is None else self.example[rows], minlength=self.size)


@dataclass(frozen=True)
class PairedResults:
    """Every example of either run, in the order of their ids."""

    ids: Texts
    baseline: ArmResults
    candidate: ArmResults
    scored: Flags  # by both runs
    slices: dict[str, Indices]  # each slice's scored examples
    clusters: Indices | None
    must_pass: Flags
    labels: dict[str, Texts]

    def clusters_of(self, examples: Indices) -> Indices | None:
        return None if self.clusters is None else self.clusters[examples]

    def dataset(self) -> str:
        """The set's version if the files state it, or else a hash of what they show of it."""
        if stated := self.baseline.results.dataset or self.candidate.results.dataset:
            return stated
        columns = [self.ids, self.must_pass, *(self.labels.get(name) for name in ("content", "slice"))]
        return digest(
            [None if column is None else digest(column[self.scored].tolist()) for column in columns]
        )

    def gaps(self) -> list[str]:
        """Every sign that a run is incomplete."""
        found = []
        for side, arm, other in (
            ("baseline", self.baseline, self.candidate),
            ("candidate", self.candidate, self.baseline),
        ):
            found += [f"the {side} {gap}" for gap in arm.results.gaps]
            rows, others = arm.count(), other.count()
            # Uneven repeats that both runs share are the set's design, not a loss.
            short = (rows > 0) & (rows < rows.max()) & (rows * others.max() < others * rows.max())
            for fault, examples in (
                ("lacks", rows == 0),
                ("has no score for", arm.count(np.isnan(arm.results.scores)) > 0),
                ("lacks repeats of", short),
            ):
                if examples.any():
                    ids = self.ids[examples]
                    found.append(f"the {side} {fault} {counted(len(ids), 'example')} ({some(ids)})")
        runs = self.baseline.results, self.candidate.results
        if runs[0].source and len({(run.source, run.system, run.scorer) for run in runs}) == 1:
            found.append("one file was given for both runs, which says nothing of the candidate")
        if not any((run.scores > 0).any() for run in runs):
            found.append("both runs fail every example, which points to a broken grader")
        return found


def pair(baseline: Results, candidate: Results) -> PairedResults:
    _check_same_setup(baseline, candidate)
    if baseline.format != candidate.format:
        # Each tool spells an example's content in its own way.
        kept = {name: candidate.labels[name] for name in candidate.labels.keys() - {"content", "expected"}}
        candidate = replace(candidate, labels=kept)
    candidate = _follow_content(baseline, _follow_numbers(baseline, candidate))
    ids, arms = _line_up(baseline, candidate)
    scored = np.logical_and(*(arm.count(~np.isnan(arm.results.scores)) > 0 for arm in arms))
    if not scored.any():
        raise InputError(
            f"no example is scored in both runs: the baseline has {some(baseline.ids, 3)}, "
            f"the candidate {some(candidate.ids, 3)}"
        )
    labels = {name: values for name in _LABELS if (values := _label(name, ids, arms)) is not None}
    return PairedResults(
        ids=ids,
        baseline=arms[0],
        candidate=arms[1],
        scored=scored,
        slices=_slices(labels["slice"], scored) if "slice" in labels else {},
        clusters=_clusters(labels["cluster"]) if "cluster" in labels else None,
        must_pass=labels["must_pass"] == "1" if "must_pass" in labels else np.zeros(len(ids), bool),
        labels=labels,
    )


def _check_same_setup(baseline: Results, candidate: Results) -> None:
    # A table may simply lack the column; in a tool's own format, no judge is a statement too.
    stated = baseline.format == candidate.format != "table"
    for noun, ours, theirs in (
        ("dataset", baseline.dataset, candidate.dataset),
        ("judge", baseline.judge, candidate.judge),
    ):
        if ours != theirs and (stated or (ours and theirs)):
            raise InputError(
                f"the {noun} differs between the runs ({brief(ours or 'none', 20)} against "
                f"{brief(theirs or 'none', 20)}), so no comparison is made; run both with the same {noun}"
            )


def _follow_numbers(baseline: Results, candidate: Results) -> Results:
    """A spreadsheet or pandas saves the id 007 as 7, so the candidate takes the baseline's spelling."""
    numbers = filter(str.isdigit, chain(baseline.ids, candidate.ids))
    if not any(name[0] == "0" and name != "0" for name in numbers):
        return candidate
    ours, theirs = (
        {name.lstrip("0") if name.isdigit() else name: name for name in run.ids}
        for run in (baseline, candidate)
    )
    if len(ours) < len(set(baseline.ids)) or len(theirs) < len(set(candidate.ids)):
        return candidate  # 07 and 7 are two examples here
    renamed = {name: ours.get(number, name) for number, name in theirs.items()}
    return replace(candidate, ids=[renamed[name] for name in candidate.ids])


def _follow_content(baseline: Results, candidate: Results) -> Results:
    """Where ids are only positions in a reordered set, or each run's own, the content says which is which."""
    if not all("content" in results.labels for results in (baseline, candidate)):
        return candidate
    if (baseline.ids, baseline.labels["content"]) == (candidate.ids, candidate.labels["content"]):
        return candidate
    ours = dict(zip(baseline.ids, baseline.labels["content"], strict=True))
    rows = zip(candidate.ids, candidate.labels["content"], strict=True)
    agree = all(ours.get(name, content) == content for name, content in rows)
    if agree and not ours.keys().isdisjoint(candidate.ids):
        return candidate
    known = _by_content(ours)
    theirs = _by_content(dict(zip(candidate.ids, candidate.labels["content"], strict=True)))
    if not (known.keys() <= theirs.keys() or theirs.keys() <= known.keys()):
        return candidate  # another dataset, which is refused with the examples that differ
    renamed = {name: known.get(key, f"{name} (candidate)") for key, name in theirs.items()}
    return replace(candidate, ids=[renamed[name] for name in candidate.ids])


def _by_content(contents: dict[str, str]) -> dict[tuple[str, int], str]:
    seen: Counter[str] = Counter()
    names = {}
    for name, content in sorted(contents.items()):
        seen[content] += 1
        names[content, seen[content]] = name
    return names


def _line_up(baseline: Results, candidate: Results) -> tuple[Texts, list[ArmResults]]:
    """Looking up an id is slow once they outgrow the processor's cache, so each is looked up once."""
    names, codes = _coded(baseline.ids if baseline.ids == candidate.ids else baseline.ids + candidate.ids)
    order = np.array(sorted(range(len(names)), key=names.__getitem__), np.intp)
    position = np.empty_like(order)
    position[order] = np.arange(len(order))
    examples = position[codes]
    return np.array(names, object)[order], [
        ArmResults(baseline, examples[: len(baseline.ids)], len(names)),
        ArmResults(candidate, examples[len(examples) - len(candidate.ids) :], len(names)),
    ]


def _label(name: str, ids: Texts, arms: list[ArmResults]) -> Texts | None:
    """Each example's label, on which all its rows in both runs must agree."""
    columns = [(arm, arm.results.labels[name]) for arm in arms if any(arm.results.labels.get(name, ()))]
    if not columns:
        return None
    if name in ("slice", "cluster"):
        spelling = _usual_spellings([column for _, column in columns])
        columns = [(arm, [spelling[text] for text in column]) for arm, column in columns]
    labels = np.full(len(ids), "", object)
    for arm, column in columns:
        labels[arm.example] = column
    for arm, column in columns:
        differing = np.unique(arm.example[labels[arm.example] != np.array(column, object)])
        if len(differing):
            raise InputError(
                f"the dataset differs between the runs or their repeats, so no comparison is made: "
                f"another {_LABELS[name]} for {counted(len(differing), 'example')} ({some(ids[differing])})"
            )
    return labels


def _usual_spellings(columns: list[list[str]]) -> dict[str, str]:
    """`Billing` and `billing` are one slice, which goes by the commoner of the two."""
    counts: Counter[str] = Counter()
    for column in columns:
        counts.update(column)
    usual: dict[str, str] = {}
    return {
        text: usual.setdefault(unicodedata.normalize("NFKC", text).casefold().rstrip("."), text)
        for text in sorted(counts, key=lambda text: (-counts[text], text))
    }


def _slices(labels: Texts, scored: Flags) -> dict[str, Indices]:
    examples = np.flatnonzero(scored)
    names, codes = _coded(labels[examples])
    if len(names) > MAX_SLICES:
        raise InputError(
            f"{len(names):,} slices are over the limit of {MAX_SLICES:,}; "
            "name another field with --slice-field, or `none`"
        )
    members = np.split(examples[np.argsort(codes, kind="stable")], np.cumsum(np.bincount(codes))[:-1])
    largest_first = sorted(zip(names, members, strict=True), key=lambda item: (-len(item[1]), item[0]))
    return {name: group for name, group in largest_first if name}


def _clusters(labels: Texts) -> Indices:
    names, codes = _coded(labels)
    return np.where(labels == "", len(names) + np.arange(len(labels)), codes)


def _coded(labels: Iterable[str]) -> tuple[list[str], Indices]:
    """The distinct labels as they first appear, and each label's place among them."""
    places: defaultdict[str, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(places.__getitem__, labels), np.intp)
    return list(places), codes
