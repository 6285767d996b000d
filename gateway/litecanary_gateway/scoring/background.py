"""The calls that we make ourselves once a request is over: the judge's, and the shadow stage's."""

import asyncio
from collections import Counter
from collections.abc import Callable, Coroutine
from contextlib import suppress
from contextvars import Context
from typing import Any, Literal

from litecanary.config.policy import JUDGE_SIGNAL, judged_share
from litecanary.grading.judge import JudgeSettings, read_score
from litecanary.models.events import CallRow, PairRow
from litecanary.models.version import Version
from litecanary_gateway.litellm_adapter import internals
from litecanary_gateway.litellm_adapter.call_options import isolate
from litecanary_gateway.litellm_adapter.stream_proxy import StreamProxy
from litecanary_gateway.logs import log_fault, never_raises
from litecanary_gateway.protocols.request import Api, Data, Request
from litecanary_gateway.routing.assignment import chance
from litecanary_gateway.scoring.feedback import scored
from litecanary_gateway.serving.attempt import Attempt
from litecanary_gateway.serving.handler import RequestHandler

Purpose = Literal["judge", "shadow"]

JUDGE_SECONDS = 120.0
LONGEST_COPY_SECONDS = 600.0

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
_KEPT = ("allowed_model_region",)


class BackgroundCalls:
    def __init__(self, is_busy: Callable[[], bool]) -> None:
        self._is_busy = is_busy
        self._tasks: set[asyncio.Task[None]] = set()
        self._running: Counter[str] = Counter()  # by alias

    @never_raises
    def consider(self, handler: RequestHandler) -> None:
        routing, assignment, first = handler.context.routing, handler.assignment, handler.first
        policy = routing.policy
        if not (policy.judge or policy.shadow) or first.duration is None or first.is_cached:
            return
        if assignment.shadow and policy.shadow:
            is_comparable = not (first.is_blocked or first.is_unreadable or first.failure == "abandoned")
            if is_comparable and chance.random() < policy.shadow.sample_rate:
                self._start("shadow", handler, _shadow)
        elif policy.judge and handler.is_evidence and _can_be_judged(first) and handler.request_id:
            traffic = routing.route.weight if assignment.is_candidate else 1 - routing.route.weight
            if chance.random() < judged_share(policy.judge.sample_rate, traffic):
                self._start("judge", handler, _judge)

    def cancel(self) -> None:
        for task in self._tasks:
            task.cancel()

    def _start(
        self,
        purpose: Purpose,
        handler: RequestHandler,
        work: Callable[[RequestHandler], Coroutine[Any, Any, None]],
    ) -> None:
        routing, sync = handler.context.routing, handler.context.sync
        alias = routing.route.alias
        latest = sync.table.routings[alias].route
        if not (latest.background and latest.candidate and latest.rollout == routing.route.rollout):
            return
        if self._is_busy() or self._running[alias] >= routing.policy.background.max_concurrency:
            sync.outbox.put(CallRow(alias, latest.rollout, purpose, "shed"))
            return

        def on_done(task: asyncio.Task[None]) -> None:
            self._running[alias] -= 1
            self._tasks.discard(task)
            if not task.cancelled() and (error := task.exception()):
                log_fault(error)

        self._running[alias] += 1
        # An empty context: the request's own holds its key's reservations and its trace.
        task = asyncio.create_task(work(handler), context=Context())
        self._tasks.add(task)
        task.add_done_callback(on_done)


async def _judge(handler: RequestHandler) -> None:
    score = await _score(handler, handler.first)
    if score is not None and handler.served:
        handler.context.sync.outbox.put(scored(handler.served, handler.request_id, JUDGE_SIGNAL, score))


async def _shadow(handler: RequestHandler) -> None:
    original, context, candidate = handler.first, handler.context, handler.assignment.shadow
    assert candidate
    copy = await _call(
        "shadow", Request(handler.request.api, _copied(handler.request)), candidate, handler.deadline
    )
    _record_cost("shadow", handler, copy, is_done=not copy.failure)
    if copy.is_unreadable:
        return
    scores: tuple[float | None, float | None] = None, None
    if _can_be_judged(original) and _can_be_judged(copy):
        scores = await _score(handler, original), await _score(handler, copy)
    route, patterns = context.routing.route, context.routing.policy.checks.refusals.patterns
    context.sync.outbox.put(
        PairRow(
            alias=route.alias,
            rollout=route.rollout,
            started=handler.started,
            failed=(bool(original.failure), bool(copy.failure)),
            refused=(original.is_refusal(patterns), copy.is_refusal(patterns)),
            score=scores,
            latency=(original.duration or 0.0, copy.duration or 0.0),
            cost=(_cost(handler, original), _cost(handler, copy)),
        )
    )


async def _score(handler: RequestHandler, attempt: Attempt) -> float | None:
    judge = handler.context.routing.policy.judge
    if judge is None:
        return None
    answer = "\n".join(filter(None, [attempt.answer.text, attempt.answer.tool_calls]))
    # The conversation is the application's own: a version's prompt would give the version away.
    messages = JudgeSettings(judge.model, judge.rubric).messages(handler.request.conversation(), answer)
    region = {name: value for name, value in handler.request.data.items() if name in _KEPT}
    version = Version(name=judge.model, model=judge.model, params=judge.params)
    asked = await _call("judge", Request(Api.CHAT, {**region, "messages": messages}), version, JUDGE_SECONDS)
    score = None if asked.failure else read_score(asked.answer.text)
    _record_cost("judge", handler, asked, is_done=score is not None)
    return score


async def _call(purpose: Purpose, request: Request, version: Version, deadline: float) -> Attempt:
    """With no key, so nobody is charged, and kept from the cache, the fallbacks and the logging callbacks."""
    attempt = Attempt(request, version)
    notes = {"tags": [f"litecanary-{purpose}"]}
    attempt.data = internals.with_logging(
        request.api, isolate({**attempt.data, request.metadata_key: notes, "no-log": True})
    )

    async def dispatch(data: Data) -> Any:
        return getattr(internals.router(), request.api)(**data)

    response = None
    with suppress(Exception):  # the attempt has noted it
        async with asyncio.timeout(deadline) as limit:
            response = await attempt.call(dispatch)
            if type(response) is StreamProxy:
                await response.hold_until_content()
                limit.reschedule(asyncio.get_running_loop().time() + LONGEST_COPY_SECONDS)
                async for _ in response:
                    pass
    attempt.end("timeout")
    if type(response) is StreamProxy:
        await response.discard()
    return attempt


def _copied(request: Request) -> Data:
    data = {
        name: value
        for name, value in request.data.items()
        if name in _KEPT or not (name in internals.OWN_SETTINGS or name.startswith(_NOT_COPIED))
    }
    data.pop("deployment", None)
    return {**data, "store": False} if request.api is Api.RESPONSES or data.get("store") else data


def _record_cost(purpose: Purpose, handler: RequestHandler, attempt: Attempt, *, is_done: bool) -> None:
    route = handler.context.routing.route
    # An answer that we could not use has still been paid for.
    cost = attempt.cost(handler.context.models) if attempt.last_chunk_at else None
    row = CallRow(route.alias, route.rollout, purpose, "done" if is_done else "failed", cost or 0.0)
    handler.context.sync.outbox.put(row)


def _cost(handler: RequestHandler, attempt: Attempt) -> float | None:
    return None if attempt.failure else attempt.cost(handler.context.models)


def _can_be_judged(attempt: Attempt) -> bool:
    is_usable = not (attempt.failure or attempt.is_blocked or attempt.fallback_model)
    return is_usable and bool(attempt.answer.text or attempt.answer.tool_calls)
