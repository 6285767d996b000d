"""A comparison's report for the terminal."""

from rich.text import Text

from litecanary.analysis.checks.base import UNPROVED
from litecanary.common.wording import counted
from litecanary_gate.comparison.report import ComparisonReport
from litecanary_gate.output.rendering import COLOURS, check_table, conclusion
from litecanary_gate.text import plain


def terminal(report: ComparisonReport, width: int = 120) -> Text:
    text, is_ranked = Text(), len(report.candidates) > 1
    for found in report.candidates:
        text.append(plain(f"{found.version.name} against {report.baseline.name}: {found.summary()}") + "\n\n")
        text.append(check_table(found.measured, width))
        # INCONCLUSIVE in the table already says UNPROVED.
        details = [f"{one.name}: {one.detail}" for one in found.measured if one.detail not in ("", UNPROVED)]
        lines = filter(None, (*details, found.left_to_live(), *found.notes))
        text.append("\n" + "".join(f"{plain(line)}\n" for line in lines) + "\n")
    spend = f"{counted(report.calls, 'call')}, ${report.spent:,.2f}. The answers side by side: {report.page}"
    for line in filter(None, (report.self_disagreement(), *report.notes, spend)):
        text.append(f"{plain(line)}\n")
    for place, found in enumerate(report.candidates, 1):
        name = f"{place}. {found.version.name}: " if is_ranked else ""
        text.append(
            f"\n{plain(name + conclusion(found.verdict, found.checks))}", f"bold {COLOURS[found.verdict]}"
        )
        text.append(f"\n{plain(found.advice)}" + (found.command and f"\n  {plain(found.command)}"))
    return text
