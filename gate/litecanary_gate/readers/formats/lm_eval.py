"""lm-evaluation-harness: a samples file per task, beside the run's results file."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import nan
from pathlib import Path
from typing import Any

from msgspec import Struct, field

from litecanary.common.hashing import digest
from litecanary.common.wording import counted
from litecanary.errors import InputError
from litecanary_gate.readers.files import check_size, json_objects, naming
from litecanary_gate.readers.samples import Sample, convert, gather
from litecanary_gate.results import Results, Selection, choose
from litecanary_gate.text import some

# Only the time in their names ties a run's files together: `--output_path NAME.json` changes the rest.
_TIME = r"(?P<time>\d{4}-\d\d-\d\dT\d(?:[.-]?\d)*)"
_SAMPLES = re.compile(rf"samples_(?P<task>.+)_{_TIME}\.jsonl", re.IGNORECASE)
_TASK = "lm_eval_task"


class _Count(Struct):
    effective: int


class _RunTotals(Struct):
    model_name: str | None = None
    counts: dict[str, _Count] = field(name="n-samples", default={})
    higher_is_better: dict[str, dict[str, bool | None]] = {}


class _SampleLine(Struct):
    doc_id: int
    doc: dict[str, Any]
    target: Any = None
    doc_hash: str | None = None
    filter: str | None = None  # these two since 0.4.7
    metrics: list[str] | None = None


def is_samples(content: Mapping[str, Any]) -> bool:
    return {"doc_id", "doc", "filtered_resps"} <= content.keys()


def is_summary(content: Mapping[str, Any]) -> bool:
    return {"results", "configs"} <= content.keys()


def read_folder(folder: Path, selection: Selection) -> Results:
    files = sorted([*folder.glob("*.json"), *folder.glob("*/*.json")])
    found = [path for path in files if path.name.startswith("results_")]
    found += [path for path in files if path not in found and _time(path) and _samples_of(path)]
    found = found or [path for path in files if path.stem == "results"]
    if not found:
        raise InputError("is a folder with no results_*.json of lm-evaluation-harness in it; name a file")
    names = [path.relative_to(folder).as_posix() for path in found]
    wanted = selection.system if len(names) > 1 else None
    return read_run(folder / choose(names, wanted, "run", selection.system_option), selection)


def read_run(path: Path, selection: Selection) -> Results:
    """Every task of the run whose results file this is."""
    if not (files := _samples_of(path)):
        raise InputError(f"has only totals, and {_why_no_samples(path)}")
    check_size(sum(file.stat().st_size for file in files.values()), what="the run")
    summary = _summary(path)
    results = _read(files, summary, selection, path.parent.name)
    if absent := sorted(summary.counts.keys() - files.keys()):
        results.gaps.append(f"has no samples for {counted(len(absent), 'task')} ({some(absent, 3)})")
    return results


def read_samples(path: Path, selection: Selection) -> Results:
    """One task, checked against the run's results file where that is still beside it."""
    match = _SAMPLES.fullmatch(path.name)
    beside = [file for file in sorted(path.parent.glob("*.json")) if match and _time(file) == match["time"]]
    summary = _summary(beside[0]) if beside else _RunTotals()
    return _read({match["task"] if match else "": path}, summary, selection, path.stem)


def _time(path: Path) -> str | None:
    found = re.search(_TIME, path.stem)
    return found["time"] if found else None


def _samples_of(path: Path) -> dict[str, Path]:
    """By task."""
    matches = filter(None, (_SAMPLES.fullmatch(file.name) for file in sorted(path.parent.iterdir())))
    return {match["task"]: path.with_name(match[0]) for match in matches if match["time"] == _time(path)}


def _why_no_samples(path: Path) -> str:
    names = sorted(file.name for file in path.parent.glob("*.jsonl"))
    if not names:
        return "no samples_*.jsonl of the same run beside it; use --log_samples"
    return (
        f"the time in its name ({_time(path) or 'none'}) is not that of the samples beside it "
        f"({some(names, 3)}); if they are one run, name them results_TIME.json and samples_TASK_TIME.jsonl, "
        "or give the samples file itself"
    )


def _summary(path: Path) -> _RunTotals:
    with naming(path):
        return convert(next(json_objects(path), (0, None))[1], _RunTotals)


def _read(files: dict[str, Path], summary: _RunTotals, selection: Selection, name: str) -> Results:
    by_scorer: dict[str, list[Sample]] = {}
    for task, path in files.items():
        with naming(path):
            for scorer, sample in _samples(path, task):
                by_scorer.setdefault(scorer, []).append(sample)
    if not by_scorer:
        raise InputError("has no metric with one number per example")
    scorer = choose(by_scorer, selection.scorer, "scorer", "--scorer")
    if any(summary.higher_is_better.get(task, {}).get(scorer.split(",")[0]) is False for task in files):
        raise InputError(f"lower is better for {scorer}, and the gate takes only scores where higher is")
    samples = by_scorer[scorer]
    if len({sample.name for sample in samples}) < len(samples):
        raise InputError(
            "has several rows per document and no `filter` to tell them apart; use 0.4.7 or later"
        )
    held = Counter(sample.metadata[_TASK] for sample in samples)
    planned = {task: summary.counts[task].effective for task in files if task in summary.counts}
    short = [
        f"{held[task]:,} of {count:,} in {task}" for task, count in planned.items() if held[task] < count
    ]
    gaps = [f"has too few documents ({some(short, 3)})"] if short else []
    if len(files) > 1:
        selection = replace(selection, fields={"slice": _TASK} | selection.fields)
    about = {"system": summary.model_name or name, "scorer": scorer, "judge": digest(scorer)}
    return gather(samples, selection, format="lm-eval", gaps=gaps, **about)


def _samples(path: Path, task: str) -> Iterator[tuple[str, Sample]]:
    for line, content in json_objects(path):
        row = convert(content, _SampleLine, f"line {line}")
        numeric = [name for name, value in content.items() if isinstance(value, int | float)]
        # Only short values can be labels, and a run's documents may be far too large to keep.
        labels = {name: value for name, value in row.doc.items() if len(str(value)) <= 200} | {_TASK: task}
        for metric in row.metrics or [name for name in numeric if name not in ("doc_id", "target")]:
            if not isinstance(content.get(metric), list):  # the headline of a list is not a mean of rows
                yield (
                    f"{metric},{row.filter or 'none'}",
                    Sample(
                        name=f"{task}/{row.doc_id}".lstrip("/"),
                        content=row.doc_hash or digest(row.doc),
                        expected=digest(row.target),
                        score=content.get(metric, nan),
                        metadata=labels,
                    ),
                )
