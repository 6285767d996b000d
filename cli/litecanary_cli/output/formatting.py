"""Tables and transitions as plain lines."""

from collections.abc import Sequence

from litecanary.models.history import Transition
from litecanary.reporting import history


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def transition_lines(step: Transition) -> list[str]:
    return [step.headline(), *history.reason(step).splitlines()]
