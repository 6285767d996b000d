"""Samples finished requests for an alias's capture."""

from uuid import uuid4

import msgspec

from litecanary.config.parameters import RESERVED, without_credentials
from litecanary.models.capture import CapturedRequest
from litecanary_gateway.litellm_adapter.message_logging import may_keep_text
from litecanary_gateway.protocols.request import INPUT, SYSTEM, Api, Data, Request
from litecanary_gateway.routing.assignment import chance
from litecanary_gateway.routing.audience import excludes_more_now
from litecanary_gateway.scoring.shadow import without_own_settings
from litecanary_gateway.serving.handler import RequestHandler

_PATHS = {
    Api.CHAT: "/v1/chat/completions",
    Api.COMPLETIONS: "/v1/completions",
    Api.RESPONSES: "/v1/responses",
    Api.MESSAGES: "/v1/messages",
}
_PROVIDER_STATE = ("previous_response_id", "conversation", "background")
# A field named "key" or "token" in these is the application's data, or a schema's.
_CONTENT = frozenset({*INPUT.values(), *SYSTEM.values(), "tools", "functions", "response_format", "text"})


def is_sampled(handler: RequestHandler) -> bool:
    """Only a request that can be sent again, to any version, is worth keeping."""
    request, settings = handler.request, handler.context.route.capture
    if not settings or chance.random() >= settings.sample_rate:
        return False
    if handler.assignment.left_out or handler.first.is_blocked or handler.last.is_blocked:
        return False
    versions = handler.context.route.baseline.version, handler.first.version
    if any(handler.context.entry_call.adds_guardrails(version.model) for version in versions):
        return False  # they mask only the copy that goes to the provider
    if excludes_more_now(handler.context.sync.table, handler.context.route):
        return False
    is_whole = not any(map(request.data.get, _PROVIDER_STATE))
    return is_whole and request.is_repeatable and may_keep_text(request)


def captured(handler: RequestHandler, session: int) -> bytes:
    request = CapturedRequest(
        custom_id=uuid4().hex,
        url=_PATHS[handler.request.api],
        body={**_body(handler.request), "model": handler.context.route.alias},
        session=f"{session:x}" if session else "",
        slice=handler.slice,
        at=handler.started,
    )
    return msgspec.json.encode(request)


def _body(request: Request) -> Data:
    data = without_own_settings(request)
    parameters = {name: value for name, value in data.items() if name not in RESERVED | _CONTENT}
    return {**without_credentials(parameters), **{name: data[name] for name in data.keys() & _CONTENT}}
