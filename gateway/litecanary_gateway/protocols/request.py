"""What a request is like, in any of the four APIs."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from litecanary.grading.requests import as_chat, is_repeatable, turns_of
from litecanary.grading.requests import mappings as mappings

Data = dict[str, Any]

SYSTEM_ROLES = ("system", "developer")


class Api(StrEnum):
    """By LiteLLM's name for the call."""

    CHAT = "acompletion"
    COMPLETIONS = "atext_completion"
    RESPONSES = "aresponses"
    MESSAGES = "anthropic_messages"


INPUT = {Api.CHAT: "messages", Api.COMPLETIONS: "prompt", Api.RESPONSES: "input", Api.MESSAGES: "messages"}
SYSTEM = {Api.RESPONSES: "instructions", Api.MESSAGES: "system"}


@dataclass(frozen=True, slots=True)
class StoredPrompt:
    """The prompt that the application named by `prompt_id`, which LiteLLM has put into the request."""

    turns: int  # the messages that it put first
    own_params: Data  # those that it changed, as the application sent them
    replaced_on: frozenset[str]  # the entries that have a prompt of their own


@dataclass(slots=True)
class Request:
    api: Api
    data: Data  # as LiteLLM holds it, after its key checks and guardrails
    caller: str = ""  # the key's hash
    user: str = ""
    stored_prompt: StoredPrompt | None = None

    @property
    def streamed(self) -> bool:
        return bool(self.data.get("stream"))

    @property
    def metadata_key(self) -> str:
        """Where LiteLLM keeps its own notes: in two of the APIs, `metadata` is the provider's."""
        return "litellm_metadata" if self.api in SYSTEM else "metadata"

    @property
    def session_id(self) -> str:
        is_made_up = self.data.get(self.metadata_key, {}).get("litellm_session_id_generated")
        return "" if is_made_up else str(self.data.get("litellm_session_id") or "")

    @property
    def has_tools(self) -> bool:
        return bool(self.data.get("tools") or self.data.get("functions"))

    @property
    def is_repeatable(self) -> bool:
        return is_repeatable(self.data)

    @property
    def turns(self) -> list[Data]:
        return turns_of(self.data.get(INPUT[self.api]))

    def conversation(self) -> list[Data]:
        """As chat messages, with the application's own system prompt."""
        return as_chat(self.data.get(SYSTEM.get(self.api, "")), self.turns)


def texts(content: object) -> list[str]:
    """The text of a message's content, which is a string or a list of parts."""
    if isinstance(content, str):
        return [content]
    return [part["text"] for part in mappings(content) if isinstance(part.get("text"), str)]
