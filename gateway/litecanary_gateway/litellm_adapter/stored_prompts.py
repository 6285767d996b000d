"""Prompts that LiteLLM keeps under a `prompt_id`. The proxy puts the application's in before we see it."""

from typing import Any

import litellm
from litellm.proxy import proxy_server
from litellm.proxy.utils import ProxyLogging

from litecanary_gateway.protocols.request import INPUT, Api, Data, Request, StoredPrompt

_NOTE = "litecanary_stored_prompt"  # an attribute of the request's logging object
_NOT_RESTORED = (*INPUT.values(), "model")
_PROMPT_MANAGERS = litellm._known_custom_logger_compatible_callbacks

_expand = ProxyLogging._process_prompt_template


def note_expansions() -> None:
    """Keeps what is needed to take the application's prompt out again."""

    async def expand(self: Any, data: Data, litellm_logging_obj: Any, **arguments: Any) -> None:
        before = dict(data)
        await _expand(self, data=data, litellm_logging_obj=litellm_logging_obj, **arguments)
        changed = (name for name in {*before, *data} if before.get(name) != data.get(name))
        own = {name: before.get(name) for name in changed if name not in _NOT_RESTORED}
        setattr(litellm_logging_obj, _NOTE, (max(_length(data) - _length(before), 0), own))

    ProxyLogging._process_prompt_template = expand


def of(request: Request, entries_with_prompt: frozenset[str]) -> StoredPrompt | None:
    note = getattr(request.data.get("litellm_logging_obj"), _NOTE, None)
    return StoredPrompt(note[0], note[1], entries_with_prompt) if note else None


def is_prompt_model(model: object) -> bool:
    """Such as `dotprompt/openai/gpt-4o`."""
    return str(model).partition("/")[0] in _PROMPT_MANAGERS


async def expanded(api: Api, data: Data) -> Data:
    """Puts a version's prompt in, as the proxy would. The version's model stands."""
    if api not in (Api.CHAT, Api.RESPONSES):
        return data
    prompted = dict(data)
    await _expand(
        proxy_server.proxy_logging_obj,
        data=prompted,
        litellm_logging_obj=data["litellm_logging_obj"],
        prompt_id=data["prompt_id"],
        prompt_version=data.get("prompt_version"),
        call_type=api.value,
    )
    return prompted | {"model": data["model"]}


def _length(data: Data) -> int:
    turns = data.get("messages") or data.get("input") or []
    return len(turns) if isinstance(turns, list) else 1
