"""A report for people: as a terminal table, or as Markdown for a pull request."""

import re
from collections.abc import Iterator, Sequence

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from litecanary.common.markdown import escaped
from litecanary.common.wording import counted
from litecanary.models.check_result import CheckResult, Verdict
from litecanary_gate.output.report import Regression, Report, Run
from litecanary_gate.text import brief, plain, some

BAR_WIDTH = 21
COLOURS = {Verdict.PASS: "green", Verdict.BLOCK: "red", Verdict.INCONCLUSIVE: "yellow"}
_HEADINGS = ("check", "n", "baseline", "candidate", "change [95%]", "limit", "verdict")
_AXIS = "  worse ← │ → better "
_NUMERIC = range(1, 4)


def terminal(report: Report, shown: int = 10, width: int = 120) -> Text:
    text = Text(f"{plain(_title(report))}\n\n").append(check_table(report.checks, width))
    for lines in (list(_explanations(report)), _regressions(report, shown)):
        if lines:
            text.append("\n" + "".join(f"{plain(line)}\n" for line in lines))
    return text.append(
        f"\n{plain(conclusion(report.verdict, report.checks))}", f"bold {COLOURS[report.verdict]}"
    )


def check_table(checks: list[CheckResult], width: int) -> Text:
    """Where the terminal is too narrow for a row, the drawing and the verdict take a line of their own."""
    rows = [_HEADINGS, *map(cells, checks)]
    *widths, last = (max(cell_len(row[column]) for row in rows) for column in range(len(_HEADINGS)))
    beside = sum(widths) + 2 * len(widths) + BAR_WIDTH + 2 + last <= width
    heading = _aligned(_HEADINGS[:-1], widths) + (f"  {_AXIS}  verdict" if beside else "")
    text = Text().append(heading.rstrip() + "\n", "dim")
    for check, (*figures, verdict), bar in zip(checks, rows[1:], bars(checks), strict=True):
        line = _aligned(figures, widths)
        text.append(line if beside else f"{line.rstrip()}\n")
        text.append(f"  {bar:{BAR_WIDTH}}  {verdict}\n", COLOURS[check.verdict])
    return text


def markdown(report: Report, shown: int = 10) -> str:
    lines = [
        f"### litecanary gate: {_escaped(conclusion(report.verdict, report.checks))}",
        "",
        _escaped(_title(report)),
        "",
    ]
    lines += [f"| {' | '.join(_HEADINGS)} | worse ← limit → better |", "|---|--:|--:|--:|---|---|---|---|"]
    for check, bar in zip(report.checks, bars(report.checks), strict=True):
        name, *figures, verdict = cells(check)
        marked = verdict if check.verdict is Verdict.PASS else f"**{verdict}**"
        lines.append(f"| {' | '.join([_escaped(name), *figures, marked, bar and f'`{bar}`'])} |")
    lines += ["", *(f"- {_escaped(line)}" for line in _explanations(report))]
    if listed := _regressions(report, shown):
        lines += ["", f"<details><summary>{listed[0].removesuffix(':')}</summary>", ""]
        lines += [*(f"- {_escaped(line.strip())}" for line in listed[1:]), "", "</details>"]
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()


def bars(checks: list[CheckResult]) -> list[str]:
    """Each interval drawn about its limit, better to the right. Checks of one kind share a scale."""
    drawn = [(_offsets(check), check.scale == "relative") for check in checks]
    reach = {False: 1e-9, True: 1e-9}
    for offsets, relative in drawn:
        # One tiny slice's vast interval must not squeeze all the others into a dot.
        reach[relative] = min(max([reach[relative], *map(abs, offsets)]), 1.0 if relative else 0.25)
    return [_bar(offsets, reach[relative]) if offsets else "" for offsets, relative in drawn]


def _offsets(check: CheckResult) -> list[float]:
    if check.interval is None or check.estimate is None or check.limit is None:
        return []
    sign = -1 if check.limit > 0 and check.scale != "level" else 1  # the limit is on the worse side
    return sorted(sign * (value - check.limit) for value in (*check.interval, check.estimate))


def _bar(offsets: list[float], reach: float) -> str:
    half = BAR_WIDTH // 2
    # The limit has a cell to itself, so a bar touches it only if the interval spans it.
    low, estimate, high = (
        half + (1 if offset >= 0 else -1) * max(1, round(abs(offset) / reach * half)) for offset in offsets
    )
    drawn = ["━" if low <= cell <= high else "·" for cell in range(BAR_WIDTH)]
    drawn[0], drawn[-1] = "<" if low < 0 else drawn[0], ">" if high >= BAR_WIDTH else drawn[-1]
    drawn[half] = "┿" if low < half < high else "│"
    if 0 <= estimate < BAR_WIDTH:
        drawn[estimate] = "●"
    return "".join(drawn)


def cells(check: CheckResult) -> tuple[str, ...]:
    candidate, _, baseline = check.arms_text().partition(" vs ")
    change = "" if check.estimate is None else check.estimate_text().replace(" points", "")
    sign = "+" if (check.limit or 0) > 0 else "-"
    limit = check.limit_text().replace("margin ", sign).removeprefix("limit ")
    return (
        brief(check.name, 46),
        f"{check.counts['candidate']:,}" if check.counts else "",
        baseline,
        candidate,
        f"{change} failed" if check.scale == "count" else change.removeprefix(candidate).strip(),
        limit,
        check.verdict if check.enforced else f"{check.verdict} (watched)",
    )


def _aligned(row: Sequence[str], widths: list[int]) -> str:
    return "  ".join(
        cell.rjust(width) if column in _NUMERIC else set_cell_size(cell, width)
        for column, (cell, width) in enumerate(zip(row, widths, strict=True))
    )


def _title(report: Report) -> str:
    runs = report.candidate, report.baseline
    # Two files of one name, or two prompts on one model, are told apart by their paths.
    names = [
        run.source if runs[0].system == runs[1].system and run.source else brief(run.system) for run in runs
    ]
    size = counted(report.examples, "example")
    if report.clusters:
        size += f" in {counted(report.clusters, 'cluster')}"
    if report.complete and report.candidate.rows > report.examples:
        size += f", with {report.candidate.rows / report.examples:.3g} repeats"
    return f"{names[0]} against {names[1]}: {size}{_scored_by(*runs)}"


def _scored_by(*runs: Run) -> str:
    named = [run for run in runs if run.scorer.casefold() not in ("score", run.system.casefold())]
    scorers = dict.fromkeys(run.scorer for run in named)
    return f", scored by {' and '.join(map(brief, scorers))}" if scorers else ""


def _explanations(report: Report) -> Iterator[str]:
    yield from (f"{check.name}: {check.detail}" for check in report.checks if check.detail)
    rule = report.policy.latency
    for check in report.checks:
        if check.name == "latency" and check.interval:
            slack = (
                f", where up to {rule.slack:g} s more is allowed" if check.limit != rule.max_increase else ""
            )
            yield f"Latency is compared at p{rule.quantile * 100:g}{slack}."
    yield from report.notes


def _regressions(report: Report, shown: int) -> list[str]:
    if not report.worse:
        return []
    listed = report.regressions[:shown]
    heading = f"{counted(report.worse, 'example')} got worse and {report.better:,} better"
    more = [f"  and {report.worse - len(listed):,} more"] if 0 < len(listed) < report.worse else []
    return [heading + (":" if listed else ""), *map(_regression, listed), *more]


def _regression(example: Regression) -> str:
    about = ", ".join(filter(None, (brief(example.slice or ""), "must pass" if example.must_pass else "")))
    return f"  {example.baseline:.3g} → {example.candidate:.3g}  {brief(example.id)}" + (
        about and f" ({about})"
    )


def conclusion(verdict: Verdict, checks: list[CheckResult]) -> str:
    deciding = [check.name for check in checks if check.enforced and check.verdict is verdict]
    return "PASS" if verdict is Verdict.PASS else f"{verdict} on {some(deciding, 3)}"


def _escaped(text: str) -> str:
    return escaped(plain(text))
