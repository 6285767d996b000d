"""A report as GitHub's Markdown. What people typed stays text."""

from collections.abc import Iterable, Sequence

from litecanary.common.durations import format_time
from litecanary.common.markdown import escaped
from litecanary.models.check_result import CheckResult
from litecanary.reporting import checks, history
from litecanary.reporting.plots import TEXT_LEGEND, readings_of, text_plot
from litecanary.reporting.report import RolloutReport, Section, background, outcome, whole_policy


def markdown_report(report: RolloutReport) -> str:
    blocks = [f"# {_text(report.title)}", *_section(outcome(report)), *_checks(report)]
    for section in background(report):
        blocks += _section(section)
    if (policy := whole_policy(report)).rows:
        blocks += _folded(policy.title, [_table(["Key", "Value"], policy.rows)])
    steps = (
        [format_time(step.at), history.short_headline(step), history.sender(step), history.reason(step)]
        for step in report.steps
    )
    blocks += ["## Steps", _table(["Time", "Step", "By", "Reason"], steps)]
    return "\n\n".join([*blocks, f"Written by litecanary at {format_time(report.written_at)}."])


def _checks(report: RolloutReport) -> list[str]:
    rollout = report.rollout
    if not (results := checks.by_importance(rollout)):
        return ["## Checks", "None ran."]
    rows = ([*checks.cells(check), "; ".join(checks.remarks(check, rollout))] for check in results)
    blocks = ["## Checks", _table([*map(str.capitalize, checks.HEADER), "Remarks"], rows)]
    if any(check.is_widened for check in results):
        blocks.append(checks.WHY_TWO_LIMITS)
    plots = [block for check in results for block in _plot(check, report)]
    return blocks + (_folded("Plots", [TEXT_LEGEND, *plots]) if plots else [])


def _plot(check: CheckResult, report: RolloutReport) -> list[str]:
    if not (readings := readings_of(check, report.rollout, report.timeline, report.written_at)):
        return []
    return [f"### {_text(check.title)}", "\n".join(["```text", *text_plot(check, readings), "```"])]


def _section(section: Section) -> list[str]:
    items = (f"- **{_text(label)}:** {_text(text)}" for label, text in section.rows)
    return [f"## {section.title}", "\n".join(items)]


def _folded(title: str, blocks: list[str]) -> list[str]:
    return [f"<details><summary>{title}</summary>", *blocks, "</details>"]


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *(list(map(_text, row)) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _text(text: str) -> str:
    return "<br>".join(escaped(text).splitlines())
