"""An alias's status, as the CLI and the status page show it."""

import time
from collections.abc import Sequence
from typing import Any

import msgspec

from litecanary.common.durations import format_time
from litecanary.common.wording import counted, listed
from litecanary.lifecycle import missing_baseline
from litecanary.lifecycle.exclusions import holds_back
from litecanary.lifecycle.health import latest_failures, outage_warning
from litecanary.lifecycle.rollback_window import blocked_warning
from litecanary.models.alias import AliasState
from litecanary.models.fleet import Fleet
from litecanary.models.phase import Phase
from litecanary.models.rollout import Rollout
from litecanary.models.stage import SHADOW_INDEX
from litecanary.reporting.audience import audience_notes
from litecanary.reporting.diagnostics import skipped_pattern_notes
from litecanary.reporting.health import health_warnings, present_health
from litecanary.reporting.left_out import left_out_notes
from litecanary.reporting.next_steps import command, next_steps, serving_now
from litecanary.reporting.rollback_window import window_note
from litecanary.reporting.stages import Condition, condition, rollout_condition


def observed_share(rollout: Rollout) -> float | None:
    """The candidate's share of this stage's requests. None while a change of its answers leaves it none."""
    total = sum(rollout.stage_requests.values())
    return rollout.stage_requests["candidate"] / total if total and not rollout.changed_aspects else None


def summary(state: AliasState, notes: Sequence[str]) -> dict[str, Any]:
    """`baseline` and `candidate` are the latest rollout's; `serving` is the alias's baseline now."""
    rollout = state.rollout
    about = {
        "alias": state.alias,
        "serving": state.serving.name,
        "custody": state.ownership,
        "served": state.served,
        "left_out": state.left_out,
        "exclusions": msgspec.to_builtins(state.rules, order="deterministic"),
        "notes": notes,
        "health": msgspec.to_builtins(present_health(state)),
        "condition": condition(state),
        "needs_person": condition(state).needs_person,
        "next_steps": [step._asdict() for step in next_steps(state.alias, rollout)],
    }
    if rollout is None:
        idle = {"phase": "idle", "baseline": state.baseline.name, "candidate": None, "weight": 0.0}
        return (
            about
            | idle
            | {"reason": without_rollout(state), "checks": [], "requests": {"baseline": 0, "candidate": 0}}
        )
    arms = {"baseline": rollout.baseline, "candidate": rollout.candidate}
    return {
        **about,
        **msgspec.to_builtins(rollout),
        **{role: arm.name for role, arm in arms.items()},
        "hashes": {role: arm.hash for role, arm in arms.items()},
        "served": state.served,
        "exposure": rollout.exposure,
        "observed_share": observed_share(rollout),
    }


def headline(state: AliasState) -> str:
    rollout = state.rollout
    if rollout is None:
        return f"{state.alias}: serves {state.serving.name}; {without_rollout(state)}"
    if not rollout.phase.live:
        ending = rollout_condition(rollout)
        return f"{state.alias}: {ending} {rollout.candidate.name}; serves {state.serving.name}"
    share = observed_share(rollout)
    observed = "" if share is None else f" (observed {share:.1%})"
    where = "in shadow" if rollout.stage == SHADOW_INDEX else f"at {rollout.weight * 100:g}%{observed}"
    trial = f"{rollout.candidate.name} {rollout_condition(rollout)} {where} against {rollout.baseline.name}"
    return f"{state.alias}: {trial}"


def serving(state: AliasState, controlled: bool) -> str:
    """A sentence on who answers the alias's requests now."""
    if state.ownership == "released":
        return f"The LiteLLM config decides what {state.alias} serves."
    sentence = serving_now(state.serving.name, state.rollout, controlled=controlled)
    is_split = any(one.baseline != state.baseline or state.live for one in state.exclusions)
    return sentence + (" Excluded callers stay on their version." if is_split else "")


def without_rollout(state: AliasState) -> str:
    """Why there is no rollout to show."""
    if not state.revision:
        return "its stored state cannot be read"
    if state.recovered_at is None:
        return "no rollout on record"
    when = format_time(state.recovered_at)
    return f"Redis lost its record of rollouts at {when}, and any rollout that was live has ended"


def explanation(rollout: Rollout) -> str:
    """The rollout's reason, with any note on a reached cap or a forced promotion."""
    failures = latest_failures(rollout) if rollout_condition(rollout) is Condition.FAILING else ""
    lines = [_preface(rollout), rollout.reason[:1].upper() + rollout.reason[1:] + failures]
    return "\n".join(reversed(lines) if rollout.phase is Phase.ROLLED_BACK else lines).strip()


def _preface(rollout: Rollout) -> str:
    if rollout.phase.live and rollout.is_stopped_by_cap:
        return (
            "The judge and the shadow stage have reached their cap, so no more of their evidence will come."
        )
    if not rollout.is_forced:
        return ""
    unproved = [check.name for check in rollout.checks if check.enforced and check.verdict != "PASS"]
    return "Promoted by hand, not on evidence" + (
        f"; not passed: {', '.join(unproved)}." if unproved else "."
    )


def alarms(state: AliasState) -> list[str]:
    """The notes that matter more than the rollout."""
    if blocked := blocked_warning(state):
        return [blocked]  # the others would advise the rollback that cannot be made
    pending = window_note(state, time.time()) if _is_in_doubt(state) else None
    found = [pending, outage_warning(state), *health_warnings(state)]
    return list(dict.fromkeys(filter(None, found)))


def _is_in_doubt(state: AliasState) -> bool:
    """Whether its promotion may be about to be rolled back."""
    return bool(state.window and (state.window.verdict or state.window.probe))


def notes(state: AliasState, fleet: Fleet, *, controlled: bool) -> list[str]:
    """What a person should know beside the checks."""
    found = _background_notes(state.rollout) if state.rollout else []
    found += audience_notes(state, fleet) + left_out_notes(state) + skipped_pattern_notes(state)
    found[:0] = dict.fromkeys(filter(None, [*alarms(state), window_note(state, time.time())]))
    if state.awaits_apply:
        found.append("Redis lost data: run `litecanary apply` again before the next start")
    if state.live and not controlled:
        found.append("no controller is running: after 30 s without one, the baseline takes all traffic")
    if not fleet.workers and state.ownership != "released":
        found.append("no gateway worker is reporting")
    if behind := fleet.behind(state.alias, state.revision):
        found.append(f"{behind} of {len(fleet.workers)} workers serve an older route")
    if too_old := old_workers(state, fleet):
        found.append(too_old)
    if missing := missing_baseline.describe(state, fleet):
        found.append(missing)
    elif (
        not state.live and (model := state.baseline.version.model) != state.alias and _is_edited(state, fleet)
    ):
        found.append(f"the LiteLLM entry {model} has been edited since {state.baseline.name} took its place")
    if state.ownership == "releasing":
        found.append("being released: waiting for every worker to have the new model_list")
    elif state.ownership == "released":
        found.append("released: the LiteLLM config decides what it serves")
    elif state.differs_from_config and not (holds_back(state) or missing or _is_in_doubt(state)):
        found.append(
            f"the LiteLLM config does not serve {state.baseline.name} under this name yet: "
            f"`{command('release', state.alias)}` prints the change to make"
        )
    return found


def _is_edited(state: AliasState, fleet: Fleet) -> bool:
    entries = fleet.entries(state.baseline.version.model)
    return any(entry and not entry.is_behind(state.baseline) for entry in entries)


def old_workers(state: AliasState, fleet: Fleet) -> str | None:
    if not state.live or not (too_old := fleet.lacking(state.live.needs)):
        return None
    return (
        f"{len(too_old)} of {len(fleet.workers)} workers are too old for this rollout, which needs "
        f"{listed(state.live.needs)}. They serve {state.baseline.name}, uncounted. "
        f"Upgrade litecanary on {listed(worker.id for worker in too_old)}"
    )


def _background_notes(rollout: Rollout) -> list[str]:
    spent, found = rollout.spending, []
    if rollout.policy.makes_background_calls:
        cap = rollout.policy.background.max_spend
        found.append(
            f"judge and shadow: ${spent.dollars:.2f} of ${cap:.2f} spent; "
            f"{counted(spent.calls, 'call')}, "
            f"{spent.failed:,} failed, {spent.shed:,} shed" + ("; the cap is reached" if spent.capped else "")
        )
    return found + [
        f"the judge agrees with users on {counts.agreed:,} of {counts.compared:,} answers of {version}"
        for version, counts in rollout.agreement.items()
    ]


def needing_person(count: int, total: int) -> str:
    if not count:
        return "No alias needs a person"
    aliases, need = "alias" if total == 1 else "aliases", "needs" if count == 1 else "need"
    return f"{count:,} of {total:,} {aliases} {need} a person"
