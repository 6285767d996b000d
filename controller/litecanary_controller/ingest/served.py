"""What an alias's state keeps of the requests that it served, beside the Canary's evidence."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from litecanary.lifecycle import health
from litecanary.models.answers import DEFECTS, MALFORMED
from litecanary.models.events import PairRow
from litecanary.models.health import RECENT, CallResult
from litecanary.models.left_out import LeftOut
from litecanary_controller.ingest.health import note_health, note_previous_version
from litecanary_controller.ingest.outcomes import OutcomeColumns, OutcomeKind
from litecanary_controller.reconcile.alias_runtime import EXAMPLES, AliasRuntime

MAX_CAUSES = 32
MAX_VERSIONS = 100  # in an alias's totals


def note_served(runtime: AliasRuntime, served: OutcomeColumns, now: float) -> None:
    state = runtime.state
    versions: defaultdict[str, int] = defaultdict(int)
    left_out: defaultdict[str, int] = defaultdict(int)
    for kind, count in served.tally():
        versions[kind.version] += count
        left_out[kind.left_out] += count
    state.traffic.add(now, requests=len(served) - left_out.get(LeftOut.EXCLUDED, 0))
    if state.rollout:
        state.rollout.count_served(versions, now)
    for version, count in versions.items():
        state.served[version] = state.served.pop(version, 0) + count
        newest = served.is_version(version).nonzero()[0][-RECENT:]
        health.note_calls(state, version, map(call_result, served.kinds_of(newest)))
    while len(state.served) > MAX_VERSIONS:
        del state.served[next(iter(state.served))]
    for cause, count in left_out.items():
        if cause and (cause in state.left_out or len(state.left_out) < MAX_CAUSES):
            state.left_out[cause] = state.left_out.get(cause, 0) + count
    if len(bad := (served["failed"] | served["refused"] | (served[MALFORMED] == 1)).nonzero()[0]):
        runtime.failures += served.listed(bad)
    note_health(state, served, now)
    note_previous_version(state, served, now)
    runtime.review_health(now)


def note_candidate(runtime: AliasRuntime, served: OutcomeColumns) -> None:
    """What a reason, or `litecanary failures`, may say of its answers."""
    if not len(own := served["candidate"].nonzero()[0]):
        return
    note_failures(runtime, map(call_result, served.kinds_of(own[served["failed"][own]][-RECENT:])))
    note_defects(runtime, (kind.defect for kind in served.kinds_of(own[served[MALFORMED][own] == 1])))
    described = own[served["traits"][own] >= 0][-EXAMPLES:]
    traits, characters = served["traits"][described].astype(np.int64), served["characters"][described]
    runtime.latest_answers += zip(served.listed(described), traits.tolist(), characters.tolist(), strict=True)


def call_result(row: OutcomeKind | PairRow) -> CallResult:
    return CallResult(row.failure, row.status_code)


def note_failures(runtime: AliasRuntime, failures: Iterable[CallResult]) -> None:
    if live := runtime.state.measured:
        live.recent_failures = [*live.recent_failures, *failures][-RECENT:]


def note_defects(runtime: AliasRuntime, defects: Iterable[str]) -> None:
    if live := runtime.state.measured:
        for defect in defects:
            if defect in DEFECTS:
                live.defects[defect] = live.defects.get(defect, 0) + 1
