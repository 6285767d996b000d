"""What outcomes say of an alias's health, whether or not they are evidence for a rollout."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from litecanary.config.metrics import SHARED_FAILURE
from litecanary.lifecycle import drift, health_review, provider_models, rollback_window
from litecanary.models.alias import AliasState
from litecanary.models.answers import BEHAVIOUR, MALFORMED, TRAIT_BITS
from litecanary.models.drift import Counts, Series
from litecanary.models.events import OutcomeRow
from litecanary.models.health import ERRORS, LENGTHS, REFUSALS, CallResult, Health
from litecanary.models.rollback_window import Probe
from litecanary.models.rollout import Rollout
from litecanary_controller.ingest.columns import OutcomeColumns

MOST_ROWS = 512  # of one read; of more, an even sample tells as much and costs less
MAX_NAME = 120  # characters

_BITS, _LENGTHS = np.array(list(TRAIT_BITS.values())), np.array(list(LENGTHS.values()))
_TRAITS = [*TRAIT_BITS, *LENGTHS]


def note_health(state: AliasState, rows: Sequence[OutcomeRow], served: OutcomeColumns, now: float) -> None:
    health_review.follow_baseline(state)
    health, step = state.health, -(-len(rows) // MOST_ROWS)
    _note_provider_models(state, rows[::step], now)
    if health.version not in served.versions:
        return
    own = np.flatnonzero(served.version == served.versions.index(health.version))[::step]
    malformed = served.flags[MALFORMED][own] if MALFORMED in served.flags else np.zeros(0)
    count_calls(health, served.table[own], malformed, now)


def count_calls(health: Health, table: np.ndarray, malformed: np.ndarray, now: float) -> None:
    """`table` has columns of `OutcomeColumns.table`. NaN stands for an answer that was not read."""
    health.heard_at = now
    _count(health, ERRORS, [ERRORS], table["failed"][:, None], now)
    _count(health, REFUSALS, [REFUSALS], table["refused"][~table["failed"], None], now)
    _count(health, MALFORMED, [MALFORMED], malformed[malformed >= 0, None] == 1, now)
    described = table[table["traits"] >= 0]
    traits = described["traits"].astype(np.int64)[:, None] & _BITS != 0
    _count(health, BEHAVIOUR, _TRAITS, np.hstack((traits, described["characters"][:, None] > _LENGTHS)), now)


def note_previous_version(
    state: AliasState, rows: Sequence[OutcomeRow], served: OutcomeColumns, now: float
) -> None:
    """Its own calls, and its rescues."""
    if not (state.rollout and (window := state.window)):
        return
    previous, window.requested_at = state.rollout.baseline.name, now
    number = served.versions.index(previous) if previous in served.versions else -1
    telling = np.flatnonzero((served.version == number) | served.table["failed"])[-MOST_ROWS:].tolist()
    answered = (_has_previous_answered(rows[index], previous) for index in telling)
    rollback_window.note_calls(window, (one for one in answered if one is not None), now)
    if window.probe:
        _count_probe(window.probe, state.rollout, rows)


def _count_probe(probe: Probe, rollout: Rollout, rows: Sequence[OutcomeRow]) -> None:
    if probe.revision is None:
        return
    tallies = {  # by version, and by whether the request was left out of the split
        (rollout.candidate.name, False): probe.promoted,
        (rollout.candidate.name, True): probe.unsplit,
        (rollout.baseline.name, False): probe.previous,
    }
    for row in rows:
        if row.revision >= probe.revision and (tally := tallies.get((row.version, bool(row.left_out)))):
            tally.calls += 1
            tally.failed += bool(row.failure)


def _has_previous_answered(row: OutcomeRow, previous: str) -> bool | None:
    """None if it was not asked, or if the caller may be to blame."""
    is_shared = row.flags.get(SHARED_FAILURE)
    is_providers_fault = CallResult(row.failure, row.status_code).is_providers_fault
    if row.version == previous:
        return True if not row.failure else False if is_providers_fault or row.rescued else None
    return True if is_shared is False else False if is_shared and is_providers_fault else None


def _count(health: Health, check: str, names: list[str], hits: np.ndarray, now: float) -> None:
    """`hits` has a row for each call, and a column for each name."""
    while len(hits):
        series = health.series.get(check) or health.series.setdefault(check, Series())
        block, hits = hits[: drift.room(series)], hits[drift.room(series) :]
        counted = {name: count for name, count in zip(names, block.sum(0).tolist(), strict=True) if count}
        drift.add(series, check, Counts(len(block), counted), now)


def _unnamed_pin(state: AliasState) -> Rollout | None:
    """A pin is never measured, but its report names the model that first answered."""
    pin = state.rollout
    is_served = pin and pin.pinned and pin.candidate == state.baseline
    return pin if pin and is_served and "candidate" not in pin.provider_models else None


def _note_provider_models(state: AliasState, rows: Sequence[OutcomeRow], now: float) -> None:
    named = ((row.version, row.model_source, row.provider_model) for row in rows if row.provider_model)
    for (version, source, name), run in groupby(sorted(named, key=lambda one: one[:2])):
        if rollout := state.measured or _unnamed_pin(state):
            rollout.note_provider_model(version, name[:MAX_NAME])
        if version == state.health.version:
            provider_models.note(state.health, source[:MAX_NAME], name[:MAX_NAME], len(list(run)), now)
