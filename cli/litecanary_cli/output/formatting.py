"""States and transitions as plain lines."""

from collections.abc import Sequence

from litecanary.models.check_result import CheckResult
from litecanary.models.history import Transition
from litecanary.reporting import checks, history


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def check_cells(check: CheckResult) -> list[str]:
    numbers = [checks.counts(check), check.arms_text(), check.estimate_text(), checks.limits(check)]
    return [check.title, *numbers, checks.verdict(check)]


def transition_lines(step: Transition) -> list[str]:
    return [step.headline(), *history.reason(step).splitlines()]
