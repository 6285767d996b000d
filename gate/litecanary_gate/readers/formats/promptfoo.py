"""promptfoo's results as JSON or JSON Lines."""

from collections import Counter
from collections.abc import Iterable, Mapping
from math import nan
from typing import Any

from msgspec import Struct, field

from litecanary.common.hashing import digest
from litecanary_gate.readers.samples import Sample, convert, gather
from litecanary_gate.readers.tabular import values
from litecanary_gate.results import Results, Selection, choose
from litecanary_gate.text import brief

_ERROR = 2  # a `failureReason`; 1 is a failed assertion


class _Test(Struct):
    description: str | None = None
    vars: dict[str, Any] | None = None
    metadata: dict[str, Any] | None = None
    options: dict[str, Any] | None = None
    assertions: list[Any] | None = field(name="assert", default=None)


class _Result(Struct, rename="camel"):
    success: bool
    provider: dict[str, Any]
    prompt: dict[str, Any]
    prompt_idx: int | None = None
    test_case: _Test = field(default_factory=_Test)
    vars: dict[str, Any] = {}
    score: float | None = None
    named_scores: dict[str, float | None] | None = None
    response: dict[str, Any] | None = None
    grading_result: Any = None
    failure_reason: int | None = None
    error: Any = None
    cost: float | None = None
    latency_ms: float | None = None

    def system(self) -> tuple[int, str]:
        provider = self.provider.get("label") or self.provider.get("id")
        return (
            self.prompt_idx or 0,
            f"[{provider}] {self.prompt.get('label') or self.prompt.get('display', '')}",
        )


def is_row(content: Mapping[str, Any]) -> bool:
    return {"success", "provider", "prompt", "vars"} <= content.keys()


def is_document(content: Mapping[str, Any]) -> bool:
    summary = _summary(content)
    return isinstance(summary.get("results"), list) and "stats" in summary


def read_document(content: Mapping[str, Any], selection: Selection) -> Results:
    summary = _summary(content)
    results = read_rows(enumerate(summary["results"], 1), selection, "result")
    stats = convert(summary["stats"], dict[str, Any], "stats")
    reported = sum(convert(stats.get(name, 0), int, "stats") for name in ("successes", "failures", "errors"))
    if reported > len(summary["results"]):
        results.gaps.append(f"holds {len(summary['results']):,} of the {reported:,} results that it reports")
    return results


def read_rows(objects: Iterable[tuple[int, Any]], selection: Selection, place: str = "line") -> Results:
    rows = [convert(content, _Result, f"{place} {number}") for number, content in objects]
    systems = sorted({row.system() for row in rows})
    names = system_names([name for _, name in systems])
    name = choose(names, selection.system, "system", selection.system_option) if rows else ""
    rows = [row for row in rows if row.system() == systems[names.index(name)]]
    scorer = choose_scorer((name for row in rows for name in row.named_scores or ()), selection)
    answers = [_answer(row, scorer, selection) for row in rows]
    return gather(answers, selection, format="promptfoo", system=name, scorer=scorer)


def system_names(names: list[str]) -> list[str]:
    """Two providers may have one id and no label, and differ only in their settings."""
    counts = Counter(names)
    return [name if counts[name] == 1 else f"{name} ({number})" for number, name in enumerate(names, 1)]


def choose_scorer(named: Iterable[str], selection: Selection) -> str:
    """promptfoo's own verdict on a test is `pass`; its weighted `score` and named metrics are on request."""
    return choose(["pass", "score", *named], selection.scorer or "pass", "scorer", "--scorer")


def example_name(description: str | None, variables: Mapping[str, Any]) -> str:
    return (
        description or brief(" | ".join(values.text(variables[name]) for name in sorted(variables))) or "test"
    )


def _summary(content: Mapping[str, Any]) -> Mapping[str, Any]:
    """The command line wraps what the library returns."""
    inner = content.get("results")
    return inner if isinstance(inner, dict) else content


def _answer(row: _Result, scorer: str, selection: Selection) -> Sample:
    test = row.test_case
    variables = row.vars if test.vars is None else test.vars
    # A failed assertion sets `error` too. Older files tell the two apart only by the missing grade.
    ungraded = bool(row.error) and row.grading_result is None
    failed = ungraded if row.failure_reason is None else row.failure_reason == _ERROR
    score = {**(row.named_scores or {}), "pass": float(row.success), "score": row.score}.get(scorer)
    cached = (row.response or {}).get("cached")
    named = {name: variables[name] for name in selection.fields.values() if name in variables}
    return Sample(
        name=example_name(test.description, variables),
        content=digest(variables),
        expected=digest([test.assertions or [], (test.options or {}).get("provider")]),
        score=0.0 if failed else nan if score is None else score,
        metadata=named | (test.metadata or {}),
        cost=row.cost or None,  # 0 stands for an unknown price
        latency=None if cached or row.latency_ms is None else row.latency_ms / 1000,
        failed=failed,
    )
