"""What the plugin patches and reads inside LiteLLM. Add each new point to `startup_check`."""

import copy
import os
import sys
from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import Any
from uuid import uuid4

import litellm
from litellm.integrations import custom_guardrail
from litellm.litellm_core_utils.streaming_handler import CustomStreamWrapper
from litellm.proxy import _types, common_request_processing, proxy_server
from litellm.proxy.auth.user_api_key_auth import user_api_key_auth
from litellm.responses.utils import ResponsesAPIRequestUtils
from litellm.router_utils import fallback_event_handlers
from litellm.types.router import LiteLLM_Params
from litellm.types.utils import all_litellm_params

from litecanary_gateway.protocols.request import Data

ATTEMPT = "litecanary_attempt"  # an attribute of LiteLLM's logging object, which follows a call everywhere
OWN_SETTINGS = frozenset({*all_litellm_params, *LiteLLM_Params.model_fields})

_PRICES = ("input_cost_per_token", "output_cost_per_token")
_BLOCKS = ("content_policy_violation", "content_filter", "our safety system")

key_check = user_api_key_auth


def wrap_routing(wrapper: Callable[..., Awaitable[Any]]) -> None:
    """This step comes after the key's limits and the guardrails, so they all see the alias."""
    route = common_request_processing.route_request
    common_request_processing.route_request = lambda **arguments: wrapper(route, **arguments)


def wrap_app(wrapper: Callable[[Any], Any]) -> None:
    # Callbacks load once the app has started, which is too late for `add_middleware`.
    app = proxy_server.app
    app.middleware_stack = wrapper(app.middleware_stack or app.build_middleware_stack())


def add_endpoint(path: str, endpoint: Callable[..., Any]) -> None:
    proxy_server.app.add_api_route(path, endpoint, methods=["POST"], tags=["litecanary"])
    for routes in (_types.LiteLLMRoutes.openai_routes, _types.LiteLLMRoutes.llm_api_routes):
        routes.value.append(path)  # or only an admin key could call it


def before_shutdown(action: Callable[[], Awaitable[None]]) -> None:
    shut_down = proxy_server.proxy_shutdown_event

    async def act_and_shut_down(*args: Any, **kwargs: Any) -> None:
        await action()
        await shut_down(*args, **kwargs)

    proxy_server.proxy_shutdown_event = act_and_shut_down


def tap_chat_streams() -> None:
    """Shows an attempt each provider's chunk: LiteLLM drops refusals, and makes up a missing ending."""
    convert = CustomStreamWrapper.chunk_creator

    def chunk_creator(self: Any, chunk: Any) -> Any:
        try:
            return convert(self, chunk)
        finally:
            if attempt := getattr(self.logging_obj, ATTEMPT, None):
                attempt.tap(chunk, self.received_finish_reason or self.intermittent_finish_reason)

    CustomStreamWrapper.chunk_creator = chunk_creator


def drop_stream_finalizer() -> None:
    """It sets context variables, which crashes Python 3.11 if a collection interrupts another such call.

    It only tidies the context of a request's task, which the proxy throws away anyway.
    """
    if sys.version_info < (3, 12) and "__del__" in vars(CustomStreamWrapper):
        del CustomStreamWrapper.__del__


def loads_models_late() -> bool:
    """Models that are kept in a database arrive after the router is made."""
    return bool(os.environ.get("DATABASE_URL"))


def facts(deployment: Data) -> Data:
    """Its mode, prices and retirement. `get_model_info` may go to the network, and reads no price as 0."""
    params, info = deployment["litellm_params"], deployment["model_info"]
    model = params["model"]
    provider = params.get("custom_llm_provider")
    names = (
        info.get("base_model"),
        params.get("base_model"),
        f"{provider}/{model}",
        model,
        model.partition("/")[2],
    )
    entries = [entry for name in names if (entry := litellm.model_cost.get(name))]
    priced: Data = next((entry for entry in entries if any(map(entry.get, _PRICES))), {})
    listed = [{name: entry.get(name) for name in ("mode", "deprecation_date")} for entry in reversed(entries)]
    layers = (*listed, priced, info, {name: params.get(name) for name in _PRICES})
    return {name: value for layer in layers for name, value in layer.items() if value is not None}


def deployment_behind(response_id: str) -> str:
    return ResponsesAPIRequestUtils.get_model_id_from_response_id(response_id) or ""


def deployment_used(logging: Any, metadata: Data) -> str:
    info = (logging.litellm_params.get("model_info") if logging else None) or metadata.get("model_info") or {}
    return str(info.get("id"))


def was_cached(logging: Any) -> bool:
    return bool(logging and logging.caching_details and logging.caching_details.get("cache_hit"))


def with_logging(call_type: str, data: Data) -> Data:
    """Gives a call of our own the logging object that the proxy makes for a caller's."""
    logging, data = litellm.utils.function_setup(
        call_type, litellm.utils.Rules(), datetime.now(), litellm_call_id=str(uuid4()), **data
    )
    return {**data, "litellm_logging_obj": logging}


def unused_copy(logging: Any) -> Any:
    """A logging object books one success. A second call that may succeed needs its own."""
    twin = copy.copy(logging)
    vars(twin).update(
        {name: value.copy() for name, value in vars(twin).items() if type(value) in (dict, list)}
    )
    twin.model_call_details["litellm_params"] = twin.litellm_params
    twin.defer_async_logging = False  # the proxy flushes only the original
    return twin


def cache_namespace(data: Data) -> str | None:
    """The one in effect for this request; None if there is no cache."""
    if litellm.cache is None:
        return None
    asked = (data.get("cache") or {}).get("namespace") or (data.get("metadata") or {}).get("redis_namespace")
    return str(asked or litellm.cache.namespace or "")


def callers_timeout(data: Data) -> float | None:
    """The one in the request's body or headers. The operator's own holds for each try."""
    if not data.get("client_side_timeout"):
        return None
    given = (
        (data.get("stream") and data.get("stream_timeout"))
        or data.get("timeout")
        or data.get("request_timeout")
    )
    return given if isinstance(given, int | float) and given > 0 else None


def fallback_chain(fallbacks: list[Any], model: str) -> list[Any]:
    chain, _ = fallback_event_handlers.get_fallback_model_group(fallbacks=fallbacks, model_group=model)
    return list(chain or ())


def is_guardrail_block(error: BaseException) -> bool:
    return bool(custom_guardrail.is_guardrail_intervention(error))


def is_content_block(error: BaseException) -> bool:
    if isinstance(error, litellm.ContentPolicyViolationError) or is_guardrail_block(error):
        return True
    # LiteLLM takes some of the providers' blocks for ordinary bad requests.
    return isinstance(error, litellm.BadRequestError) and any(
        sign in f"{error.code} {error}" for sign in _BLOCKS
    )


def is_admin(key: Any) -> bool:
    return bool(key.user_role == _types.LitellmUserRoles.PROXY_ADMIN)
