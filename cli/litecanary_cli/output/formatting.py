"""States and transitions as plain lines."""

from collections.abc import Sequence

from litecanary.models.check_result import CheckResult
from litecanary.models.history import Transition


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def check_cells(check: CheckResult) -> list[str]:
    counts = " / ".join(f"{check.counts[arm]:,}" for arm in ("candidate", "baseline") if arm in check.counts)
    verdict = check.verdict if check.enforced else f"{check.verdict} (not waited for)"
    return [check.name, counts, check.arms_text(), check.estimate_text(), check.limit_text(), verdict]


def transition_lines(step: Transition) -> list[str]:
    return [step.headline(), *step.reason.splitlines()]
