"""What outcomes say of an alias's health, whether or not they are evidence for a rollout."""

from collections.abc import Mapping
from itertools import groupby
from operator import itemgetter

import numpy as np

from litecanary.config.metrics import SHARED_FAILURE
from litecanary.lifecycle import drift, health_review, provider_models, rollback_window
from litecanary.models.alias import AliasState
from litecanary.models.answers import BEHAVIOUR, MALFORMED, TRAIT_BITS
from litecanary.models.drift import Counts, Series
from litecanary.models.health import ERRORS, LENGTHS, REFUSALS, CallResult, Health
from litecanary.models.rollback_window import Probe
from litecanary.models.rollout import Rollout
from litecanary_controller.ingest.outcomes import OutcomeColumns, OutcomeKind

MOST_ROWS = 512  # of one read; of more, an even sample tells as much and costs less
MAX_NAME = 120  # characters

_BITS, _LENGTHS = np.array(list(TRAIT_BITS.values())), np.array(list(LENGTHS.values()))
_TRAITS = [*TRAIT_BITS, *LENGTHS]
_COUNTED = ("failed", "refused", "traits", "characters")


def note_health(state: AliasState, served: OutcomeColumns, now: float) -> None:
    health_review.follow_baseline(state)
    health, step = state.health, -(-len(served) // MOST_ROWS)
    _note_provider_models(state, served.kinds_of(slice(None, None, step)), now)
    if len(own := served.is_version(health.version).nonzero()[0][::step]):
        table = {name: served[name][own] for name in _COUNTED}
        # Calls that began before a rollout end after it has started, and their traits have another salt.
        table["traits"][served.is_before(health.revision)[own]] = np.nan
        count_calls(health, table, served[MALFORMED][own], now)


def count_calls(health: Health, table: Mapping[str, np.ndarray], malformed: np.ndarray, now: float) -> None:
    """`table` has columns of `OutcomeColumns`. NaN stands for an answer that was not read."""
    health.heard_at = now
    _count(health, ERRORS, [ERRORS], table["failed"][:, None], now)
    _count(health, REFUSALS, [REFUSALS], table["refused"][~table["failed"], None], now)
    _count(health, MALFORMED, [MALFORMED], malformed[malformed >= 0, None] == 1, now)
    is_described = table["traits"] >= 0
    traits = table["traits"][is_described, None].astype(np.int64) & _BITS != 0
    lengths = table["characters"][is_described, None] > _LENGTHS
    _count(health, BEHAVIOUR, _TRAITS, np.concatenate((traits, lengths), axis=1), now)


def note_previous_version(state: AliasState, served: OutcomeColumns, now: float) -> None:
    """Its own calls, and its rescues."""
    if not (state.rollout and (window := state.window)):
        return
    previous, window.requested_at = state.rollout.baseline.name, now
    telling = np.flatnonzero(served.is_version(previous) | served["failed"])[-MOST_ROWS:]
    calls = zip(served.kinds_of(telling), served[SHARED_FAILURE][telling].tolist(), strict=True)
    answered = (_has_previous_answered(kind, shared, previous) for kind, shared in calls)
    rollback_window.note_calls(window, (one for one in answered if one is not None), now)
    if window.probe:
        _count_probe(window.probe, state.rollout, served)


def _count_probe(probe: Probe, rollout: Rollout, served: OutcomeColumns) -> None:
    if probe.revision is None:
        return
    tallies = {  # by version, and by whether the request was left out of the split
        (rollout.candidate.name, False): probe.promoted,
        (rollout.candidate.name, True): probe.unsplit,
        (rollout.baseline.name, False): probe.previous,
    }
    for row, count in served.tally():
        if row.revision >= probe.revision and (tally := tallies.get((row.version, bool(row.left_out)))):
            tally.calls += count
            tally.failed += count * bool(row.failure)


def _has_previous_answered(row: OutcomeKind, shared: float, previous: str) -> bool | None:
    """None if it was not asked, or if the caller may be to blame."""
    is_providers_fault = CallResult(row.failure, row.status_code).is_providers_fault
    if row.version == previous:
        return True if not row.failure else False if is_providers_fault or row.rescued else None
    return True if shared == 0 else False if shared == 1 and is_providers_fault else None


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


def _note_provider_models(state: AliasState, rows: list[OutcomeKind], now: float) -> None:
    named = ((row.version, row.model_source, row.provider_model) for row in rows if row.provider_model)
    for (version, source, name), run in groupby(sorted(named, key=itemgetter(0, 1))):
        if rollout := state.measured or _unnamed_pin(state):
            rollout.note_provider_model(version, name[:MAX_NAME])
        if version == state.health.version:
            provider_models.note(state.health, source[:MAX_NAME], name[:MAX_NAME], len(list(run)), now)
