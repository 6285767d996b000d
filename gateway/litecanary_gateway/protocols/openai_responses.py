"""OpenAI's Responses."""

from typing import Any

from litecanary_gateway.protocols.response import Answer, fields


class ResponsesAnswer(Answer):
    _message: object = None  # the place in the output of the message that is being read

    def read(self, response: Any) -> None:
        whole, was_streamed = fields(response), bool(self._words)
        items = list(map(fields, whole.get("output") or ()))
        if any(item.get("type") == "function_call" for item in items):  # a stream has given them once already
            self._by_call.clear()
        for place, item in enumerate(items):
            self._read_item(place, item, with_text=not was_streamed)
        self.note_model(whole.get("model"))
        self.id = str(whole.get("id") or "")
        self._count_as_openai(whole.get("usage"), "input_tokens", "output_tokens")
        self._finish(fields(whole.get("incomplete_details")).get("reason"))
        if whole.get("status") == "incomplete" and not self.is_refused:
            self.is_cut_off = True
        if whole.get("status") == "failed":
            self.is_error = True
        if whole.get("status") in ("queued", "in_progress"):  # to be fetched later
            self._more()

    def read_chunk(self, chunk: Any) -> None:
        event = fields(chunk)
        kind = event.get("type") or ""
        if kind == "response.output_text.delta":
            self._append_to(event.get("output_index"), event.get("delta"))
        elif kind == "response.refusal.delta":
            self.refuse()
        elif kind == "response.output_item.done":
            self._read_item(event.get("output_index"), fields(event.get("item")), with_text=False)
        elif kind in ("response.completed", "response.incomplete"):
            self.read(event.get("response"))
        elif kind in ("response.failed", "error"):
            self.is_error = True
        elif event.get("delta") or kind.endswith(("_call.in_progress", ".partial_image")):
            self.has_begun = True

    def _append_to(self, message: object, text: str | None) -> None:
        if text and message != self._message:
            if self._words:
                self._words.append("\n")
            self._message, self._last_message = message, len(self._words)
        self._append_text(text)

    def _read_item(self, place: object, item: dict[str, Any], *, with_text: bool) -> None:
        kind = item.get("type")
        if kind == "message":
            for part in map(fields, item.get("content") or ()):
                if part.get("refusal"):
                    self.refuse()
                elif with_text:
                    self._append_to(place, part.get("text"))
        elif kind == "function_call":
            if (call := (place, item.get("call_id"))) not in self._by_call:
                self._call(call, item.get("name"), item.get("arguments"), item.get("call_id"))
        elif kind != "reasoning":
            self._more()
