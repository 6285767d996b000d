"""A model's answer, whichever API it came through."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self

import msgspec

MAX_PARSED = 256_000  # characters: longer JSON is not parsed, so that the work on an answer is bounded
MAX_CALLS = 32  # tool calls of one answer that are looked at
NOT_JSON = object()

# Finish reasons in lower case, of all providers.
CUT_OFF = ("length", "max_tokens", "max_output_tokens", "model_context_window_exceeded", "model_length")
FILTERED = ("content_filter", "refusal")


class ToolCall(NamedTuple):
    name: str
    arguments: str  # as the model wrote them


class Completion(NamedTuple):
    text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    is_cut_off: bool = False  # it ended at a limit on its length
    is_refused: bool = False  # by the provider's own signal
    has_other_output: bool = False  # audio, an image, or a call to a tool that is not a function
    repeats_call_id: bool = False  # so that the tools' results cannot be told apart
    choices: int = 0  # how many the response has; 0 in an API that has none, nor logprobs with them
    has_logprobs: bool = False

    @classmethod
    def from_chat(cls, choice: Mapping[str, Any], choices: int = 0) -> Self:
        """From the first of the `choices` of an OpenAI chat completion, as plain JSON."""
        message, reason = choice.get("message") or {}, str(choice.get("finish_reason")).lower()
        calls = [call.get("function") for call in message.get("tool_calls") or ()]
        functions = filter(None, (*calls, message.get("function_call")))
        return cls(
            text=message.get("content") or "",
            tool_calls=tuple(ToolCall(f.get("name") or "", f.get("arguments") or "") for f in functions),
            is_cut_off=reason in CUT_OFF,
            is_refused=bool(message.get("refusal")) or reason in FILTERED,
            has_other_output=bool(message.get("audio") or message.get("images")) or not all(calls),
            repeats_call_id=has_repeats(call.get("id") for call in message.get("tool_calls") or ()),
            choices=choices,
            has_logprobs=bool(choice.get("logprobs")),
        )

    def shown(self) -> str:
        """As a judge or a person reads it."""
        calls = (f"{call.name}({call.arguments})" for call in self.tool_calls)
        return "\n".join(filter(None, [self.text, *calls]))


def has_repeats(call_ids: Iterable[object]) -> bool:
    given = [call_id for call_id in call_ids if isinstance(call_id, str)]
    return len(set(given)) < len(given)


def parse_json(text: str) -> Any:
    """The value, or NOT_JSON."""
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return NOT_JSON


def parse_arguments(arguments: str) -> Any:
    """Providers send an empty string for a call with no arguments."""
    return parse_json(arguments.strip() or "{}")
