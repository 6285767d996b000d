"""The one row that reports a request to the controller."""

from litecanary.config.metrics import SHARED_DEFECT
from litecanary.models.answers import MALFORMED
from litecanary.models.events import OutcomeRow
from litecanary.models.left_out import LeftOut
from litecanary_gateway.litellm_adapter.billing import TokenCounts
from litecanary_gateway.routing.assignment import Assignment
from litecanary_gateway.routing.catalog import Models
from litecanary_gateway.routing.route_table import Routing
from litecanary_gateway.serving.attempt import Attempt
from litecanary_gateway.serving.identity import Identity
from litecanary_gateway.serving.inspection import Inspection


def outcome_row(
    first: Attempt,
    last: Attempt,
    assignment: Assignment,
    identity: Identity,
    inspection: Inspection,
    routing: Routing,
    models: Models,
    *,
    is_evidence: bool,
    is_shared: bool | None,
    replacement: Inspection | None,
) -> OutcomeRow:
    """`first` went to the assigned version, and `last` to the one whose answer or error the caller got.

    `is_shared` says whether the baseline fails on this request too; None if that is not known.
    `replacement` reads `last`, if that is another attempt.
    """
    route = routing.route
    is_cut = first.duration is None and not (first.failure or first.is_blocked)
    is_whole = not (first.failure or first.fallback_model or first.is_cached or is_cut)
    refused = first.is_refusal(routing.policy.checks.refusals.patterns)
    tokens = first.tokens() if is_whole else TokenCounts(0, 0)
    defect, description = inspection.defect, inspection.description()
    flags = {
        "shared_failure": is_shared if first.failure else None,
        MALFORMED: None if defect is None else bool(defect),
    }
    if defect and replacement and replacement.defect is not None:
        flags[SHARED_DEFECT] = bool(replacement.defect)
    may_be_listed = first.failure or refused or defect or (description and assignment.is_candidate)
    return OutcomeRow(
        alias=route.alias,
        version=first.version.name,
        rollout=route.rollout if is_evidence else "",
        revision=route.revision,
        weight=route.weight,
        candidate=assignment.is_candidate,
        started=identity.started,
        failure=first.failure,
        latency=first.elapsed if first.duration is None else first.duration,
        first_content=first.first_content,
        input_tokens=tokens.input,
        output_tokens=tokens.output,
        cost=first.cost(models) if is_whole else None,
        refused=refused,
        unit=assignment.unit,
        slice=identity.slice,
        rescued=bool(last.fallback_model) or (last is not first and last.has_returned and not last.failure),
        client_left=is_cut,
        request_id=identity.request_id if may_be_listed else "",
        flags={name: value for name, value in flags.items() if value is not None},
        status_code=first.status_code,
        left_out=LeftOut.CACHED if first.is_cached and assignment.is_evidence else assignment.left_out,
        defect=defect or "",
        traits=description.traits if description else None,
        provider_model=first.answer.model if is_whole else "",
        model_source=first.model_source() if is_whole else "",
        characters=description.characters if description else 0,
        billed_cost=first.billed_cost(models) if is_whole else None,
        cached_tokens=tokens.cached,
    )
