"""OpenAI's Responses."""

from typing import Any

from litecanary_gateway.protocols.response import Answer, fields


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
            self._append_text(event.get("delta"))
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
                    self._append_text(part.get("text"))
        elif kind == "function_call":
            self._arguments.pop(item.get("call_id"), None)  # a stream gives each item twice
            self._call(item.get("call_id"), item.get("name"), item.get("arguments"))
        elif kind != "reasoning":
            self._more()
