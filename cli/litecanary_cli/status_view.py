"""A status, drawn for a terminal."""

from litecanary.status import headline
from litecanary.store.overview import Standing
from litecanary_cli.wording import check_cells, columns

HEADER = ["check", "counts", "candidate vs baseline", "difference [interval]", "limit", "verdict"]


def status_text(standings: list[Standing]) -> str:
    blocks = ("\n  ".join(_lines(standing)) for standing in standings)
    return "\n\n".join(blocks) or "no aliases yet: `litecanary start ALIAS CANDIDATE` begins a rollout"


def _lines(standing: Standing) -> list[str]:
    state, rollout = standing.state, standing.state.rollout
    lines = [headline(state)]
    if rollout and not rollout.pinned:
        stages = [f"{percent:g}%" for percent in rollout.policy["stages"]]
        steps = dict(enumerate(["shadow", *stages], -1) if rollout.policy["shadow"] else enumerate(stages))
        track = " > ".join(f"[{name}]" if index == rollout.stage else name for index, name in steps.items())
        requests = rollout.requests
        lines.append(f"stages {track}; requests {requests['candidate']:,} / {requests['baseline']:,}")
        lines += columns([HEADER, *map(check_cells, rollout.checks)])
    if rollout:
        lines += rollout.reason.splitlines()
    return lines + [f"note: {note}" for note in standing.notes]
