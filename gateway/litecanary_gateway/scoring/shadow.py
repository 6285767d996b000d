"""The shadow stage: the candidate answers a copy of a request, and no user sees it."""

from litecanary.grading.equality import same_answer
from litecanary.models.answers import MALFORMED
from litecanary.models.events import PairRow
from litecanary_gateway.litellm_adapter import internals
from litecanary_gateway.protocols.history import is_answer
from litecanary_gateway.protocols.request import Api, Data, Request
from litecanary_gateway.routing.continuity import lacks_own_reasoning
from litecanary_gateway.scoring.calls import call, record_cost
from litecanary_gateway.scoring.judge import OnlineJudge, can_be_judged
from litecanary_gateway.serving.attempt import Charge
from litecanary_gateway.serving.handler import RequestHandler

# Besides LiteLLM's own settings: what belongs to the caller, or would leave something with the provider.
_NOT_COPIED = (
    "_",
    "litellm_",
    "user_api_key",
    "router_",
    "secret_",
    "extra_headers",
    "provider_specific_header",
)


async def compare_with_copy(judge: OnlineJudge, session: int, handler: RequestHandler) -> None:
    original, context, candidate = handler.first, handler.context, handler.assignment.shadow
    assert candidate
    request = Request(
        handler.request.api, _copied(handler.request), stored_prompt=handler.request.stored_prompt
    )
    copy = await call(handler, request, candidate, handler.deadline)
    record_cost("shadow", handler, copy, is_done=not copy.failure)
    # The history is the baseline's, and a candidate may accept only its own.
    if copy.is_unreadable or (any(map(is_answer, request.turns)) and lacks_own_reasoning(copy.error)):
        return
    scores: tuple[float | None, float | None] = None, None
    is_answered = can_be_judged(original) and can_be_judged(copy)
    if is_equal := is_answered and same_answer(original.answer.completion(), copy.answer.completion()):
        scores = 1.0, 1.0  # a tie also to a controller that does not know `equal`
    elif is_answered:
        scores = await judge.score(handler, original), await judge.score(handler, copy)
    route, patterns = context.route, context.route.policy.checks.refusals.patterns
    ours, theirs = handler.inspection, handler.inspect(copy)
    is_inspected = ours.defect is not None and theirs.defect is not None
    (traits, characters), (copy_traits, copy_characters) = (
        inspection.description() or (None, 0) for inspection in (ours, theirs)
    )
    charge, copy_charge = (
        Charge() if one.failure else one.charge(context.models) for one in (original, copy)
    )
    context.sync.outbox.put(
        PairRow(
            alias=route.alias,
            rollout=route.rollout,
            started=handler.started,
            failed=(bool(original.failure), bool(copy.failure)),
            refused=(original.is_refusal(patterns), copy.is_refusal(patterns)),
            score=scores,
            latency=(original.duration or 0.0, copy.duration or 0.0),
            cost=(charge.cost, copy_charge.cost),
            failure=copy.failure,
            status_code=copy.status_code,
            flags={MALFORMED: (bool(ours.defect), bool(theirs.defect))} if is_inspected else {},
            defect=theirs.defect or "",
            traits=(traits, copy_traits),
            characters=(characters, copy_characters),
            billed_cost=(charge.billed_cost, copy_charge.billed_cost),
            equal=is_equal,
            unit=session,
        )
    )
    if not is_equal:
        await judge.test(handler, original, scores[0])


def without_own_settings(request: Request) -> Data:
    data = {
        name: value
        for name, value in request.data.items()
        if not (name in internals.OWN_SETTINGS or name.startswith(_NOT_COPIED))
    }
    data.pop("deployment", None)
    return data


def _copied(request: Request) -> Data:
    data = without_own_settings(request)
    return {**data, "store": False} if request.api is Api.RESPONSES or data.get("store") else data
