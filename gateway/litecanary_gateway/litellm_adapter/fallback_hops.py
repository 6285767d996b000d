"""Sees each of LiteLLM's fallbacks before it is called. The router makes those calls without the proxy."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

import litellm

from litecanary_gateway.litellm_adapter import internals
from litecanary_gateway.logs import log_fault
from litecanary_gateway.protocols.request import Api, Data
from litecanary_gateway.serving.attempt import Dispatch

_NOTE = "litecanary_first_call"  # an attribute of the request's logging object
# LiteLLM 1.115 walks its fallbacks in native code, with no such step.
_CAN_REDIRECT = "async_function_with_fallbacks" in vars(litellm.Router)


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
    if not _CAN_REDIRECT:
        return
    call = litellm.Router.async_function_with_fallbacks

    async def with_fallbacks(self: Any, *args: Any, **data: Any) -> Any:
        logging = data.get("litellm_logging_obj")
        if not (data.get("fallback_depth") and (first := getattr(logging, _NOTE, None))):
            return await call(self, *args, **data)

        async def dispatch(data: Data) -> Awaitable[Any]:
            pending: Awaitable[Any] = call(self, *args, **data)
            return pending

        ours, attempt = None, getattr(logging, internals.ATTEMPT, None)
        try:
            ours = await redirect(first, data, dispatch)
        except Exception as error:
            log_fault(error)
        try:
            return await (ours or await dispatch(data))
        finally:
            setattr(logging, internals.ATTEMPT, attempt)  # the call that failed must hear of its fallback

    litellm.Router.async_function_with_fallbacks = with_fallbacks
