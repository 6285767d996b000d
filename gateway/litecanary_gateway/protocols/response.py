"""What an answer comes to, whichever API it came through."""

from collections.abc import Hashable
from typing import Any

from msgspec import Struct

from litecanary.grading.completion import (
    CUT_OFF,
    FILTERED,
    MAX_CALLS,
    MAX_PARSED,
    NOT_JSON,
    Completion,
    ToolCall,
    has_repeats,
    parse_arguments,
)
from litecanary.models.events import Failure

# Finish reasons that mean that the provider gave up.
_ERRORS = {
    *("error", "abort", "network_error", "insufficient_system_resource"),
    *("malformed_response", "malformed_model_output", "malformed_function_call", "malformed_tool_use"),
    *("too_many_tool_calls", "unexpected_tool_call", "missing_thought_signature"),
}
_MAX_TOKENS = 10**9
_MAX_NAME = 120


class _Call(Struct):
    """A tool call, as far as it has come."""

    tool: str = ""
    arguments: list[str] = []
    id: str | None = None


class Answer:
    has_begun = False  # something that the caller can show has come, reasoning included
    is_finished = False  # the provider said that it was done
    is_refused = False  # by the provider's own signal
    is_error = False
    is_cut_off = False  # it ended at a limit on its length
    input_tokens = 0  # with those that the provider's cache served or stored
    output_tokens = 0
    cached_tokens = 0  # read from the provider's cache
    cache_write_tokens = 0
    reasoning_tokens = 0  # most providers count these in `output_tokens`, some only in the total
    total_tokens = 0  # the provider's own sum; 0 if it gave none
    id = ""  # by which a later request can follow on from it
    model = ""  # as the provider names it
    _last_message = 0  # where it begins in `_words`, if there are several
    _has_more = False  # audio, an image, or the work of another kind of tool
    _has_other_choices = _has_logprobs = False
    _choices = 0

    def __init__(self) -> None:
        self._words: list[str] = []
        self._by_call: dict[Hashable, _Call] = {}

    def read(self, response: Any) -> None:
        raise NotImplementedError

    def read_chunk(self, chunk: Any) -> None:
        raise NotImplementedError

    @property
    def text(self) -> str:
        return "".join(self._words)

    @property
    def call_id(self) -> str:
        """Of its first tool call."""
        return next((call.id for call in self._by_call.values() if call.id), "")

    @property
    def has_output(self) -> bool:
        """Something other than reasoning."""
        return bool(self._by_call or self._has_more or self._has_other_choices or self.text.strip())

    @property
    def paid_output_tokens(self) -> int:
        """With any reasoning that the provider counts only in its total."""
        beyond = self.total_tokens - self.input_tokens - self.output_tokens
        return self.output_tokens + min(max(beyond, 0), self.reasoning_tokens)

    @property
    def tool_calls(self) -> str:
        return "\n".join(f"{name}({arguments})" for name, arguments in self._calls())

    def completion(self) -> Completion:
        """Of several messages, the last is the answer: those before it only say what is being done."""
        return Completion(
            text="".join(self._words[self._last_message :]),
            tool_calls=self._calls() if self._by_call else (),
            is_cut_off=self.is_cut_off,
            is_refused=self.is_refused,
            has_other_output=self._has_more,
            repeats_call_id=has_repeats(call.id for call in self._by_call.values()),
            choices=self._choices,
            has_logprobs=self._has_logprobs,
        )

    def failure(self) -> Failure:
        if self.is_refused:
            return ""
        if self.is_error:
            return "provider_error"
        if not self.is_finished:
            return "broken_stream"
        if self._by_call and self._has_unreadable_call():
            return "bad_tool_call"
        return "" if self.has_output else "empty"

    def refuse(self) -> None:
        self.is_refused = self.has_begun = True

    def note_finish_reason(self, reason: object) -> None:
        """In any provider's words."""
        reason = str(reason).lower()
        if reason in FILTERED:
            self.refuse()
        elif reason in CUT_OFF:
            self.is_cut_off = True
        elif reason in _ERRORS:
            self.is_error = True

    def note_model(self, name: object) -> None:
        """The first name stands: LiteLLM may put its own in what it makes of the provider's answer."""
        if isinstance(name, str) and not self.model:
            self.model = name[:_MAX_NAME].encode(errors="replace").decode()

    def _count(self, **tokens: object) -> None:
        for name, count in tokens.items():
            if isinstance(count, int) and 0 < count < _MAX_TOKENS:
                setattr(self, name, count)

    def _count_as_openai(self, usage: Any, input_name: str, output_name: str) -> None:
        usage = fields(usage)
        of_input = fields(usage.get(f"{input_name}_details"))
        of_output = fields(usage.get(f"{output_name}_details"))
        self._count(
            input_tokens=usage.get(input_name),
            output_tokens=usage.get(output_name),
            cached_tokens=of_input.get("cached_tokens"),
            cache_write_tokens=of_input.get("cache_write_tokens") or of_input.get("cache_creation_tokens"),
            reasoning_tokens=of_output.get("reasoning_tokens"),
            total_tokens=usage.get("total_tokens"),
        )

    def _calls(self) -> tuple[ToolCall, ...]:
        return tuple(ToolCall(call.tool, "".join(call.arguments)) for call in self._by_call.values())

    def _has_unreadable_call(self) -> bool:
        checked = (call.arguments for call in self._calls()[:MAX_CALLS] if len(call.arguments) <= MAX_PARSED)
        return any(parse_arguments(arguments) is NOT_JSON for arguments in checked)

    def _append_text(self, text: str | None) -> None:
        if text:
            self._words.append(text)
            self.has_begun = self.has_begun or not text.isspace()

    def _call(self, call: Hashable, tool: str | None, arguments: str | None, call_id: object = None) -> None:
        """Joins the pieces of a name too, as OpenAI's SDK does."""
        self.has_begun = True
        so_far = self._by_call.setdefault(call, _Call())
        so_far.tool += tool or ""
        so_far.arguments.append(arguments or "")
        if call_id is not None and not so_far.id:
            so_far.id = str(call_id)

    def _more(self) -> None:
        self._has_more = self.has_begun = True

    def _finish(self, reason: object) -> None:
        self.is_finished = True
        self.note_finish_reason(reason)


def field(thing: Any, name: str) -> Any:
    """One of `fields`, for each chunk of a stream."""
    if isinstance(thing, dict):
        return thing.get(name)
    extra = getattr(thing, "__pydantic_extra__", None)
    return (extra and extra.get(name)) or getattr(thing, "__dict__", {}).get(name)


def fields(thing: Any) -> dict[str, Any]:
    """A dict or a pydantic model as a dict. Asking a model for an attribute that it lacks is slow."""
    if thing is None:
        return {}
    if isinstance(thing, dict):
        return thing
    extra = getattr(thing, "__pydantic_extra__", None)
    own: dict[str, Any] = thing.__dict__
    return own | extra if own and extra else extra or own
