"""Tries each of LiteLLM's internals that the plugin uses, before the proxy takes a request."""

import inspect
from base64 import b64encode
from datetime import datetime
from importlib.metadata import version as installed_version
from operator import attrgetter
from typing import Any

import litellm
from litellm.integrations import custom_guardrail
from litellm.integrations.custom_logger import CustomLogger
from litellm.litellm_core_utils import core_helpers
from litellm.litellm_core_utils.litellm_logging import Logging
from litellm.litellm_core_utils.streaming_handler import CustomStreamWrapper
from litellm.proxy import _types, common_request_processing, proxy_server
from litellm.proxy.auth import auth_checks
from litellm.responses.utils import ResponsesAPIRequestUtils
from litellm.router_utils import fallback_event_handlers

from litecanary_gateway.litellm_adapter import (
    billing,
    fallback_hops,
    fallbacks,
    internals,
    message_logging,
    native_fallbacks,
    router,
    stored_responses,
)
from litecanary_gateway.protocols.request import Api


def check_internals(hooks: type) -> None:
    """Stops the proxy's start: half attached, the plugin would serve the wrong version in silence."""
    try:
        _check_proxy()
        _check_router()
        _check_fallbacks()
        _check_calls()
        _need(CustomLogger, *(name for name in vars(hooks) if not name.startswith("_")))
    except (AttributeError, ImportError, LookupError, TypeError) as error:
        raise RuntimeError(
            f"litecanary cannot attach to LiteLLM {installed_version('litellm')}: {error}. "
            "Upgrade litecanary, or go back to the LiteLLM that you ran before"
        ) from None


def _check_proxy() -> None:
    _need(proxy_server, "proxy_shutdown_event", "llm_router", "app.middleware_stack")
    _need(_types, "LiteLLMRoutes.openai_routes", "LiteLLMRoutes.llm_api_routes")
    key = _types.UserAPIKeyAuth()
    _need(key, "api_key", "team_id", "end_user_id")
    _need(key, "token", "spend", "max_budget", "user_id", "user_spend", "user_max_budget", "org_id")
    _need(key, "team_spend", "team_max_budget", "organization_max_budget", "end_user_max_budget")
    _need(proxy_server, "get_current_spend", "prisma_client", "user_api_key_cache")
    _need(key, "project_id", "matched_model_access_groups")
    _need(auth_checks, "tag_max_budget_check_for_tags", "_model_access_group_max_budget_check")
    _need(auth_checks, "get_project_object", "_project_max_budget_check")
    _need(proxy_server.proxy_logging_obj, "_process_guardrail_callback", "_execute_guardrail_hook")
    _need(
        message_logging, "redact_messages.should_redact_message_logging", "litellm.turn_off_message_logging"
    )
    _need(message_logging, "CustomGuardrail._event_hook_is_event_type")
    internals.is_admin(key)
    routing = inspect.signature(common_request_processing.route_request)
    routing.bind(data=0, llm_router=0, user_model=0, route_type=0, user_api_key_dict=0)


def _check_router() -> None:
    """On a router of our own: the proxy makes its own only after it has loaded the callbacks."""
    sample = litellm.Router(model_list=[])
    try:
        _need(sample, *Api)
        router.deployments(sample)
        router.model_name(sample, "model", "team")
        router.retry_policies(sample, {})
        router.checks_regions(sample)
        for kind in fallbacks.KINDS:
            router.fallbacks(sample, kind, {})
    finally:
        (getattr(sample, "retire", None) or sample.discard)()  # it has registered callbacks


def _check_fallbacks() -> None:
    if not fallback_hops.IS_NATIVE:
        _need(fallback_event_handlers, "MID_STREAM_FALLBACK_CONTROLS_KEY", "per_request_fallback_controls")
        return
    core = native_fallbacks.core()
    _need(core, "RustCore._run", "add_fallback_headers_to_response", "WalkMetadata.targets")
    _need(core._Driver, "allow_fallback", "refuse_fallbacks", "finish_async")
    _need(fallback_event_handlers, "log_success_fallback_event", "log_failure_fallback_event")
    _need(fallback_event_handlers, "AttemptedFallbackTargets.record")
    inspect.signature(core.RustCore._drive).bind(0, 0, 0, prepared_already=True)
    fields = {"_core", "_plan", "_request", "_walk", "_fallback_depth", "_base_level", "_level_errors"}
    if missing := fields.difference(core._Driver.__init__.__code__.co_names):
        raise AttributeError(f"its router's _Driver has no {', '.join(sorted(missing))}")


def _check_calls() -> None:
    _need(litellm, "cache", "model_cost", "utils.function_setup", "utils.Rules")
    _need(litellm, "BadRequestError", "ContentPolicyViolationError", "Timeout")
    _need(custom_guardrail, "is_guardrail_intervention")
    _need(core_helpers, "_FINISH_REASON_MAP")
    logging = Logging("model", [], False, Api.CHAT.value, datetime.now(), "call", "function")
    _need(logging, "caching_details", "litellm_params", "model_call_details", "defer_async_logging")
    stream = CustomStreamWrapper(None, "model", logging)
    _need(stream, "chunk_creator", "logging_obj", "received_finish_reason", "intermittent_finish_reason")
    internals.fallback_chain([], "model")
    plain = "resp_" + b64encode(b"litellm:custom_llm_provider:a;model_id:b;response_id:c").decode()
    marked = stored_responses.marked(plain, ["prompt"])
    if ResponsesAPIRequestUtils.decode_previous_response_id_to_original_previous_response_id(marked) != "c":
        raise LookupError("it does not read its own part of a response's id")
    internals.deployment_behind(marked)
    billing.billed_cost(billing.TokenCounts(1, 1), "deployment", {"input_cost_per_token": 1.0})


def _need(owner: Any, *names: str) -> None:
    attrgetter(*names)(owner)
