"""Attaches a Gateway to the running LiteLLM proxy."""

from functools import cache
from typing import Any

from litellm.integrations.custom_logger import CustomLogger

from litecanary.errors import InputError
from litecanary.store.connection import find_url
from litecanary_gateway import exchange, feedback, host
from litecanary_gateway.attempts import Attempt
from litecanary_gateway.gateway import Gateway
from litecanary_gateway.logs import log
from litecanary_gateway.requests import Api, Data


class Hooks(CustomLogger):  # type: ignore[misc]
    async def async_pre_call_deployment_hook(self, kwargs: Data, call_type: Any) -> None:
        """Books the call to the name that was called: per-model budgets and token limits are kept by it."""
        if attempt := _attempt(kwargs):
            metadata = kwargs.get(attempt.request.metadata_key) or {}
            if metadata.get("model_group") == attempt.version.model and "model" in attempt.request.data:
                metadata["model_group"] = attempt.request.data["model"]

    async def async_post_call_success_deployment_hook(
        self, request_data: Data, response: Any, call_type: Any
    ) -> None:
        """A chat completion's refusal is lost when LiteLLM translates it into another API."""
        if (attempt := _attempt(request_data)) and attempt.request.api is not Api.CHAT:
            attempt.tap(response, "stop")

    async def log_success_fallback_event(
        self, original_model_group: str, kwargs: Data, original_exception: Exception
    ) -> None:
        attempt = _attempt(kwargs)
        # A move to another deployment of the same model is reported here too, and is no failure.
        if attempt and not attempt.stand_in and kwargs["model"] != attempt.data["model"]:
            attempt.fall_back(kwargs["model"], original_exception)

    async def async_post_call_failure_hook(
        self, request_data: Data, original_exception: Exception, user_api_key_dict: Any, **_: Any
    ) -> None:
        if (current := exchange.current.get()) and current.observer:
            current.observer.on_error(original_exception)


def _attempt(kwargs: Data) -> Attempt | None:
    return getattr(kwargs.get("litellm_logging_obj"), host.ATTEMPT, None)


@cache  # LiteLLM asks again whenever it reloads its config
def attach() -> Hooks:
    host.check()
    try:
        url = find_url()
    except (InputError, OSError) as error:
        log.error("litecanary: every alias is served by the LiteLLM config (%s)", error)
        url = None
    gateway = Gateway(url)
    host.wrap_routing(gateway.route)
    host.wrap_app(lambda app: exchange.with_exchanges(app, gateway.on_request))
    host.tap_chat_streams()
    host.drop_stream_finalizer()
    host.add_endpoint(feedback.PATH, feedback.endpoint(gateway.link, host.key_check))
    host.before_shutdown(gateway.stop)
    gateway.start()
    return Hooks()
