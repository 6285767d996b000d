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
    """For a response as it is first given."""
    earlier = filter(None, _names_in(asked.get("previous_response_id")))
    names = list(dict.fromkeys([_name(prompt) if prompt else "", *earlier]))
    if any(names):
        _rewrite(response, asked.get("instructions"), names)


async def without_prompt(call: Awaitable[Any], data: Data, route_type: str, routes: Iterable[Route]) -> Any:
    """For one that is fetched again. Where a prompt is no longer known, all instructions are withheld."""
    names, response = _names_in(data.get("response_id")), await call
    if not any(names):
        return response
    known = {_name(prompt): prompt for route in routes for prompt in _prompts(route)}

    def restore(one: Any) -> None:
        given = field(one, "instructions")
        _rewrite(one, (_own_part(given, known.get(names[0])) or None) if names[0] else given, names)

    async def events() -> AsyncIterator[Any]:
        async for event in response:
            restore(field(event, "response"))
            yield event

    if hasattr(type(response), "__aiter__"):
        return events()
    if route_type == _LISTING:
        for item in mappings(field(response, "data")):
            for name in filter(None, names) if item.get("role") in SYSTEM_ROLES else ():
                item["content"] = _own_part(item.get("content"), known.get(name))
    else:
        restore(response)
    return response


def marked(response_id: Any, names: list[str]) -> Any:
    """`names` has the turn's own prompt, or "", and then those of earlier turns."""
    if not (content := _decoded(response_id).partition(_MARKER)[0]):
        return response_id
    return _PREFIX + b64encode(f"{content}{_MARKER}{','.join(names)}".encode()).decode()


def _names_in(response_id: object) -> list[str]:
    return _decoded(response_id).partition(_MARKER)[2].split(",") if response_id else []


def _decoded(response_id: object) -> str:
    """Empty unless LiteLLM made the id. Without one of its ids, a response cannot be fetched."""
    with suppress(ValueError):
        content = b64decode(str(response_id).removeprefix(_PREFIX)).decode()
        return content if content.startswith("litellm:") else ""
    return ""


def _rewrite(response: Any, instructions: object, names: list[str]) -> None:
    changes = {"instructions": instructions, "id": marked(field(response, "id"), names)}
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
