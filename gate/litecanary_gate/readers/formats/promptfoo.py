"""promptfoo's results as JSON or JSON Lines."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from math import nan
from typing import Any

from msgspec import Struct, field

from litecanary.common.hashing import digest
from litecanary_gate.readers.samples import Sample, convert, gather
from litecanary_gate.readers.tabular import values
from litecanary_gate.results import Results, Selection, choose
from litecanary_gate.text import brief

_ERROR = 2  # a `failureReason`; 1 is a failed assertion
# How a grader's own failure opens, where promptfoo does not mark it: in older releases, and in CSV.
_GRADER_FAILURE = re.compile(
    r"Could not (?:extract JSON from|perform remote grading)|[\w-]+ produced malformed response"
    r"|API (?:call )?error\b|Error parsing output|No output$|No embedding returned",
)


class _GradingResult(Struct, rename="camel"):
    passed: bool | None = field(name="pass", default=None)
    reason: Any = None
    assertion: dict[str, Any] | None = None
    metadata: dict[str, Any] | None = None
    component_results: "list[_GradingResult | None] | None" = None

    def parts(self) -> "Iterator[_GradingResult]":
        """Itself, and every assertion below it."""
        yield self
        for component in filter(None, self.component_results or ()):
            yield from component.parts()

    def grader_failed(self) -> bool:
        marked = (self.metadata or {}).get("graderError")
        return bool(marked) or (not self.passed and is_grader_failure(str(self.reason)))

    def metric(self) -> Any:
        return (self.assertion or {}).get("metric")


class _Test(Struct):
    threshold: float | None = None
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
    grading_result: _GradingResult | None = None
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
    samples = [_sample(row, scorer, selection) for row in rows]
    return gather(samples, selection, format="promptfoo", system=name, scorer=scorer)


def system_names(names: list[str]) -> list[str]:
    """Two providers may have one id and no label, and differ only in their settings."""
    counts = Counter(names)
    return [name if counts[name] == 1 else f"{name} ({number})" for number, name in enumerate(names, 1)]


def choose_scorer(named: Iterable[str], selection: Selection) -> str:
    """promptfoo's own verdict on a test is `pass`; its weighted `score` and named metrics are on request."""
    return choose(["pass", "score", *named], selection.scorer or "pass", "scorer", "--scorer")


def is_grader_failure(reason: str) -> bool:
    return bool(_GRADER_FAILURE.match(reason.strip()))


def example_name(description: str | None, variables: Mapping[str, Any]) -> str:
    return (
        description or brief(" | ".join(values.text(variables[name]) for name in sorted(variables))) or "test"
    )


def _summary(content: Mapping[str, Any]) -> Mapping[str, Any]:
    """The command line wraps what the library returns."""
    inner = content.get("results")
    return inner if isinstance(inner, dict) else content


def _ungraded(row: _Result, scorer: str) -> bool:
    """A grader failed, so that this score says nothing of the answer."""
    parts = list(row.grading_result.parts()) if row.grading_result else []
    if scorer not in ("pass", "score"):
        parts = [part for part in parts if part.metric() == scorer] or parts
    if not any(part.grader_failed() for part in parts):
        return False
    # Where every assertion must pass, one that the answer really failed settles the test.
    assertions = parts[1:]
    all_needed = row.test_case.threshold is None and not any(part.component_results for part in assertions)
    really_failed = any(part.passed is False and not part.grader_failed() for part in assertions)
    return not (scorer == "pass" and all_needed and really_failed)


def _sample(row: _Result, scorer: str, selection: Selection) -> Sample:
    test = row.test_case
    variables = row.vars if test.vars is None else test.vars
    # A failed assertion sets `error` too. Older files tell the two apart only by the missing grade.
    no_grade = bool(row.error) and row.grading_result is None
    error = no_grade if row.failure_reason is None else row.failure_reason == _ERROR
    response = row.response or {}
    # An error that comes after the provider has answered is the grader's.
    failed = error and (not response.get("output") or bool(response.get("error")))
    score = {**(row.named_scores or {}), "pass": float(row.success), "score": row.score}.get(scorer)
    cached = response.get("cached")
    named = {name: variables[name] for name in selection.fields.values() if name in variables}
    return Sample(
        name=example_name(test.description, variables),
        content=digest(variables),
        expected=digest([test.assertions or [], (test.options or {}).get("provider")]),
        score=0.0 if failed else nan if score is None or error or _ungraded(row, scorer) else score,
        metadata=named | (test.metadata or {}),
        cost=row.cost or None,  # 0 stands for an unknown price
        latency=None if cached or row.latency_ms is None else row.latency_ms / 1000,
        failed=failed,
    )
