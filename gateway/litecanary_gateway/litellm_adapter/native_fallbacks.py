"""Takes a fallback out of the walk that newer releases of LiteLLM make in native code.

That walk cannot be handed another call. But it asks Python whether each fallback is allowed, and we then
make the call ourselves. An answer ends the walk; after a failure it goes on to the next fallback.
"""

from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from importlib import import_module
from types import SimpleNamespace
from typing import Any

from litellm.router_utils import fallback_event_handlers as events

from litecanary_gateway.litellm_adapter import router
from litecanary_gateway.logs import never_raises
from litecanary_gateway.protocols.request import Data, mappings

# From a fallback's request and a way to send one, the call to make in its place, or None.
Replace = Callable[[Data, Callable[[Data], Awaitable[Any]]], Awaitable[Awaitable[Any] | None]]

# Attributes of a walk's driver.
_TARGETS = "litecanary_targets"  # the fallbacks that set parameters, by model
_TRIED = "litecanary_tried"  # once we have made a call, the models that have had their turn


class _Answered(BaseException):  # the walk takes any Exception for a failed fallback
    """Stands in for the driver of the walk that it ends."""

    def __init__(self, response: Any) -> None:
        self._response = response

    async def finish_async(self, step: Data) -> Any:
        return self._response


def core() -> Any:
    return import_module("litellm.router_rust.core")


def wrap(is_watched: Callable[[Data], object], replace: Replace) -> None:
    walker, driver = core().RustCore, core()._Driver
    run, allow, refuse = walker._run, driver.allow_fallback, driver.refuse_fallbacks

    async def run_until_answered(*args: Any, **kwargs: Any) -> Any:
        try:
            return await run(*args, **kwargs)
        except _Answered as answered:
            return answered.with_traceback(None), {"kind": "done"}

    def refuse_fallbacks(self: Any, step: Data) -> Any:
        """The only step that shows a fallback's own parameters."""
        targets = {str(target.get("model")): target for target in mappings(step.get("targets"))}
        vars(self).setdefault(_TARGETS, {}).update(targets)
        return refuse(self, step)

    async def allow_fallback(self: Any, target: str) -> Any:
        tried = _tried(self)
        allowed = not (tried and target in tried) and await allow(self, target)
        if allowed is not True or not is_watched(self._request):
            return allowed
        if tried:
            tried.record(target)
        data = _request_for(self, target)
        call = data and await replace(data, partial(self._core._drive, self._plan, prepared_already=True))
        if not (data and call):
            return True
        vars(self)[_TRIED] = tried = data["attempted_targets"]
        tried.record(self._request["model"])
        tried.record(target)
        await _take_turn(self, data, call)
        return False

    walker._run = run_until_answered
    driver.allow_fallback, driver.refuse_fallbacks = allow_fallback, refuse_fallbacks


def _tried(driver: Any) -> Any:
    """Our call starts a walk of its own, which knows nothing of the first. They share this record."""
    tried = vars(driver).get(_TRIED) or driver._request.get("attempted_targets")
    return tried if isinstance(tried, events.AttemptedFallbackTargets) else None


@never_raises
def _request_for(driver: Any, target: str) -> Data:
    """What the walk would send, so without the caller's headers and key where it would leave them out."""
    own: Mapping[str, Any] = vars(driver).get(_TARGETS, {}).get(target, {})
    request = driver._request
    if hasattr(driver, "_inherited_request"):  # 1.111 leaves nothing out
        entries = (one for one in router.deployments(router.current()) if one["model_name"] == target)
        shape = SimpleNamespace(is_fallback=True)
        request = driver._inherited_request({"params": own}, next(entries, {}), shape, target)
    depth = (request.get("fallback_depth") or 0) + driver._fallback_depth + 1
    data = {**request, **own, "model": target, "fallback_depth": depth}
    data["attempted_targets"] = _tried(driver) or driver._walk.targets()
    field = driver._plan.metadata_field
    data[field] = {**(data.get(field) or {}), "model_group": target, "attempted_fallbacks": depth}
    return data


async def _take_turn(driver: Any, data: Data, call: Awaitable[Any]) -> None:
    """Returns only if the call failed. Callbacks and headers tell of it as of any fallback."""
    report = driver._request["model"], data, driver._level_errors.get(driver._base_level)
    try:
        response = await call
    except Exception as error:
        driver._level_errors[driver._base_level + 1] = error  # the caller's error quotes the last fallback's
        await events.log_failure_fallback_event(*report)
        return
    await events.log_success_fallback_event(*report)
    raise _Answered(core().add_fallback_headers_to_response(response, data["fallback_depth"]))
