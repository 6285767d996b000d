"""Chat completions, and the older completions."""

from typing import Any

from litecanary_gateway.protocols.response import Answer, fields


class ChatAnswer(Answer):
    def read(self, response: Any) -> None:
        self._read_choices(whole := fields(response))
        self.note_model(whole.get("model"))
        self.is_finished = True

    def read_chunk(self, chunk: Any) -> None:
        # Nearly every chunk is only more text. Those are read in place, which is quicker.
        try:
            (only,) = chunk.choices
            choice = only.__pydantic_extra__
            delta = choice["delta"].__pydantic_extra__
            is_plain = not (choice["finish_reason"] or choice["index"] or delta["tool_calls"])
            if is_plain and self.has_begun and delta["content"]:
                self._words.append(delta["content"])
                if choice.get("logprobs"):
                    self._has_logprobs = True
                return
        except (AttributeError, LookupError, TypeError, ValueError):
            pass
        self._read_choices(fields(chunk))

    def _read_choices(self, whole: dict[str, Any]) -> None:
        for choice in map(fields, whole.get("choices") or ()):
            index = choice.get("index")
            self._choices = max(self._choices, len(whole["choices"]), (index or 0) + 1)
            message = fields(choice.get("delta") or choice.get("message"))
            text = message.get("content") or choice.get("text")
            if index:  # the first choice stands for all
                if text or message.get("tool_calls"):
                    self._has_other_choices = self.has_begun = True
                self.is_finished = self.is_finished or bool(choice.get("finish_reason"))
                continue
            self._append_text(text)
            self._has_logprobs = self._has_logprobs or bool(choice.get("logprobs"))
            if not (text and self.has_begun) or message.get("tool_calls"):
                self._read_rest(message)
            if reason := choice.get("finish_reason"):
                self._finish(reason)
                self.note_finish_reason(native_finish_reason(choice))
        if usage := whole.get("usage"):
            self.read_usage(usage)

    def read_usage(self, usage: Any) -> None:
        self._count_as_openai(usage, "prompt_tokens", "completion_tokens")

    def _read_rest(self, message: dict[str, Any]) -> None:
        for position, call in enumerate(map(fields, message.get("tool_calls") or ())):
            if function := fields(call.get("function")):
                self._call(
                    call.get("index", position),
                    function.get("name"),
                    function.get("arguments"),
                    call.get("id"),
                )
            else:
                self._more()
        if function := fields(message.get("function_call")):
            self._call(None, function.get("name"), function.get("arguments"))
        if has_refusal(message):
            self.refuse()
        if message.get("audio") or message.get("images"):
            self._more()
        if message.get("reasoning_content"):
            self.has_begun = True


def native_finish_reason(choice: dict[str, Any]) -> object:
    """LiteLLM turns a reason that OpenAI does not have, such as "error", into "stop"."""
    return fields(choice.get("provider_specific_fields")).get("native_finish_reason")


def has_refusal(message: dict[str, Any]) -> bool:
    return bool(message.get("refusal") or fields(message.get("provider_specific_fields")).get("refusal"))
