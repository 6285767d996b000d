"""Anthropic's Messages. Its streams come as bytes, cut anywhere."""

from collections.abc import Hashable
from typing import Any

import msgspec

from litecanary_gateway.protocols.response import Answer, fields


class MessagesAnswer(Answer):
    _open_line = b""

    def read(self, response: Any) -> None:
        whole = fields(response)
        for index, block in enumerate(whole.get("content") or ()):
            self._read_block(index, fields(block))
        self._read_usage(whole.get("usage"))
        self.note_model(whole.get("model"))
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
            self._append_text(delta.get("text"))
            if "partial_json" in delta:
                self._call(event.get("index"), None, delta["partial_json"])
            elif delta.get("thinking"):
                self.has_begun = True
        elif kind == "content_block_start":
            self._read_block(event.get("index"), fields(event.get("content_block")))
        elif kind == "message_start":
            self._read_usage(fields(event.get("message")).get("usage"))
            if self.input_tokens:  # or else LiteLLM made this event up, for a provider with another API
                self.note_model(fields(event.get("message")).get("model"))
        elif kind == "message_delta":
            self._read_usage(event.get("usage"))
            self._finish(delta.get("stop_reason"))
        elif kind == "error":
            self.is_error = True

    def _read_block(self, index: Hashable, block: dict[str, Any]) -> None:
        kind = block.get("type")
        if kind == "text":
            self._append_text(block.get("text"))
        elif kind == "tool_use":
            given = block.get("input")
            self._call(
                index,
                block.get("name"),
                msgspec.json.encode(given).decode() if given else "",
                block.get("id"),
            )
        elif kind not in ("thinking", "redacted_thinking"):
            self._more()

    def _read_usage(self, usage: Any) -> None:
        usage = fields(usage)
        # Anthropic leaves what its cache served, or stored, out of `input_tokens`.
        # A stream's last count may repeat only some parts of its first.
        uncached = (
            usage.get("input_tokens") or self.input_tokens - self.cached_tokens - self.cache_write_tokens
        )
        self._count(
            output_tokens=usage.get("output_tokens"),
            cached_tokens=usage.get("cache_read_input_tokens"),
            cache_write_tokens=usage.get("cache_creation_input_tokens"),
            reasoning_tokens=fields(usage.get("output_tokens_details")).get("thinking_tokens"),
            total_tokens=usage.get("total_tokens"),
        )
        self._count(input_tokens=uncached + self.cached_tokens + self.cache_write_tokens)
