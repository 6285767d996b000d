"""Hears why a provider ended an answer. LiteLLM turns a reason that OpenAI lacks into "stop"."""

from contextvars import ContextVar
from typing import Any, Protocol

from litellm.litellm_core_utils import core_helpers


class Listener(Protocol):
    own_finish_reason: str


# The call that this task last began or read from. LiteLLM's translation is told nothing of it.
listener: ContextVar[Listener | None] = ContextVar("litecanary_finish_reasons", default=None)


class _Translations(dict[str, str]):
    def get(self, reason: str, default: Any = None) -> Any:
        translated = super().get(reason, default)
        if reason and reason != "stop" and translated in ("stop", None) and (call := listener.get()):
            call.own_finish_reason = reason
        return translated


def listen() -> None:
    """Every provider and every API goes through this table, under many imported names for its function."""
    core_helpers._FINISH_REASON_MAP = _Translations(core_helpers._FINISH_REASON_MAP)
