"""Sees each of LiteLLM's fallbacks before it is called. The router makes those calls without the proxy."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

import litellm
from litellm.router_utils import fallback_event_handlers as events

from litecanary_gateway.litellm_adapter import fallbacks, internals, native_fallbacks, router
from litecanary_gateway.litellm_adapter.stream_proxy import discard
from litecanary_gateway.logs import log_fault
from litecanary_gateway.protocols.request import Api, Data
from litecanary_gateway.serving.attempt import Attempt, Dispatch
from litecanary_gateway.serving.rescue import PING_SECONDS

_NOTE = "litecanary_first_call"  # an attribute of the request's logging object
IS_NATIVE = "async_function_with_fallbacks" not in vars(litellm.Router)


@dataclass(slots=True)
class FirstCall:
    """What a fallback must know of the caller's request."""

    api: Api
    key: Any
    models: set[str]  # the one that was called, and the aliases that have had their turn since


Redirect = Callable[[FirstCall, Data, Dispatch], Awaitable[Awaitable[Any] | None]]


def note(data: Data, first: FirstCall) -> None:
    if logging := data.get("litellm_logging_obj"):
        setattr(logging, _NOTE, first)


def wrap(redirect: Redirect) -> None:
    """`redirect` gives the call to make in a fallback's place, or None."""

    async def replace(data: Data, send: Callable[[Data], Awaitable[Any]]) -> Awaitable[Any] | None:
        async def dispatch(data: Data) -> Awaitable[Any]:
            return send(data)

        try:
            first = _first_call(data)
            call = await redirect(first, _with_own_fallbacks(data, first), dispatch)
        except Exception as error:
            log_fault(error)
            return None
        return call and _beside_failed_call(data["litellm_logging_obj"], call)

    if IS_NATIVE:
        native_fallbacks.wrap(_first_call, replace)
        return
    walk = litellm.Router.async_function_with_fallbacks

    async def with_fallbacks(self: Any, *args: Any, **data: Any) -> Any:
        async def send(data: Data) -> Any:
            if (key := events.MID_STREAM_FALLBACK_CONTROLS_KEY) in data:
                # A broken stream reads its fallbacks from this copy, which is still the failed model's.
                data = data | {key: events.per_request_fallback_controls(data)}
            return await walk(self, *args, **data)

        is_ours = data.get("fallback_depth") and _first_call(data)
        ours = await replace(data, send) if is_ours else None
        return await (ours or walk(self, *args, **data))

    litellm.Router.async_function_with_fallbacks = with_fallbacks


async def answer_or_raise(attempt: Attempt, dispatch: Dispatch) -> Any:
    """Holds a stream until its first content. After that, its failure cannot reach the next fallback."""
    response = await attempt.open(dispatch, ping_seconds=PING_SECONDS)
    if attempt.request.streamed and attempt.answer.is_error and not attempt.answer.has_begun:
        await discard(response)
        raise litellm.InternalServerError("the stream failed before any content", "", attempt.version.model)
    return response


def _first_call(data: Data) -> Any:
    return getattr(data.get("litellm_logging_obj"), _NOTE, None)


def _with_own_fallbacks(data: Data, first: FirstCall) -> Data:
    """The rest of the failed model's fallbacks come after the alias, and must not get its prompt."""
    notes = data.get("litellm_metadata") or data.get("metadata") or {}
    failed = {*first.models, str(notes.get("original_model_group"))}
    configured = {kind: router.fallbacks(router.current(), kind, data) for kind in fallbacks.KINDS}
    return data | {kind: fallbacks.apart_from(given, failed) for kind, given in configured.items() if given}


async def _beside_failed_call(logging: Any, call: Awaitable[Any]) -> Any:
    attempt = getattr(logging, internals.ATTEMPT, None)
    try:
        return await call
    finally:
        setattr(logging, internals.ATTEMPT, attempt)  # the call that failed must hear of its fallback
