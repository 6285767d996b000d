"""The earlier turns in a request, and the parts of them that only their own provider can read."""

from typing import Any

from litecanary_gateway.protocols.request import INPUT, Api, Data, mappings, texts

_BOUND_FIELDS = ("thinking_blocks", "reasoning_items", "reasoning_details", "reasoning_content")
_SIGNATURE_FIELDS = ("provider_specific_fields", "extra_content")  # where Gemini's signatures travel
_BOUND_BLOCKS = ("thinking", "redacted_thinking")
_STORED_ITEMS = ("item_reference", "compaction")  # they stand for earlier turns, so they cannot be dropped
_SIGNED_ID = "__thought__"  # LiteLLM appends a signature to a tool call's id with this
_ID_FIELDS = ("id", "call_id", "tool_call_id", "tool_use_id")


def is_answer(turn: Data) -> bool:
    """Whether a model wrote it. In the Responses API, one answer is several items."""
    if "role" in turn:
        return bool(turn["role"] == "assistant")
    return not str(turn.get("type")).endswith(("_output", "_response"))


def read_answer(items: list[Data]) -> tuple[str, str, bool]:
    """The id of its first tool call, its text, and whether only its own provider can read it."""
    if len(items) == 1 and len(only := items[0]) == 2 and "role" in only:
        text = only.get("content")
        if isinstance(text, str):  # as most answers are
            return "", text, False
    return first_call_id(items), "".join(map(turn_text, items)), any(map(_is_bound, items))


def first_call_id(items: list[Data]) -> str:
    return next(filter(None, map(_call_id, items)), "")


def _call_id(answer: Data) -> str:
    blocks = [block for block in mappings(answer.get("content")) if block.get("type") == "tool_use"]
    calls = mappings(answer.get("tool_calls")) or blocks
    return str((calls[0].get("id") if calls else answer.get("call_id")) or "")


def turn_text(turn: Data) -> str:
    """With tools' results, and without the cache markers that clients move from turn to turn."""
    content = turn.get("content") or turn.get("output")
    if isinstance(content, str):
        return content
    results = (text for block in mappings(content) for text in texts(block.get("content")))
    return "".join([*texts(content), *results])


def _is_bound(answer: Data) -> bool:
    if answer.get("type") in ("reasoning", *_STORED_ITEMS) or any(map(answer.get, _BOUND_FIELDS)):
        return True
    parts = [answer, *mappings(answer.get("content")), *mappings(answer.get("tool_calls"))]
    return any(part.get("type") in _BOUND_BLOCKS or _is_signed(part) for part in parts)


def refers_to_stored_turns(data: Data) -> bool:
    items = mappings(data.get("input"))
    return bool(data.get("previous_response_id")) or any(item.get("type") in _STORED_ITEMS for item in items)


def without_reasoning(api: Api, data: Data, count: int | None = None) -> Data:
    """Drops signatures and reasoning from the first `count` turns, or from all. `data` is not changed."""
    turns = mappings(data.get(INPUT[api]))
    if not turns:
        return data
    count = len(turns) if count is None else count
    # A tool's result may come after `count`, and must go on matching its call.
    while count < len(turns) and not is_answer(turns[count]):
        count += 1
    portable = (_portable(turn) for turn in turns[:count] if turn.get("type") != "reasoning")
    return {**data, INPUT[api]: [*(turn for turn in portable if turn.get("content") != []), *turns[count:]]}


def _is_signed(part: Data) -> bool:
    if _SIGNED_ID in str(part.get("id") or part.get("call_id")):
        return True
    return any("signature" in str(part[name]) for name in _SIGNATURE_FIELDS if part.get(name))


def _portable(turn: Data) -> Data:
    kept = _unsigned(turn)
    if turn.get("type") not in _STORED_ITEMS:
        kept.pop("id", None)  # OpenAI asks for the reasoning that went with an item's id
    for name in ("content", "tool_calls"):
        if parts := mappings(turn.get(name)):
            kept[name] = [_unsigned(part) for part in parts if part.get("type") not in _BOUND_BLOCKS]
    return kept


def _unsigned(part: Data) -> dict[str, Any]:
    return {
        name: value.partition(_SIGNED_ID)[0] if name in _ID_FIELDS and isinstance(value, str) else value
        for name, value in part.items()
        if name not in _BOUND_FIELDS and name not in _SIGNATURE_FIELDS
    }
