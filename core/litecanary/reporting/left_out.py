"""Says how many requests took no part in a rollout, and why."""

from litecanary.common.wording import counted
from litecanary.models.alias import AliasState
from litecanary.models.left_out import LeftOut

_CAUSES: dict[str, str] = {
    LeftOut.OWN_CREDENTIALS: "they bring their own credentials or address",
    LeftOut.NOT_ALLOWED: "their tags, region or team rule out a version's deployments",
    LeftOut.OVER_BUDGET: "the alias is free, the version is not, and their budget does not allow it",
    LeftOut.PROVIDER_STATE: "they use `conversation`, `background` or `mock_response`",
    LeftOut.NO_MATCH: "they lack the text that the candidate's prompt edits",
    LeftOut.OPEN_CONVERSATION: "their conversations end on the version that they began with",
    LeftOut.HEAVY_SESSION: "one session made so many that it would take the candidate far past its weight",
    LeftOut.ENTRY_CHANGED: "the LiteLLM entry behind a version had changed",
    LeftOut.NO_CONTROLLER: "their worker had not heard from a controller",
    LeftOut.EXCLUDED: "the policy's audience excludes their callers",
    LeftOut.NOT_YET: "the first stages were limited to other callers",
    LeftOut.WENT_FIRST: "their callers had the first stages, and are no evidence on the others",
    LeftOut.CACHED: "LiteLLM's cache answered them",
}


def left_out_notes(state: AliasState) -> list[str]:
    """The commonest cause first. The counts go on after a promotion, until the next rollout."""
    is_promoted = state.rollout and state.rollout.candidate == state.baseline
    what = f"left out of the trial or of {state.baseline.name}" if is_promoted else "left out of the trial"
    return [
        f"{counted(count, 'request')} {what}: {_CAUSES.get(cause, cause)}"
        for cause, count in sorted(state.left_out.items(), key=lambda item: -item[1])
    ]
