"""Gives a call what its version's entry asks for. LiteLLM does that only for the entry that was called."""

from collections.abc import Awaitable
from copy import deepcopy
from dataclasses import replace
from typing import Any

import litellm
from litellm.integrations.custom_guardrail import CustomGuardrail
from litellm.proxy import proxy_server
from litellm.types.guardrails import GuardrailEventHooks

from litecanary_gateway.litellm_adapter import stored_prompts
from litecanary_gateway.litellm_adapter.access import CallerLimits, Entries
from litecanary_gateway.protocols.request import INPUT, SYSTEM, Data, Request
from litecanary_gateway.serving.attempt import Dispatch


class EntryCall:
    """For one caller's request, and for every call that is made on its behalf."""

    def __init__(self, entries: Entries, request: Request, key: Any) -> None:
        self._entries, self._key, self.limits = entries, key, CallerLimits(request)
        self._already_run = list(_notes(request, request.data).get("guardrails") or ())

    def wrap(self, dispatch: Dispatch, request: Request) -> Dispatch:
        async def with_entry(data: Data) -> Awaitable[Any]:
            if "guardrails" in (notes := _notes(request, data)):
                notes["guardrails"] = list(self._already_run)  # a rescue has another entry
            guardrails = self._guardrails(data["model"])
            has_prompt = data.get("prompt_id") and data["model"] not in self._entries.with_prompt
            if not (guardrails or has_prompt):
                return await dispatch(data)

            async def call() -> Any:
                prompted = await stored_prompts.expanded(request.api, data) if has_prompt else data
                return await (await dispatch(await self._guarded(request, prompted, guardrails)))

            return call()

        return with_entry

    def adds_guardrails(self, model: str) -> bool:
        """Whether this entry has guardrails that the request as we hold it has not been through."""
        return bool(self._guardrails(model))

    async def masked(self, request: Request, *models: str) -> Request:
        """The request as these entries' guardrails leave it. Raises if one blocks it, or fails."""
        notes = {
            key: dict(notes)
            for key in ("metadata", request.metadata_key)
            if isinstance(notes := request.data.get(key), dict)
        }
        data = await self._guarded(request, request.data | notes, self._guardrails(*models))
        return replace(request, data=data)

    def _guardrails(self, *models: str) -> list[Any]:
        if not any(map(self._entries.guardrails.get, models)):
            return []
        names = [name for model in models for name in self._entries.guardrails.get(model, ())]
        return [
            callback
            for callback in litellm.callbacks
            if isinstance(callback, CustomGuardrail)
            and callback.guardrail_name in names
            and not (callback.default_on or callback.guardrail_name in self._already_run)
        ]

    async def _guarded(self, request: Request, data: Data, guardrails: list[Any]) -> Data:
        """Raises if a guardrail blocks the call. Once they are in the notes, the proxy checks the answer."""
        if not guardrails:
            return data
        api, proxy = request.api, proxy_server.proxy_logging_obj
        _notes(request, data)["guardrails"] = self._already_run + [one.guardrail_name for one in guardrails]
        # They edit in place, and a rescue needs the request as it came.
        edited = (INPUT[api], SYSTEM.get(api, ""), "tools")
        data = data | {name: deepcopy(data[name]) for name in edited if name in data}
        arguments = {"user_api_key_dict": self._key, "call_type": api.value}
        for guardrail in guardrails:
            checked = await proxy._process_guardrail_callback(
                callback=guardrail, data=data, event_type=GuardrailEventHooks.pre_call, **arguments
            )
            data = checked or data
            if guardrail.should_run_guardrail(data=data, event_type=GuardrailEventHooks.during_call):
                await proxy._execute_guardrail_hook(
                    callback=guardrail, hook_type="during_call", data=data, **arguments
                )
        return data


def _notes(request: Request, data: Data) -> Data:
    """Where the proxy looks for the guardrails to run."""
    shared = data.get("metadata")
    notes: Data = (
        shared if isinstance(shared, dict) and "guardrails" in shared else data[request.metadata_key]
    )
    return notes
