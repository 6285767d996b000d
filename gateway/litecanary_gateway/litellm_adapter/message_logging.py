"""Whether LiteLLM's settings let a request's text be kept."""

import litellm
from litellm.integrations.custom_guardrail import CustomGuardrail
from litellm.litellm_core_utils import redact_messages
from litellm.types.guardrails import GuardrailEventHooks

from litecanary_gateway.protocols.request import Request

_REDACTION_HEADERS = ("litellm-enable-message-redaction", "x-litellm-enable-message-redaction")


def may_keep_text(request: Request) -> bool:
    """Any setting against it decides. No caller can overrule the operator's."""
    data = request.data
    if litellm.turn_off_message_logging or data.get("no-log") or data.get("turn_off_message_logging") is True:
        return False
    # LiteLLM's own test sees the headers only of a call that has reached a provider.
    headers = (data.get(request.metadata_key) or {}).get("headers") or {}
    if any(map(headers.get, _REDACTION_HEADERS)):
        return False
    if not (logging := data.get("litellm_logging_obj")):  # the proxy takes it out of a failed request
        return False
    details = {
        **logging.model_call_details,
        "standard_callback_dynamic_params": logging.standard_callback_dynamic_params,
    }
    return not (redact_messages.should_redact_message_logging(details) or _masks_logs())


def _masks_logs() -> bool:
    """Such a guardrail cleans the copy that is logged, and leaves the request itself as it came."""
    return any(
        isinstance(one, CustomGuardrail) and one._event_hook_is_event_type(GuardrailEventHooks.logging_only)
        for one in litellm.callbacks
    )
