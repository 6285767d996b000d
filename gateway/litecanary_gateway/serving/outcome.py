"""The one row that reports a request to the controller."""

from __future__ import annotations

from typing import TYPE_CHECKING

from litecanary.config.metrics import SHARED_DEFECT
from litecanary.models.answers import MALFORMED
from litecanary.models.events import OutcomeRow
from litecanary.models.left_out import LeftOut
from litecanary_gateway.serving.attempt import Charge

if TYPE_CHECKING:
    from litecanary_gateway.serving.handler import RequestHandler


def outcome_row(handler: RequestHandler) -> OutcomeRow:
    first, last, assignment, inspection = handler.first, handler.last, handler.assignment, handler.inspection
    route = handler.context.route
    is_cut = first.duration is None and not (first.failure or first.is_blocked)
    is_whole = not (first.failure or first.fallback_model or first.is_cached or is_cut)
    refused = first.is_refusal(route.policy.checks.refusals.patterns)
    charge = first.charge(handler.context.models) if is_whole else Charge()
    defect, description = inspection.defect, inspection.description()
    flags = {}
    if first.failure and (is_shared := handler.is_shared) is not None:
        flags["shared_failure"] = is_shared
    if defect is not None:
        flags[MALFORMED] = bool(defect)
    if defect and last is not first and (replaced_by := handler.inspect(last).defect) is not None:
        flags[SHARED_DEFECT] = bool(replaced_by)
    may_be_listed = first.failure or refused or defect or (description and assignment.is_candidate)
    return OutcomeRow(
        alias=route.alias,
        version=first.version.name,
        rollout=route.rollout if handler.is_evidence else "",
        revision=route.revision,
        weight=route.weight,
        candidate=assignment.is_candidate,
        started=handler.started,
        failure=first.failure,
        latency=first.elapsed if first.duration is None else first.duration,
        first_content=first.first_content,
        input_tokens=charge.tokens.input,
        output_tokens=charge.tokens.output,
        cost=charge.cost,
        refused=refused,
        unit=assignment.unit,
        slice=handler.slice,
        rescued=bool(last.fallback_model) or (last is not first and last.has_returned and not last.failure),
        client_left=is_cut,
        request_id=handler.request_id if may_be_listed else "",
        flags=flags,
        status_code=first.status_code,
        left_out=LeftOut.CACHED if first.is_cached and assignment.is_evidence else assignment.left_out,
        defect=defect or "",
        traits=description.traits if description else None,
        provider_model=first.answer.model if is_whole else "",
        model_source=charge.source,
        characters=description.characters if description else 0,
        billed_cost=charge.billed_cost,
        cached_tokens=charge.tokens.cached,
    )
