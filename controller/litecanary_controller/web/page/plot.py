"""The geometry of one check's plot: its interval closing on its limit over time."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from litecanary.models.check_result import CheckResult
from litecanary.models.rollout import Rollout
from litecanary.models.timeline import Timeline
from litecanary.reporting.plots import Values, axis_label, readings_of
from litecanary.reporting.stages import percent

LEFT, RIGHT, TOP, BOTTOM = 48, 354, 16, 126  # of the drawing, in a view box of 360 by 144
LABEL_WIDTH, LABEL_HEIGHT = 34, 11


class Label(NamedTuple):
    at: float
    text: str


class Limit(NamedTuple):
    line: str
    beyond: str  # the side of it that is too bad


class Plot(NamedTuple):
    """Shapes are SVG point lists."""

    interval: str
    estimate: str
    limits: list[Limit]
    latest: tuple[float, float]
    levels: list[Label]
    weights: list[Label]
    seconds: float


def plot_of(check: CheckResult, rollout: Rollout, timeline: Timeline, now: float) -> Plot | None:
    """None until the check has an estimate."""
    if not (readings := readings_of(check, rollout, timeline, now)):
        return None
    start, end, points, moments, estimate, low, high, limit, bottom, top = readings

    def across(times: Values) -> Values:
        return np.interp(times, (start, end), (LEFT, RIGHT))

    def up(values: Values) -> Values:
        return np.interp(values, (bottom, top), (BOTTOM, TOP))

    x = across(moments)
    steps = [next(run) for _, run in groupby(points, lambda point: point.weight)][::-1]
    levels = np.array([check.limit or 0, 0, top, bottom])
    return Plot(
        interval=_points(np.concatenate([x, x[::-1]]), up(np.concatenate([high, low[::-1]]))),
        estimate=_points(x, up(estimate)),
        limits=list(_limits(x, up(limit), np.sign(limit))),
        latest=(RIGHT, round(up(estimate)[-1], 1)),
        levels=_spaced(up(levels), [axis_label(value, check) for value in levels], LABEL_HEIGHT),
        weights=_spaced(
            across(np.array([step.at for step in steps])),
            [percent(step.weight) for step in steps],
            LABEL_WIDTH,
        ),
        seconds=end - start,
    )


def _limits(x: Values, y: Values, signs: Values) -> Iterator[Limit]:
    """One for each stretch on one side of zero: a check with two limits reports the nearer."""
    step_x, step_y = np.append(np.repeat(x, 2)[1:], RIGHT), np.repeat(y, 2)
    known = np.flatnonzero(~np.isnan(y)).tolist()
    for sign, run in groupby(known, signs.__getitem__):
        indexes = list(run)
        stretch = slice(2 * indexes[0], 2 * indexes[-1] + 2)
        line = _points(step_x[stretch], step_y[stretch])
        edge = _points(step_x[stretch][[-1, 0]], np.full(2, BOTTOM if sign < 0 else TOP))
        yield Limit(line, f"{line} {edge}")


def _points(x: Values, y: Values) -> str:
    known = ~np.isnan(y)
    return " ".join(map("{:.1f},{:.1f}".format, x[known].tolist(), y[known].tolist()))


def _spaced(places: Values, texts: list[str], room: float) -> list[Label]:
    """Where labels would overlap, the earlier in the list stays."""
    kept: list[Label] = []
    for place, text in zip(places.round(1).tolist(), texts, strict=True):
        if text and all(abs(place - label.at) >= room for label in kept):
            kept.append(Label(place, text))
    return kept
