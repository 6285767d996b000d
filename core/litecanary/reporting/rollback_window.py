"""The time after a promotion, in words."""

from litecanary.common.durations import format_duration
from litecanary.lifecycle.rollback_window import blocked_warning
from litecanary.models.alias import AliasState
from litecanary.models.command import Action
from litecanary.models.phase import Phase
from litecanary.models.rollback_window import NOTHING
from litecanary.models.rollout import Rollout
from litecanary.reporting.next_steps import command


def window_note(state: AliasState, now: float) -> str | None:
    window, rollout = state.window, state.rollout
    if not (window and rollout) or now >= window.ends_at:
        return None
    previous, left = rollout.baseline.name, format_duration(window.ends_at - now)
    if window.verdict:
        return blocked_warning(state) or (
            f"{rollout.candidate.name} will be rolled back as soon as {previous} has answered some calls. "
            f"{window.verdict.replace('Rolled back', 'This was found', 1)}"
        )
    if probe := window.probe:
        return (
            f"{rollout.candidate.name} is failing calls that cannot be rescued, so {previous} gets half "
            f"of the requests for now. They have failed {probe.promoted} and {probe.previous}. "
            f"The promotion is rolled back unless {previous} fails too, or the failures stop"
        )
    if window.use == NOTHING:
        trouble = "is failing" if window.has_failed else "has had its LiteLLM entry changed or removed"
        role = f"{previous} {trouble}, so it gets no calls for now"
    else:
        share = f"keeps {window.holdback * 100:g}% of traffic and " if window.holdback else ""
        role = f"{previous} {share}rescues failed calls"
    keep = command("pin", state.alias, rollout.candidate.name, reason="keep it")
    return (
        f"the promotion can be rolled back automatically for {left} more; {role}. To make it final: `{keep}`"
    )


def with_window_note(
    message: str, state: AliasState, promoted: Rollout | None, action: Action, now: float
) -> str:
    """A command's reply. `promoted` is the rollout whose window was open before the command."""
    if promoted and promoted.phase is Phase.PROMOTED and not promoted.window:
        final = (
            f"the promotion of {promoted.candidate.name} is now final: {promoted.baseline.name} "
            "no longer rescues its failed calls, and late labels no longer count"
        )
        # What follows the first line of a `release` is YAML, to be pasted.
        return f"{message}\n# {final}" if action is Action.RELEASE else f"{message}\n{final}"
    note = window_note(state, now) if action is Action.PROMOTE else None
    return f"{message}\n{note}" if note else message
