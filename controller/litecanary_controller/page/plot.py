"""The geometry of one check's plot: its interval closing on its limit over time."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from litecanary.aliases import Rollout
from litecanary.timeline import Reading, Timeline
from litecanary.verdicts import CheckResult
from litecanary_controller.columns import Floats
from litecanary_controller.page.wording import share

LEFT, RIGHT, TOP, BOTTOM = 44, 354, 16, 126  # of the drawing, in a view box of 360 by 144
LABEL_WIDTH, LABEL_HEIGHT = 34, 12


class Label(NamedTuple):
    at: float
    text: str


class Plot(NamedTuple):
    """Shapes are SVG point lists."""

    interval: str
    estimate: str
    limit: str
    beyond: str  # the side of the limit that is too bad
    latest: tuple[float, float]
    levels: list[Label]
    weights: list[Label]
    seconds: float


def plot_of(check: CheckResult, rollout: Rollout, timeline: Timeline, now: float) -> Plot | None:
    """None until the check has an estimate."""
    if check.estimate is None:
        return None
    points = timeline.points if timeline.rollout == rollout.id else []
    seconds = max((rollout.ended_at or now) - rollout.started_at, 1e-3)
    latest = Reading(check.estimate, *(check.interval or (None, None)), check.limit)
    readings = [(point.at, point.checks[check.name]) for point in points if check.name in point.checks]
    readings.append((rollout.started_at + seconds, latest))
    at, estimate, low, high, limit = np.array(
        [(at, one.estimate, one.low, one.high, one.limit) for at, one in readings], np.float64
    ).T
    bottom, top = _extent(estimate, low, high, limit)

    def across(moments: Floats) -> Floats:
        return np.interp(moments - rollout.started_at, (0, seconds), (LEFT, RIGHT))

    def up(values: Floats) -> Floats:
        return np.interp(values, (bottom, top), (BOTTOM, TOP))

    x = across(at)
    steps = _points(np.repeat(x, 2)[1:], np.repeat(up(limit), 2)[:-1])
    known = x[~np.isnan(limit)]
    edge = np.full(2, BOTTOM if (check.limit or 0) < 0 else TOP)
    changes = [
        point for before, point in pairwise([None, *points]) if not before or before.weight != point.weight
    ]
    if not rollout.phase.live:
        changes = [point for point in changes if point.at < rollout.started_at + seconds]
    levels = np.array([check.limit or 0, 0, top, bottom])
    return Plot(
        interval=_points(np.concatenate([x, x[::-1]]), up(np.concatenate([high, low[::-1]]))),
        estimate=_points(x, up(estimate)),
        limit=steps,
        beyond=f"{steps} {_points(known[[-1, 0]], edge)}" if len(known) else "",
        latest=(RIGHT, round(up(estimate)[-1], 1)),
        levels=_spaced(up(levels), [_level(value, check) for value in levels], LABEL_HEIGHT),
        weights=_spaced(
            across(np.array([point.at for point in reversed(changes)])),
            [share(point.weight) for point in reversed(changes)],
            LABEL_WIDTH,
        ),
        seconds=seconds,
    )


def _extent(estimate: Floats, low: Floats, high: Floats, limit: Floats) -> tuple[float, float]:
    """Room for the limit, zero and the later readings: the first intervals would dwarf the rest."""
    later = np.concatenate(
        [values[len(values) // 3 :] for values in (estimate, low, high)] + [limit, np.zeros(1)]
    )
    later = later[np.isfinite(later)]
    padding = 0.15 * np.ptp(later) or 0.01
    return later.min() - padding, later.max() + padding


def _points(x: Floats, y: Floats) -> str:
    known = ~np.isnan(y)
    return " ".join(map("{:.1f},{:.1f}".format, x[known].tolist(), y[known].tolist()))


def _spaced(places: Floats, texts: list[str], room: float) -> list[Label]:
    """Where labels would overlap, the earlier in the list stays."""
    kept: list[Label] = []
    for place, text in zip(places.round(1).tolist(), texts, strict=True):
        if all(abs(place - label.at) >= room for label in kept):
            kept.append(Label(place, text))
    return kept


def _level(value: float, check: CheckResult) -> str:
    if value == 0 or check.scale == "count":
        return f"{value:.0f}"
    return {"difference": f"{value * 100:+.1f}", "relative": f"{value:+.0%}", "level": f"{value:.0%}"}[
        check.scale
    ]
