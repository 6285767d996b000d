"""How a check's interval closed on its limit over time, ready to be drawn."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from litecanary.common.durations import format_duration
from litecanary.models.check_result import CheckResult
from litecanary.models.rollout import Rollout
from litecanary.models.timeline import Estimate, Point, Timeline

Values = NDArray[np.float64]  # NaN where there was no reading

TEXT_ROWS, TEXT_COLUMNS = 9, 60
TEXT_LEGEND = "● is the estimate, ░ its interval and ┄ the limit."
_POSSIBLE = {"difference": (-1, 1), "relative": (-1, np.inf), "level": (0, 1), "count": (0, np.inf)}


class Readings(NamedTuple):
    start: float
    end: float
    points: list[Point]
    moments: Values
    estimate: Values
    low: Values
    high: Values
    limit: Values
    bottom: float  # of the axis
    top: float


def readings_of(check: CheckResult, rollout: Rollout, timeline: Timeline, now: float) -> Readings | None:
    """None until the check has an estimate, and for errors on another scale than their timeline's."""
    if check.estimate is None or (check.name, check.scale) == ("errors", "level"):
        return None
    start = rollout.started_at
    end = max(rollout.ended_at or now, start + 1e-3)
    points = [point for point in timeline.points if timeline.rollout == rollout.id and point.at < end]
    readings = [(point.at, point.checks[check.name]) for point in points if check.name in point.checks]
    readings.append((end, Estimate.of(check)))
    moments, estimate, low, high, limit = np.array(
        [(at, one.estimate, one.low, one.high, one.limit) for at, one in readings], np.float64
    ).T
    bottom, top = np.clip(_extent(estimate, low, high, limit), *_POSSIBLE[check.scale]).tolist()
    return Readings(start, end, points, moments, estimate, low, high, limit, bottom, top)


def axis_label(value: float, check: CheckResult) -> str:
    """At most six characters."""
    if value == 0:
        return "0"
    if check.scale == "level":
        return f"{value:.0%}"
    if check.scale == "difference":
        return f"{value * 100:+.1f}"
    if check.scale == "count":
        return _short(value)
    return f"{value:+.0%}" if value < 9.99 else f"×{_short(1 + value)}"


def text_plot(check: CheckResult, readings: Readings) -> list[str]:
    """For Markdown, whose viewers drop inline images."""
    times = np.linspace(readings.start, readings.end, TEXT_COLUMNS)
    # A column shows the next reading, so the last shows the result.
    taken = np.searchsorted(readings.moments, times).clip(max=len(readings.moments) - 1)

    def rows(values: Values) -> Values:
        return np.interp(values, (readings.bottom, readings.top), (TEXT_ROWS - 1, 0)).round()

    row = np.arange(TEXT_ROWS)[:, None]
    estimate, low, high, limit = (
        rows(values[taken]) for values in (readings.estimate, readings.low, readings.high, readings.limit)
    )
    cells = np.select([row == estimate, row == limit, (high <= row) & (row <= low)], ["●", "┄", "░"], " ")
    cells[:, times < readings.moments[0] - (times[1] - times[0])] = " "
    levels = np.array([readings.top, readings.bottom, 0, check.limit or 0])
    labels = {int(at): axis_label(level, check) for at, level in zip(rows(levels), levels, strict=True)}
    later = f"{format_duration(readings.end - readings.start)} later"
    return [
        *(f"{labels.get(index, ''):>6} │{''.join(line)}".rstrip() for index, line in enumerate(cells)),
        f"{'':8}start{later:>{TEXT_COLUMNS - 5}}",
    ]


def _short(number: float) -> str:
    return f"{number:.0f}" if number < 99_999 else f"{number:.0e}".replace("+0", "").replace("+", "")


def _extent(estimate: Values, low: Values, high: Values, limit: Values) -> tuple[float, float]:
    """Room for the limit, zero and the later readings: the first intervals would dwarf the rest."""
    later = [values[len(values) // 2 :] for values in (estimate, low, high)]
    shown = np.concatenate([*later, limit, np.zeros(1)])
    shown = shown[np.isfinite(shown)]
    padding = 0.15 * np.ptp(shown) or 0.01
    # A ratio that is far up would otherwise be padded far below anything that it showed.
    return shown.min() - min(padding, 0.25), shown.max() + padding
