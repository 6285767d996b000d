"""Reads an answer, whole or streamed, in any of the four APIs."""

from collections import defaultdict
from collections.abc import Hashable
from typing import Any

import msgspec

from litecanary.events import Failure
from litecanary_gateway.requests import Api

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

    def _say(self, text: str | None) -> None:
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


class ChatAnswer(Answer):
    """Chat completions, and the older completions."""

    def read(self, response: Any) -> None:
        self.read_chunk(response)
        self.is_finished = True

    def read_chunk(self, chunk: Any) -> None:
        whole = fields(chunk)
        for choice in map(fields, whole.get("choices") or ()):
            index = choice.get("index")
            message = fields(choice.get("delta") or choice.get("message"))
            text = message.get("content") or choice.get("text")
            if not index:
                self._say(text)
            elif text:
                self._more()
            if not (text and self.has_begun) or message.get("tool_calls"):
                self._read_rest(index, message)
            if reason := choice.get("finish_reason"):
                self._finish(reason)
        if usage := whole.get("usage"):
            self.read_usage(usage)

    def read_usage(self, usage: Any) -> None:
        usage = fields(usage)
        self.count(usage.get("prompt_tokens"), usage.get("completion_tokens"))

    def _read_rest(self, choice: object, message: dict[str, Any]) -> None:
        for position, call in enumerate(map(fields, message.get("tool_calls") or ())):
            if function := fields(call.get("function")):
                self._call(
                    (choice, call.get("index", position)), function.get("name"), function.get("arguments")
                )
            else:
                self._more()
        if function := fields(message.get("function_call")):
            self._call(choice, function.get("name"), function.get("arguments"))
        if has_refusal(message):
            self.refuse()
        if message.get("audio") or message.get("images"):
            self._more()
        if message.get("reasoning_content"):
            self.has_begun = True


class ResponsesAnswer(Answer):
    def read(self, response: Any) -> None:
        whole = fields(response)
        for item in whole.get("output") or ():
            self._read_item(fields(item), with_text=not self._words)
        usage = fields(whole.get("usage"))
        self.count(usage.get("input_tokens"), usage.get("output_tokens"))
        self._finish(fields(whole.get("incomplete_details")).get("reason"))
        self.is_error = whole.get("status") == "failed"
        if whole.get("status") in ("queued", "in_progress"):  # to be fetched later
            self._more()

    def read_chunk(self, chunk: Any) -> None:
        event = fields(chunk)
        kind = event.get("type") or ""
        if kind == "response.output_text.delta":
            self._say(event.get("delta"))
        elif kind == "response.refusal.delta":
            self.refuse()
        elif kind == "response.output_item.done":
            self._read_item(fields(event.get("item")), with_text=False)
        elif kind in ("response.completed", "response.incomplete"):
            self.read(event.get("response"))
        elif kind in ("response.failed", "error"):
            self.is_error = True
        elif event.get("delta") or kind.endswith(("_call.in_progress", ".partial_image")):
            self.has_begun = True

    def _read_item(self, item: dict[str, Any], *, with_text: bool) -> None:
        kind = item.get("type")
        if kind == "message":
            for part in map(fields, item.get("content") or ()):
                if part.get("refusal"):
                    self.refuse()
                elif with_text:
                    self._say(part.get("text"))
        elif kind == "function_call":
            self._arguments.pop(item.get("call_id"), None)  # a stream gives each item twice
            self._call(item.get("call_id"), item.get("name"), item.get("arguments"))
        elif kind != "reasoning":
            self._more()


class MessagesAnswer(Answer):
    """Anthropic's Messages. Its streams come as bytes, cut anywhere."""

    _open_line = b""

    def read(self, response: Any) -> None:
        whole = fields(response)
        for index, block in enumerate(whole.get("content") or ()):
            self._read_block(index, fields(block))
        self._read_usage(whole.get("usage"))
        self._finish(whole.get("stop_reason"))

    def read_chunk(self, chunk: Any) -> None:
        if not isinstance(chunk, bytes | str):
            self._read_event(fields(chunk))
            return
        received = self._open_line + (chunk.encode() if isinstance(chunk, str) else chunk)
        *lines, self._open_line = received.split(b"\n")
        for line in lines:
            if line.startswith(b"data:") and b"{" in line:
                self._read_event(msgspec.json.decode(line[5:]))

    def _read_event(self, event: dict[str, Any]) -> None:
        kind, delta = event.get("type"), fields(event.get("delta"))
        if kind == "content_block_delta":
            self._say(delta.get("text"))
            if "partial_json" in delta:
                self._call(event.get("index"), None, delta["partial_json"])
            elif delta.get("thinking"):
                self.has_begun = True
        elif kind == "content_block_start":
            self._read_block(event.get("index"), fields(event.get("content_block")))
        elif kind == "message_start":
            self._read_usage(fields(event.get("message")).get("usage"))
        elif kind == "message_delta":
            self._read_usage(event.get("usage"))
            self._finish(delta.get("stop_reason"))
        elif kind == "error":
            self.is_error = True

    def _read_block(self, index: Hashable, block: dict[str, Any]) -> None:
        kind = block.get("type")
        if kind == "text":
            self._say(block.get("text"))
        elif kind == "tool_use":
            given = block.get("input")
            self._call(index, block.get("name"), msgspec.json.encode(given).decode() if given else "")
        elif kind not in ("thinking", "redacted_thinking"):
            self._more()

    def _read_usage(self, usage: Any) -> None:
        usage = fields(usage)
        # Anthropic leaves what its cache served, or stored, out of `input_tokens`.
        parts = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
        total = sum(usage.get(part) or 0 for part in parts)
        self.count(max(total, self.input_tokens), usage.get("output_tokens"))


READERS: dict[Api, type[Answer]] = {
    Api.CHAT: ChatAnswer,
    Api.COMPLETIONS: ChatAnswer,
    Api.RESPONSES: ResponsesAnswer,
    Api.MESSAGES: MessagesAnswer,
}


def fields(thing: Any) -> dict[str, Any]:
    """A dict or a pydantic model as a dict. Asking a model for an attribute that it lacks is slow."""
    if thing is None:
        return {}
    if isinstance(thing, dict):
        return thing
    extra = getattr(thing, "__pydantic_extra__", None)
    own: dict[str, Any] = thing.__dict__
    return {**own, **extra} if extra else own


def has_refusal(message: dict[str, Any]) -> bool:
    return bool(message.get("refusal") or fields(message.get("provider_specific_fields")).get("refusal"))


def _is_json(arguments: str) -> bool:
    try:
        msgspec.json.decode(arguments.strip() or "{}")
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return False
    return True
