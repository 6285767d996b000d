"""A status, drawn for a terminal."""

from litecanary.reporting.stages import stage_track
from litecanary.reporting.status import headline
from litecanary.services.status import AliasStatus
from litecanary_cli.output.formatting import check_cells, columns

HEADER = ["check", "counts", "candidate vs baseline", "difference [interval]", "limit", "verdict"]


def status_text(statuses: list[AliasStatus]) -> str:
    blocks = ("\n  ".join(_lines(alias_status)) for alias_status in statuses)
    return "\n\n".join(blocks) or "no aliases yet: `litecanary start ALIAS CANDIDATE` begins a rollout"


def _lines(alias_status: AliasStatus) -> list[str]:
    state, rollout = alias_status.state, alias_status.state.rollout
    lines = [headline(state)]
    if rollout and not rollout.pinned:
        track = " > ".join(f"[{step.name}]" if step.is_latest else step.name for step in stage_track(rollout))
        requests = rollout.requests
        lines.append(f"stages {track}; requests {requests['candidate']:,} / {requests['baseline']:,}")
        lines += columns([HEADER, *map(check_cells, rollout.checks)])
    if rollout:
        lines += rollout.reason.splitlines()
    return lines + [f"note: {note}" for note in alias_status.notes]
