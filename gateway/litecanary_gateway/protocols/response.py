"""What an answer comes to, whichever API it came through."""

from collections import defaultdict
from collections.abc import Hashable
from typing import Any

import msgspec

from litecanary.models.events import Failure

_FILTERED = ("content_filter", "refusal")
_MAX_TOKENS = 10**9


class Answer:
    def __init__(self) -> None:
        self.has_begun = False  # something that the caller can show has come, reasoning included
        self.is_finished = False  # the provider said that it was done
        self.is_refused = False  # by the provider's own signal
        self.is_error = False
        self.input_tokens = 0
        self.output_tokens = 0
        self._words: list[str] = []
        self._arguments: defaultdict[Hashable, str] = defaultdict(str)  # of each tool call
        self._tools: dict[Hashable, str] = {}
        self._has_more = False  # audio, an image, or the work of another kind of tool

    def read(self, response: Any) -> None:
        raise NotImplementedError

    def read_chunk(self, chunk: Any) -> None:
        raise NotImplementedError

    @property
    def text(self) -> str:
        return "".join(self._words)

    @property
    def tool_calls(self) -> str:
        return "\n".join(f"{self._tools.get(call)}({text})" for call, text in self._arguments.items())

    def failure(self) -> Failure:
        if self.is_refused:
            return ""
        if self.is_error:
            return "provider_error"
        if not self.is_finished:
            return "broken_stream"
        if not all(map(_is_json, self._arguments.values())):
            return "bad_tool_call"
        return "" if self._arguments or self._has_more or self.text.strip() else "empty"

    def refuse(self) -> None:
        self.is_refused = self.has_begun = True

    def count(self, input_tokens: object, output_tokens: object) -> None:
        if isinstance(input_tokens, int) and 0 < input_tokens < _MAX_TOKENS:
            self.input_tokens = input_tokens
        if isinstance(output_tokens, int) and 0 < output_tokens < _MAX_TOKENS:
            self.output_tokens = output_tokens

    def _append_text(self, text: str | None) -> None:
        if text:
            self._words.append(text)
            self.has_begun = self.has_begun or not text.isspace()

    def _call(self, call: Hashable, tool: str | None, arguments: str | None) -> None:
        self.has_begun = True
        self._arguments[call] += arguments or ""
        if tool:
            self._tools[call] = tool

    def _more(self) -> None:
        self._has_more = self.has_begun = True

    def _finish(self, reason: object) -> None:
        self.is_finished = True
        if reason in _FILTERED:
            self.refuse()


def fields(thing: Any) -> dict[str, Any]:
    """A dict or a pydantic model as a dict. Asking a model for an attribute that it lacks is slow."""
    if thing is None:
        return {}
    if isinstance(thing, dict):
        return thing
    extra = getattr(thing, "__pydantic_extra__", None)
    own: dict[str, Any] = thing.__dict__
    return {**own, **extra} if extra else own


def _is_json(arguments: str) -> bool:
    try:
        msgspec.json.decode(arguments.strip() or "{}")
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return False
    return True
