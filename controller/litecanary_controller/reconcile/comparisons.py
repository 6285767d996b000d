"""Finds the comparison on pairs that a new rollout can rest on."""

from litecanary.lifecycle.release_records import Record
from litecanary.lifecycle.settlement import settling_record
from litecanary.models.alias import AliasState
from litecanary.models.phase import Phase
from litecanary.models.version import ResolvedVersion
from litecanary.store import Store
from litecanary.store.release_records import published_records
from litecanary.store.rollouts import read_rollout


def recent_comparison(
    store: Store, state: AliasState, baseline: ResolvedVersion, candidate: ResolvedVersion, now: float
) -> Record | None:
    """For a start that has been admitted, so that its records are known to be sound."""
    records = [one.record for one in published_records(store, state.alias, candidate.hash)]
    records = [record for record in records if record.baseline.hash == baseline.hash]
    if not records:
        return None
    earlier = [state.rollout, *(read_rollout(store, state, name) for name in state.rollout_ids or ())]
    rollbacks = [
        one.ended_at or now
        for one in earlier
        if one and one.phase is Phase.ROLLED_BACK and one.candidate.hash == candidate.hash
    ]
    return settling_record(records, max(rollbacks, default=0.0), now)
