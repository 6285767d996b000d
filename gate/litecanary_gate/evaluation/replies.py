"""A reply in any of the four APIs, as the choice of a chat completion."""

from typing import Any

import msgspec

Data = dict[str, Any]

CHAT, COMPLETIONS, RESPONSES, MESSAGES = PATHS = (
    "/v1/chat/completions",
    "/v1/completions",
    "/v1/responses",
    "/v1/messages",
)


def as_choice(path: str, body: Data) -> Data:
    if path == MESSAGES:
        return _from_parts(body["content"], body.get("stop_reason"))
    if path == RESPONSES:
        items = body["output"]
        parts = [
            part for item in items for part in (item["content"] if item["type"] == "message" else [item])
        ]
        reason = (body.get("incomplete_details") or {}).get("reason", "length")
        return _from_parts(parts, {"incomplete": reason, "failed": "error"}.get(body.get("status", "")))
    choice = body["choices"][0]
    message = {"content": choice["text"]} if path == COMPLETIONS else choice["message"]
    # LiteLLM moves a refusal, and a finish reason that OpenAI does not have, to these fields.
    refusal = message.get("refusal") or (message.get("provider_specific_fields") or {}).get("refusal")
    native = (choice.get("provider_specific_fields") or {}).get("native_finish_reason")
    reason = "error" if native == "error" else choice.get("finish_reason")
    return {
        "message": {**message, "refusal": refusal},
        "finish_reason": reason,
        "logprobs": choice.get("logprobs"),
    }


def token_counts(usage: Data) -> tuple[int | None, int | None]:
    """All of the call's tokens, and those of its output."""
    output = usage.get("completion_tokens", usage.get("output_tokens"))
    inputs = ("prompt_tokens",) if "prompt_tokens" in usage else _ANTHROPIC_INPUTS
    total = usage.get("total_tokens") or sum(usage.get(name) or 0 for name in inputs) + (output or 0)
    return total or None, output


_ANTHROPIC_INPUTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_NOT_CALLS = ("reasoning", "thinking", "redacted_thinking", "text", "output_text", "refusal")


def _from_parts(parts: list[Data], reason: str | None) -> Data:
    message = {
        "content": "".join(part["text"] or "" for part in parts if part["type"] in ("text", "output_text")),
        "refusal": "".join(part["refusal"] for part in parts if part["type"] == "refusal"),
        "tool_calls": [
            {"id": part.get("call_id", part.get("id")), "function": _function(part)}
            for part in parts
            if part["type"] not in _NOT_CALLS
        ],
    }
    return {"message": message, "finish_reason": reason}


def _function(part: Data) -> Data | None:
    if part["type"] == "tool_use":
        return {"name": part["name"], "arguments": msgspec.json.encode(part["input"]).decode()}
    return {"name": part["name"], "arguments": part["arguments"]} if part["type"] == "function_call" else None
