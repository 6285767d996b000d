"""A status, drawn for a terminal."""

import time

from litecanary.reporting import checks
from litecanary.reporting.health import present_health
from litecanary.reporting.next_steps import next_steps
from litecanary.reporting.stages import TrackStep, condition, stage_track, urgency
from litecanary.reporting.status import explanation, headline, needing_person, serving
from litecanary.services.status import AliasStatus
from litecanary_cli.output.formatting import columns


def status_text(statuses: list[AliasStatus]) -> str:
    statuses = sorted(statuses, key=lambda one: urgency(one.state))
    blocks = ["\n  ".join(_lines(alias_status)) for alias_status in statuses]
    waiting = [one.state for one in statuses if condition(one.state).needs_person]
    if waiting and len(statuses) > 1:
        names = ", ".join(f"{state.alias} ({condition(state)})" for state in waiting)
        blocks.insert(0, f"{needing_person(len(waiting), len(statuses))}: {names}")
    if any(check.is_widened for one in statuses if one.state.rollout for check in one.state.rollout.checks):
        blocks.append(checks.WHY_TWO_LIMITS)
    return "\n\n".join(blocks) or "no aliases yet: `litecanary start ALIAS CANDIDATE` begins a rollout"


def _lines(alias_status: AliasStatus) -> list[str]:
    state, rollout = alias_status.state, alias_status.state.rollout
    lines = [headline(state)]
    if state.ownership != "released":
        lines.append(present_health(state).line(time.time()))
    if rollout:
        served = "requests served: candidate {candidate:,}, baseline {baseline:,}".format_map(
            rollout.exposure
        )
        track = " > ".join(map(_stage, stage_track(rollout)))
        lines.append(f"stages {track}; {served}" if track else served)
        if alias_status.forecast:
            lines.append(str(alias_status.forecast))
        if rollout.checks:
            lines += columns([checks.HEADER, *map(checks.cells, rollout.checks)])
            lines += filter(None, map(checks.trait_shown, rollout.checks))
        lines += explanation(rollout).splitlines()
    if steps := next_steps(state.alias, rollout):
        lines += [serving(state, alias_status.controlled), *map(str, steps)]
    return lines + [f"note: {note}" for note in alias_status.notes]


def _stage(step: TrackStep) -> str:
    name = f"{step.name} {step.progress}" if step.progress in ("cut short", "skipped") else step.name
    return f"[{name}]" if step.is_latest else name
