"""Gathers everything that is stored about one rollout."""

import time

from msgspec.structs import replace

from litecanary.errors import InputError, NotFound
from litecanary.models.access import Permission
from litecanary.reporting.next_steps import command
from litecanary.reporting.report import RolloutReport
from litecanary.services.status import known_state
from litecanary.services.use_cases import use_case
from litecanary.store import release_records
from litecanary.store.rollouts import read_rollout, read_steps, read_timeline
from litecanary.store.store import Store


@use_case(Permission.READ, "report")
def rollout_report(store: Store, alias: str, rollout: str | None = None) -> RolloutReport:
    """One rollout of an alias, by its id; the latest if none is given."""
    state = known_state(store, alias)
    found = read_rollout(store, state, rollout) if rollout else state.rollout
    if found is None:
        which = f"with the id {rollout[:40]!r}" if rollout else "on record"
        raise NotFound(f"{alias} has no rollout {which}: `{command('history', alias)}` lists what it has")
    report = RolloutReport(
        alias=alias,
        written_at=time.time(),
        rollout=found,
        served=found.exposure,
        timeline=read_timeline(store, alias, found.id),
        steps=read_steps(store, alias, found.id),
    )
    return _with_record(store, report) if found.admission.record else report


def _with_record(store: Store, report: RolloutReport) -> RolloutReport:
    try:
        published = release_records.find(store, report.alias, report.rollout.admission.record)
        return replace(
            report,
            record=published.record,
            published_by=published.publication.by,
            approvals=published.approvals,
            waivers=published.waivers,
        )
    except InputError as error:
        return replace(report, record_problem=f"it cannot be shown: {error}")
