"""What the body of a request says, in any of the four APIs."""

from collections.abc import Mapping
from typing import Any

_CLIENT_TOOLS = (
    "function",
    "custom",
    "bash",
    "text_editor",
    "computer",
    "memory",
    "local_shell",
    "apply_patch",
)
_SERVER_WORK = ("web_search_options", "mcp_servers", "container", "search_parameters")
_SEARCHES = ("web_search", "web_fetch", "file_search", "search_parameters")  # they change nothing


def is_repeatable(body: Mapping[str, Any], *, may_search: bool = False) -> bool:
    """False if the provider may act on it, so that a second call could act twice."""
    allowed = _SEARCHES if may_search else ()
    for tool in mappings(body.get("tools")):
        if (kind := tool.get("type")) != "function":
            kind = kind or ("custom" if "name" in tool else "the provider's")
            if not str(kind).startswith(_CLIENT_TOOLS + allowed):
                return False
    for name in _SERVER_WORK:
        if body.get(name) is not None and not name.startswith(allowed):
            return False
    return not isinstance(extra := body.get("extra_body"), dict) or is_repeatable(
        extra, may_search=may_search
    )


def turns_of(given: object) -> list[dict[str, Any]]:
    """From `messages`, `input` or `prompt`."""
    return mappings(given) or [{"role": "user", "content": given}]


def as_chat(system: object, turns: list[dict[str, Any]]) -> list[dict[str, Any]]:
    opening = [{"role": "system", "content": system}] if system else []
    return opening + [turn if "role" in turn else _as_message(turn) for turn in turns]


def mappings(items: object) -> list[dict[str, Any]]:
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _as_message(item: dict[str, Any]) -> dict[str, Any]:
    """An item of the Responses API, such as a tool's call or its output."""
    parts = (item.get(name) for name in ("name", "arguments", "output"))
    return {"role": item.get("type"), "content": " ".join(str(part) for part in parts if part)}
