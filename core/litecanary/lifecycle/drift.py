"""Whether an alias has left its own record.

Nothing is randomised here, and real traffic has rhythms and bursts. So the record is not a mean, but the
range that blocks of the same size have covered in the last week or two.
"""

from math import log, sqrt
from typing import NamedTuple

from litecanary.common.durations import DAY
from litecanary.models.answers import BEHAVIOUR, MALFORMED
from litecanary.models.drift import BLOCK_SIZES, Counts, Departure, Extremes, Incident, Series, TimeScale
from litecanary.models.health import ERRORS, REFUSALS

WEEK = 8 * DAY  # with a day to spare, so that a weekly job is never forgotten
YOUNG_SECONDS = 1.1 * DAY  # until then a record has not seen the daily rhythm
YOUNG_SCALES = 2
EVIDENCE = 12.0  # a block at the limit has a chance under exp(-this) of looking so far beyond it
CALM_CALLS = 96  # within the limit, to end a departure
LATEST_BLOCKS = 4
FIRST_ERROR_LIMIT = 0.1  # before there is any record
MOST_FAULTS_EXCUSED = 0.25  # above the usual; no rhythm excuses more
# An incident is expected after two at the same time, so many days ago: daily, on weekdays, or weekly.
RHYTHMS = (1, 2), (1, 7), (3, 7), (7, 14)
FIRST_REPEATS = 1, 3, 7  # days after one on the first day
SAME_TIME = 1800.0  # seconds
MOST_INCIDENTS = 32


class Tolerance(NamedTuple):
    margin: float
    young_margin: float
    calls: int  # that a departure must span: one agent's run can fill a few blocks with its own kind
    blocks: int = 1


TOLERANCES = {
    ERRORS: Tolerance(0.01, 0.05, 32),
    MALFORMED: Tolerance(0.01, 0.05, 64),
    REFUSALS: Tolerance(0.01, 0.05, 64),
    BEHAVIOUR: Tolerance(0.05, 0.25, 128, blocks=2),
}


def room(series: Series) -> int:
    """How many calls `add` can take at once."""
    return BLOCK_SIZES[0] - series.scales[0].filling.size


def add(series: Series, check: str, counts: Counts, now: float) -> None:
    if not series.began_at:
        series.began_at = series.week_began_at = now
    if now - series.week_began_at > WEEK:
        _begin_week(series, now)
    for index, scale in enumerate(series.scales):
        if not scale.filling.size:
            scale.began_at = series.scales[index - 1].began_at if index else now
        scale.filling = counts = scale.filling + counts
        if counts.size < BLOCK_SIZES[index]:
            return
        if index == 0:
            series.latest = [*series.latest, counts][-LATEST_BLOCKS:]
        _take_block(series, check, index, now)


def is_credible(departure: Departure, check: str) -> bool:
    tolerance = TOLERANCES[check]
    return departure.calls >= max(tolerance.calls, tolerance.blocks * BLOCK_SIZES[departure.scale])


def is_over(departure: Departure, check: str) -> bool:
    return departure.calm_calls >= (CALM_CALLS if is_credible(departure, check) else 1)


def end_departure(series: Series, check: str, now: float) -> None:
    """An incident stays out of the record, where it would hide the next. Only its time is kept."""
    departure = series.departure
    assert departure
    is_incident = (departure.is_reported or departure.is_expected) and check != BEHAVIOUR
    is_kept = not is_incident or _repeats_first_day(series, departure, now)
    if is_incident:
        incident = Incident(int(departure.not_before), int(departure.since), int(now))
        series.incidents = [*series.incidents, incident][-MOST_INCIDENTS:]
    for index, scale in enumerate(series.scales):
        if is_kept:
            scale.this_week += scale.set_aside
            scale.is_excused |= bool(index and scale.filling.size) and is_credible(departure, check)
        else:
            scale.filling, scale.newest = Counts(), None
        scale.set_aside = Extremes()
    series.departure = None


def is_expected(series: Series, departure: Departure, now: float) -> bool:
    """Whether it is part of a daily or weekly rhythm, such as a batch that always has more faults."""
    share, most = departure.share, departure.usual + MOST_FAULTS_EXCUSED
    if share > most and BLOCK_SIZES[departure.scale] * _divergence(share, most) > EVIDENCE:
        return False
    has_rhythm = any(all(_alike(series, departure, now, days) for days in pair) for pair in RHYTHMS)
    return has_rhythm or _repeats_first_day(series, departure, now)


def _repeats_first_day(series: Series, departure: Departure, now: float) -> bool:
    """The first day cannot tell a rhythm from an incident. One that repeats on time is a rhythm."""
    earlier = (one for days in FIRST_REPEATS for one in _alike(series, departure, now, days))
    return any(_is_young(series, one.since) for one in earlier)


def _alike(series: Series, departure: Departure, now: float, days: int) -> list[Incident]:
    """Those that may have begun at the same time so many days ago, and lasted about as long."""
    earliest, latest = departure.not_before - days * DAY, departure.since - days * DAY
    return [
        one
        for one in series.incidents
        if max(one.not_before, earliest) <= min(one.since, latest) + SAME_TIME
        and now - departure.since <= 2 * max(one.ended_at - one.not_before, latest - earliest)
    ]


def reset_to_latest(series: Series) -> Series:
    """A record that holds only the latest calls."""
    fresh = Series(latest=series.latest, usual=sum(series.latest, Counts()))
    fresh.scales[0].this_week = sum(map(Extremes.of, series.latest), Extremes())
    return fresh


def forget_present(series: Series) -> None:
    """For when another version begins to serve."""
    series.latest, series.departure = [], None
    series.scales = [TimeScale(this_week=one.this_week, last_week=one.last_week) for one in series.scales]


def set_aside_outage(series: Series) -> None:
    """An outage has notices of its own, and is no part of the record."""
    series.departure = None
    for index, scale in enumerate(series.scales):
        scale.newest, scale.set_aside, scale.is_excused = None, Extremes(), index == 0
        scale.filling = Counts() if index else scale.filling


def _begin_week(series: Series, now: float) -> None:
    series.week_began_at, usual = now, series.usual
    series.usual = Counts(usual.size // 2, {name: hits // 2 for name, hits in usual.hits.items() if hits > 1})
    for scale in series.scales:
        if scale.this_week.blocks >= LATEST_BLOCKS:  # thin traffic needs longer to fill a record
            scale.last_week, scale.this_week = scale.this_week, Extremes()


def _is_young(series: Series, now: float) -> bool:
    return now - series.began_at < YOUNG_SECONDS


def _take_block(series: Series, check: str, index: int, now: float) -> None:
    scale, departure = series.scales[index], series.departure
    block, before = scale.filling, scale.newest
    if departure is None or is_over(departure, check):
        if departure is None and not scale.is_excused:
            series.departure = _departure(series, check, index, now)
    elif index == departure.scale:
        share = block.share(departure.measure)
        if (share - departure.limit) * (departure.limit - departure.usual) > 0:
            departure.share, departure.calls, departure.calm_calls = share, departure.calls + block.size, 0
        else:
            departure.calm_calls += block.size
    scale.filling, scale.newest, scale.is_excused = Counts(), block, False
    if before and series.departure:
        scale.set_aside += Extremes.of(before)
    elif before:
        scale.this_week += Extremes.of(before)
        series.usual += before if index == 0 else Counts()


def _departure(series: Series, check: str, index: int, now: float) -> Departure | None:
    """Of the measures that the block which has just filled puts beyond the record, the clearest."""
    scale, tolerance, is_young = series.scales[index], TOLERANCES[check], _is_young(series, now)
    block, record = scale.filling, scale.this_week + scale.last_week
    if is_young and index >= YOUNG_SCALES:
        return None
    if not record.blocks and (check, index) != (ERRORS, 0):
        return None
    # A few blocks show only part of the range.
    margin = tolerance.young_margin if is_young or (index and record.blocks < 4) else tolerance.margin
    found, strongest = None, EVIDENCE
    for name in block.hits | record.hits:
        share, usual = block.share(name), series.usual.share(name)
        if abs(share - usual) <= margin or (share < usual and check != BEHAVIOUR):
            continue
        low, high = (count / block.size for count in record.hits.get(name, (0, 0)))
        doubt = 2 * sqrt((usual * (1 - usual) + 1 / (series.usual.size + 1)) / (series.usual.size + 1))
        if check != BEHAVIOUR:
            high = min(high, usual + MOST_FAULTS_EXCUSED)
        limit = max(high, usual + doubt) + margin if share > usual else min(low, usual - doubt) - margin
        limit = limit if record.blocks else FIRST_ERROR_LIMIT
        if (share - limit) * (limit - usual) > 0 and (
            evidence := block.size * _divergence(share, limit)
        ) > strongest:
            strongest = evidence
            found = Departure(
                measure=name,
                scale=index,
                since=now,
                not_before=scale.began_at,
                usual=usual,
                limit=limit,
                share=share,
                calls=block.size,
            )
    return found


def _divergence(share: float, level: float) -> float:
    return sum(part * log(part / whole) for part, whole in ((share, level), (1 - share, 1 - level)) if part)
