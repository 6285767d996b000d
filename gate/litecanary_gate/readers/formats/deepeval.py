"""DeepEval's test runs."""

from collections.abc import Mapping
from math import nan
from pathlib import Path
from typing import Any

from msgspec import Struct

from litecanary.common.hashing import digest
from litecanary_gate.readers.samples import Sample, convert, gather
from litecanary_gate.results import Results, Selection, choose

_OVERALL = "success"


class _MetricData(Struct, rename="camel"):
    name: str
    success: bool | None = None
    score: float | None = None
    threshold: float | None = None
    strict_mode: bool | None = None
    evaluation_model: str | None = None
    error: str | None = None


class _Span(Struct, rename="camel"):
    metrics_data: list[_MetricData] | None = None


class _Case(Struct, rename="camel"):
    name: str
    input: Any = None
    scenario: str | None = None
    turns: list[dict[str, Any]] | None = None
    expected_output: Any = None
    success: bool | None = None
    metrics_data: list[_MetricData] | None = None
    trace: dict[str, Any] | None = None
    tags: list[str] | None = None
    metadata: dict[str, Any] | None = None
    additional_metadata: dict[str, Any] | None = None
    # The system's own; `evaluationCost` and `runDuration` are the judge's.
    token_cost: float | None = None
    completion_time: float | None = None


class _TestRun(Struct, rename="camel"):
    test_cases: list[_Case] = []
    conversational_test_cases: list[_Case] = []
    test_passed: int | None = None
    test_failed: int | None = None


def is_run(content: Mapping[str, Any]) -> bool:
    return not content.keys().isdisjoint(("testRunData", "testCases", "conversationalTestCases"))


def read_run(path: Path, content: Mapping[str, Any], selection: Selection) -> Results:
    run = convert(content.get("testRunData", content), _TestRun)
    cases = run.test_cases + run.conversational_test_cases
    metrics = [metric for case in cases for metric in case.metrics_data or []]
    scorer = choose(
        [_OVERALL, *(m.name for m in metrics)], selection.scorer or _OVERALL, "scorer", "--scorer"
    )
    judges = {
        digest([m.name, m.threshold, m.strict_mode, m.evaluation_model])
        for m in metrics
        if scorer in (_OVERALL, m.name) and not m.error
    }
    reported = (run.test_passed or 0) + (run.test_failed or 0)
    return gather(
        [_sample(case, scorer) for case in cases],
        selection,
        format="DeepEval",
        system=path.stem,
        scorer=scorer,
        judge=digest(sorted(judges)),
        gaps=[f"holds {len(cases):,} of the {reported:,} cases that it reports"]
        if reported > len(cases)
        else [],
    )


def _trace_metrics(trace: dict[str, Any]) -> list[_MetricData]:
    """Metrics on an agent's steps count towards its case's success too."""
    groups = [[trace], *(spans or [] for name, spans in trace.items() if name.endswith("Spans"))]
    spans = [span for group in convert(groups, list[list[_Span]], "trace") for span in group]
    return [metric for span in spans for metric in span.metrics_data or []]


def _sample(case: _Case, scorer: str) -> Sample:
    """Scored by `success`, since lower is better for some metrics' scores."""
    metrics = [metric for metric in case.metrics_data or [] if scorer in (_OVERALL, metric.name)]
    if scorer == _OVERALL:
        metrics += _trace_metrics(case.trace or {})
    success = case.success if scorer == _OVERALL else next((metric.success for metric in metrics), None)
    # A judge that broke down has said nothing of the answer, unless another metric failed it anyway.
    unjudged = any(m.error for m in metrics) and not any(m.success is False and not m.error for m in metrics)
    opening = next((turn.get("content") for turn in case.turns or [] if turn.get("role") == "user"), None)
    return Sample(
        name=case.name,
        content=digest(case.input or case.scenario or opening),
        expected=digest(case.expected_output),
        score=nan if success is None or unjudged else float(success),
        metadata={"tags": case.tags} | (case.additional_metadata or {}) | (case.metadata or {}),
        cost=case.token_cost,
        latency=case.completion_time,
    )
