"""Attaches a GatewayWorker to the running LiteLLM proxy."""

from functools import cache
from typing import Any

from litellm.integrations.custom_logger import CustomLogger

from litecanary.errors import InputError
from litecanary.store.connection import find_url
from litecanary_gateway.litellm_adapter import (
    access,
    fallback_hops,
    fallbacks,
    finish_reasons,
    internals,
    middleware,
    stored_prompts,
)
from litecanary_gateway.litellm_adapter.startup_check import check_internals
from litecanary_gateway.logs import log
from litecanary_gateway.protocols.request import Api, Data
from litecanary_gateway.scoring import feedback
from litecanary_gateway.serving.attempt import Attempt, holding
from litecanary_gateway.worker import GatewayWorker


class Hooks(CustomLogger):  # type: ignore[misc]
    async def async_pre_call_deployment_hook(self, kwargs: Data, call_type: Any) -> None:
        """Books the call to the name that was called: per-model budgets and token limits are kept by it."""
        finish_reasons.listener.set(attempt := _attempt(kwargs))  # None for a guardrail's own call to a model
        if attempt:
            attempt.on_try()
            # These are the router's. An entry with a stored prompt would pass them on to the provider.
            for name in (*fallbacks.KINDS, "disable_fallbacks"):
                kwargs.pop(name, None)
            metadata = kwargs.get(attempt.request.metadata_key) or {}
            if attempt.request.api is Api.CHAT and stored_prompts.is_prompt_model(metadata.get("deployment")):
                kwargs.pop("prompt_id", None)  # the router has put it in, and the call would do so again
            if metadata.get("model_group") == attempt.version.model and "model" in attempt.request.data:
                metadata["model_group"] = attempt.request.data["model"]
            if metadata:
                kwargs[attempt.request.metadata_key] = access.uncharged(metadata)

    async def async_post_call_success_deployment_hook(
        self, request_data: Data, response: Any, call_type: Any
    ) -> None:
        """A chat completion's refusal is lost when LiteLLM translates it into another API."""
        if (attempt := _attempt(request_data)) and attempt.request.api is not Api.CHAT:
            attempt.tap(response, "stop")

    async def async_post_call_failure_deployment_hook(
        self, request_data: Data, exception: Exception, call_type: Any, **_: Any
    ) -> None:
        if attempt := _attempt(request_data):
            attempt.on_failed_try(exception)

    async def async_log_failure_event(self, kwargs: Data, *_: Any, **__: Any) -> None:
        """A stream that opened and then broke is retried too, and the hook above does not hear of it."""
        if (attempt := holding.get()) and attempt.is_waiting and not attempt.failed_try:
            attempt.on_failed_try(kwargs["exception"])

    async def log_success_fallback_event(
        self, original_model_group: str, kwargs: Data, original_exception: Exception
    ) -> None:
        attempt = _attempt(kwargs)
        # A move to another deployment of the same model is reported here too, and is no failure.
        if attempt and not attempt.fallback_model and kwargs["model"] != attempt.data["model"]:
            attempt.fall_back(kwargs["model"], original_exception)

    async def async_post_call_failure_hook(
        self, request_data: Data, original_exception: Exception, user_api_key_dict: Any, **_: Any
    ) -> None:
        if (current := middleware.current.get()) and current.observer:
            current.observer.on_error(original_exception)


def _attempt(kwargs: Data) -> Attempt | None:
    return getattr(kwargs.get("litellm_logging_obj"), internals.ATTEMPT, None)


@cache  # LiteLLM asks again whenever it reloads its config
def attach() -> Hooks:
    check_internals(Hooks)
    try:
        url = find_url()
    except (InputError, OSError) as error:
        log.error("litecanary: every alias is served by the LiteLLM config (%s)", error)
        url = None
    gateway = GatewayWorker(url)
    internals.wrap_routing(gateway.route)
    fallback_hops.wrap(gateway.take_fallback)
    internals.wrap_app(lambda app: middleware.with_http_context(app, gateway.on_request))
    internals.tap_chat_streams()
    finish_reasons.listen()
    stored_prompts.note_expansions()
    internals.drop_stream_finalizer()
    internals.add_endpoint(feedback.PATH, feedback.endpoint(gateway.sync, gateway.ids, internals.key_check))
    internals.before_shutdown(gateway.stop)
    gateway.start()
    return Hooks()
