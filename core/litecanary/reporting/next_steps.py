"""What an alias serves now, and the commands that a person can type next."""

import json
from shlex import join
from typing import NamedTuple

from litecanary.config.metrics import BILL_CHECKS
from litecanary.models.history import Event, Transition
from litecanary.models.phase import Phase
from litecanary.models.rollback_window import PROBE, RESCUE
from litecanary.models.rollout import UNTRUSTED_JUDGE, Rollout
from litecanary.models.stage import SHADOW_INDEX
from litecanary.reporting.stages import Condition, percent, rollout_condition

_STOPS = (
    Event.HELD,
    Event.PAUSED,
    Event.CAPPED,
    Event.AWAITING_APPROVAL,
    Event.STEPPED_BACK,
    Event.ROLLED_BACK,
)


class NextStep(NamedTuple):
    purpose: str
    command: str

    def __str__(self) -> str:
        return f"{self.purpose}: `{self.command}`"


def command(verb: str, alias: str, *arguments: str, **options: str) -> str:
    """Quoted for a POSIX shell."""
    flags = [word for name, value in options.items() for word in (f"--{name}", value)]
    names = [alias, *arguments]
    looks_like_option = any(name.startswith("-") for name in names)
    return join(["litecanary", verb, *([*flags, "--", *names] if looks_like_option else [*names, *flags])])


def serving_now(serving: str, rollout: Rollout | None, *, controlled: bool = True) -> str:
    """`serving` is the alias's baseline."""
    if rollout and rollout.phase is Phase.PROMOTED and controlled and (kept := _holdback(rollout)):
        return f"{serving} serves {percent(1 - kept)} of traffic, and {rollout.baseline.name} the holdback."
    if rollout and rollout.window and rollout.window.use == PROBE:
        return f"{serving} and {rollout.baseline.name} each serve half of traffic, to test a rollback."
    if not rollout or not rollout.phase.live:
        return f"{serving} serves all traffic."
    candidate = rollout.candidate.name
    if not controlled:
        return f"{serving} serves all traffic once no controller has run for 30 s."
    if rollout.stage == SHADOW_INDEX and not rollout.changed_aspects:
        return f"{serving} serves all traffic. Users see no answer of {candidate}, which is in shadow."
    if rollout.first_stage is not None and rollout.weight:
        return f"{candidate} serves {percent(rollout.weight)} of the first audience, and {serving} all else."
    if rollout.weight == 0:
        return f"{serving} serves all traffic, and {candidate} none."
    if rollout.weight == 1:
        return f"{candidate} serves all traffic, and {serving} is still its fallback."
    return f"{candidate} serves {percent(rollout.weight)} of traffic, and {serving} the rest."


def next_steps(alias: str, rollout: Rollout | None) -> list[NextStep]:
    """Empty while the rollout needs nobody."""
    if rollout is None:
        return []
    # A shadow copy has no request id, so there would be nothing to list.
    is_listed = rollout.stage != SHADOW_INDEX
    failures = [NextStep("To see which requests", command("failures", alias))] if is_listed else []
    back = NextStep(f"To return to {rollout.baseline.name}", command("rollback", alias))
    match rollout_condition(rollout):
        case Condition.HELD if rollout.changed_aspects:
            accept = NextStep("If the change is meant", command("accept", alias))
            compare = command("compare", alias, rollout.candidate.name)
            return [
                *failures,
                NextStep("To see which version answers better", compare),
                accept,
                NextStep("If not", back.command),
            ]
        case Condition.HELD if any(
            check.name in BILL_CHECKS and check.enforced and check.verdict == "BLOCK"
            for check in rollout.checks
        ):
            return [
                NextStep("If that cost is acceptable", command("accept", alias)),
                NextStep("If not", back.command),
            ]
        case Condition.HELD if rollout.reason.startswith(UNTRUSTED_JUDGE):
            again = command("start", alias, rollout.candidate.name)
            return [back, NextStep("Then, once the policy has a better judge or none", again)]
        case Condition.AWAITING_APPROVAL:
            return [NextStep(f"To approve {_next_stage(rollout):g}%", command("advance", alias)), back]
        case Condition.CAPPED:
            return [back, _restart(alias, rollout), _force(alias)]
        case Condition.HELD | Condition.PAUSED:
            return [*_ways_to_continue(alias, rollout), back]
        case Condition.FAILING:
            return [*failures, back]
        case Condition.ROLLED_BACK if any(check.verdict == "BLOCK" for check in rollout.checks):
            return failures
    return []


def advice(step: Transition) -> list[str]:
    """What a notice adds to its reason, where the step has stopped a rollout."""
    if step.event not in _STOPS:
        return []
    return [serving_now(step.baseline.name, step.rollout), *map(str, next_steps(step.alias, step.rollout))]


def _holdback(rollout: Rollout) -> float:
    window = rollout.window
    return window.holdback if window and window.use == RESCUE else 0.0


def _next_stage(rollout: Rollout) -> float:
    stages = rollout.policy.stages
    return stages[min(rollout.stage + 1, len(stages) - 1)]


def _ways_to_continue(alias: str, rollout: Rollout) -> list[NextStep]:
    if rollout.is_stopped_by_cap:
        return [_force(alias)]
    resume = command("resume", alias)
    if rollout.phase is Phase.PAUSED:
        return [NextStep("To go on", resume)]
    if not rollout.reason.startswith("Held at the deadline"):
        return [NextStep("To go on, once the cause is fixed", resume)]
    if (stage := _next_stage(rollout)) in rollout.approvals_ahead:
        return [NextStep(f"To go on and approve {stage:g}%", f"{resume} && {command('advance', alias)}")]
    return [NextStep("To give it more time", resume)]


def _force(alias: str) -> NextStep:
    return NextStep("To promote without proof", command("promote", alias, reason="say why"))


def _restart(alias: str, rollout: Rollout) -> NextStep:
    caps = rollout.policy_json.get("background", {})
    doubled = {name: 2 * caps[name] for name in ("max_spend", "max_calls") if name in caps}
    # A start's policy is merged into the alias's, so whatever else this one changed is given again.
    policy = json.dumps({**rollout.stated_policy, "background": {**caps, **doubled}}, ensure_ascii=False)
    again = command("start", alias, rollout.candidate.name, policy=policy)
    return NextStep("Then, to try again with twice the cap", again)
