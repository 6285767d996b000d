"""Inspect AI's logs, as `.json` or `.eval`."""

from collections.abc import Iterator, Mapping
from math import nan
from pathlib import Path
from typing import Any

from msgspec import Struct, field

from litecanary.common.hashing import digest
from litecanary.common.wording import counted
from litecanary.errors import InputError
from litecanary_gate.readers.archives import json_members
from litecanary_gate.readers.samples import Sample, convert, gather
from litecanary_gate.readers.tabular import values
from litecanary_gate.results import Results, Selection, choose
from litecanary_gate.text import some

_LETTERS = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_NO_GRADE = "Grade not found in model output"  # older releases then mark the answer as incorrect


class _Score(Struct):
    value: Any = None
    explanation: Any = None


class _Usage(Struct):
    total_cost: float | None = None


class _LogSample(Struct):
    id: int | str
    input: str | list[dict[str, Any]]
    epoch: int = 1
    choices: list[str] | None = None
    target: Any = None
    scores: dict[str, _Score] | None = None
    metadata: dict[str, Any] | None = None
    model_usage: dict[str, _Usage] = {}
    working_time: float | None = None
    total_time: float | None = None
    error: Any = None


class _Scorer(Struct):
    name: str
    options: dict[str, Any] | None = None
    params: dict[str, Any] | None = None


class _Dataset(Struct):
    sample_ids: list[int | str] | None = None


class _Config(Struct):
    epochs: int | None = None


class _Eval(Struct):
    model: str
    dataset: _Dataset = field(default_factory=_Dataset)
    config: _Config = field(default_factory=_Config)
    scorers: list[_Scorer] | None = None
    model_roles: dict[str, Any] | None = None


class _Totals(Struct):
    total_samples: int = 0
    scores: list[_Scorer] = []


class _Log(Struct):
    eval: _Eval
    status: str = "unfinished"
    results: _Totals | None = None
    samples: list[_LogSample] | None = None


def is_log(content: Mapping[str, Any]) -> bool:
    return isinstance(content.get("eval"), dict) and "status" in content


def read_log(content: Mapping[str, Any], selection: Selection) -> Results:
    log = convert(content, _Log)
    return _results(log, log.samples or [], selection)


def read_archive(path: Path, selection: Selection) -> Results:
    # Until a run ends there is no header, only the journal's first entry.
    heads = ("header.json", "_journal/start.json")
    logs, samples = {}, []
    for name, content in json_members(path, (*heads, "samples/")):
        if name in heads:
            logs[name] = convert(content, _Log, name)
        else:
            samples.append(convert(content, _LogSample, name))
    if not logs:
        raise InputError("is a zip, but not an Inspect log; save a workbook as .xlsx, and unpack others")
    return _results(logs.get(heads[0]) or logs[heads[1]], samples, selection)


def _results(log: _Log, samples: list[_LogSample], selection: Selection) -> Results:
    samples = list({(sample.id, sample.epoch): sample for sample in samples}.values())
    graded = [dict(_values(sample)) for sample in samples]
    if not any(graded):
        ids = some([str(sample.id) for sample in samples])
        raise InputError(f"has no scores (samples: {ids or 'none'}); score the log with `inspect score`")
    scorer = choose((name for named in graded for name in named), selection.scorer, "scorer", "--scorer")
    written = [named.get(scorer, nan) for named in graded]
    scores = values.numbers(
        [_LETTERS.get(value, value) if isinstance(value, str) else value for value in written],
        lambda row: f"sample {samples[row].id}, scorer {scorer}",
    )
    rows = [
        Sample(
            name=str(sample.id),
            content=_content(sample),
            expected=_target(sample),
            score=score,
            metadata=sample.metadata or {},
            cost=sample.model_usage.get(log.eval.model, _Usage()).total_cost,  # the grader's is left out
            latency=sample.working_time or sample.total_time,
            failed=bool(sample.error),
        )
        for sample, score in zip(samples, scores.tolist(), strict=True)
    ]
    about = {"system": log.eval.model, "scorer": scorer, "judge": _judge(log, scorer)}
    return gather(rows, selection, format="Inspect", gaps=list(_gaps(log, samples)), **about)


def _values(sample: _LogSample) -> Iterator[tuple[str, Any]]:
    for name, score in (sample.scores or {}).items():
        parts = score.value if isinstance(score.value, dict) else {None: score.value}
        ungraded = str(score.explanation).startswith(_NO_GRADE)
        for part, value in parts.items():
            yield name if part is None else f"{name}.{part}", nan if ungraded else value


def _content(sample: _LogSample) -> str:
    """Messages get a fresh id in every run, and choices may be shuffled."""
    asked = sample.input
    said = asked if isinstance(asked, str) else [[turn.get("role"), turn.get("content")] for turn in asked]
    return digest([said, sorted(sample.choices or [])])


def _target(sample: _LogSample) -> str:
    letters = {chr(ord("A") + index): choice for index, choice in enumerate(sample.choices or [])}
    targets = sample.target if isinstance(sample.target, list) else [sample.target]
    return digest(sorted(letters.get(str(target), str(target)) for target in targets))


def _judge(log: _Log, scorer: str) -> str:
    """The scorer, its settings and its model. A grader that is given no model uses the one on trial."""
    described = [*(log.eval.scorers or []), *(log.results.scores if log.results else [])]
    found = next((each for each in described if each.name.split("/")[-1] == scorer.split(".")[0]), None)
    options = (found.options or found.params or {}) if found else {}
    grader = (log.eval.model_roles or {}).get(options.get("model_role") or "grader")
    if scorer.startswith("model_graded") and not options.get("model") and grader is None:
        grader = log.eval.model
    return digest([scorer, options, grader])


def _gaps(log: _Log, samples: list[_LogSample]) -> Iterator[str]:
    if log.status != "success":
        yield f"log's status is {log.status!r}"
    ids = log.eval.dataset.sample_ids or []
    planned = max(len(ids) * (log.eval.config.epochs or 1), log.results.total_samples if log.results else 0)
    if len(samples) < planned:
        present = {sample.id for sample in samples}
        absent = some([str(name) for name in ids if name not in present])
        yield f"log holds {len(samples):,} of {counted(planned, 'sample')}" + (absent and f" (not {absent})")
