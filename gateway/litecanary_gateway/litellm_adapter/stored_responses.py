"""The Responses API repeats its instructions, and a version's prompt is not the caller's to read.

Any worker may be asked for a stored response again, weeks later. So its id says which prompt it holds: that
is one more part after LiteLLM's own three, which LiteLLM carries along and does not read.
"""

from base64 import b64decode, b64encode
from collections.abc import AsyncIterator, Awaitable, Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Any

from litecanary.common.hashing import digest
from litecanary.models.route import Route
from litecanary.models.version import Prompt
from litecanary_gateway.protocols.request import SYSTEM_ROLES, Data, mappings
from litecanary_gateway.protocols.response import field

_LISTING = "alist_input_items"
ROUTE_TYPES = ("aget_responses", "acancel_responses", _LISTING)
_PREFIX, _MARKER = "resp_", ";litecanary:"


def hide_prompt(response: Any, prompt: Prompt | None, asked: Data) -> None:
    """For a response as it is first given. The input of the turns before it may hold a prompt too."""
    if response and (name := _name(prompt) if prompt else _name_in(asked.get("previous_response_id"))):
        _rewrite(response, asked.get("instructions"), name)


async def without_prompt(call: Awaitable[Any], data: Data, route_type: str, routes: Iterable[Route]) -> Any:
    """For one that is fetched again. Where its prompt is no longer known, all instructions are withheld."""
    name, response = _name_in(data.get("response_id")), await call
    if not name:
        return response
    prompt = next((one for route in routes for one in _prompts(route) if _name(one) == name), None)

    def restore(one: Any) -> None:
        _rewrite(one, _own_part(field(one, "instructions"), prompt) or None, name)

    async def events() -> AsyncIterator[Any]:
        async for event in response:
            restore(field(event, "response"))
            yield event

    if hasattr(type(response), "__aiter__"):
        return events()
    if route_type == _LISTING:
        for item in mappings(field(response, "data")):
            if item.get("role") in SYSTEM_ROLES:
                item["content"] = _own_part(item.get("content"), prompt)
    else:
        restore(response)
    return response


def marked(response_id: Any, name: str) -> Any:
    content = _decoded(response_id).partition(_MARKER)[0]
    return _PREFIX + b64encode(f"{content}{_MARKER}{name}".encode()).decode() if content else response_id


def _name_in(response_id: object) -> str:
    return _decoded(response_id).partition(_MARKER)[2] if response_id else ""


def _decoded(response_id: object) -> str:
    """Empty unless LiteLLM made the id. Without one of its ids, a response cannot be fetched."""
    with suppress(ValueError):
        content = b64decode(str(response_id).removeprefix(_PREFIX)).decode()
        return content if content.startswith("litellm:") else ""
    return ""


def _rewrite(response: Any, instructions: object, name: str) -> None:
    changes = {"instructions": instructions, "id": marked(field(response, "id"), name)}
    if isinstance(response, dict):
        response.update(changes)
    elif response is not None:
        for key, value in changes.items():
            setattr(response, key, value)


@lru_cache(maxsize=1024)
def _name(prompt: Prompt) -> str:
    return digest(prompt)[:8]


def _prompts(route: Route) -> list[Prompt]:
    excluded = (one.baseline for one in route.exclusions)
    arms = filter(None, (route.baseline, route.candidate, *route.previous, *excluded))
    return [*filter(None, (arm.version.prompt for arm in arms)), *route.past_prompts]


def _own_part(content: Any, prompt: Prompt | None) -> Any:
    """Of a string, or of a list of parts."""
    if isinstance(content, list):
        parts = ({**part, "text": _own_part(part.get("text"), prompt)} for part in mappings(content))
        return [part for part in parts if part["text"]]
    if not (prompt and isinstance(content, str)):
        return ""
    if prompt.mode == "edit":
        return content.replace(prompt.text, prompt.find) if prompt.text else content
    if content == prompt.text:
        return ""
    return content.removeprefix(f"{prompt.text}\n\n").removesuffix(f"\n\n{prompt.text}")
