"""One call to one version, and what came of it."""

from collections.abc import AsyncIterable, Awaitable, Callable
from contextvars import ContextVar
from math import inf
from typing import Any
from zlib import crc32

from msgspec import Struct

from litecanary.grading.refusals import is_refusal
from litecanary.models.events import Failure
from litecanary.models.version import Version
from litecanary_gateway import clock
from litecanary_gateway.litellm_adapter import internals, stored_responses
from litecanary_gateway.litellm_adapter.billing import TokenCounts, billed_cost
from litecanary_gateway.litellm_adapter.stream_proxy import StreamProxy, discard
from litecanary_gateway.logs import log_fault, never_raises
from litecanary_gateway.protocols import READERS
from litecanary_gateway.protocols.apply_version import apply_version, fits
from litecanary_gateway.protocols.openai_chat import ChatAnswer, has_refusal, native_finish_reason
from litecanary_gateway.protocols.request import Api, Data, Request, texts
from litecanary_gateway.protocols.response import field, fields
from litecanary_gateway.routing.catalog import Models

Dispatch = Callable[[Data], Awaitable[Awaitable[Any]]]  # picks LiteLLM's call, which is then awaited

_CHARACTERS_PER_TOKEN = 4
_billed_cost = never_raises(billed_cost)  # an outcome without its bill is still evidence

# The attempt whose stream this task holds back, for a hook that LiteLLM tells nothing of its call.
holding: ContextVar["Attempt | None"] = ContextVar("litecanary_holding", default=None)


class Charge(Struct):
    """What a call used, and of which deployment."""

    tokens: TokenCounts = TokenCounts(0, 0)
    source: str = ""  # changes when the entry is edited: only answers from one source should name one model
    # At list price: a small arm's cache is cold, so discounts would tell against it.
    cost: float | None = None
    billed_cost: float | None = None


class Attempt:
    failure: Failure = ""
    error: Exception | None = None  # behind the failure
    status_code = 0
    own_finish_reason = ""  # the provider's, if LiteLLM has turned it into "stop"
    is_blocked = False  # for its content, by a guardrail or by the provider
    is_cached = False
    is_unreadable = False  # through an internal error, so it says nothing of the version
    fallback_model = ""  # the model that answered, if it was one of the operator's fallbacks
    has_returned = has_raised = False
    failed_try: Failure = ""  # the latest of LiteLLM's tries that failed
    _statuses: tuple[int, ...] = ()  # of those tries
    _is_trying = False
    backoff_since = inf  # set from a failed try until the next one begins
    on_change: Callable[[], None] | None = None
    first_content: float | None = None  # these are seconds since the start
    last_chunk_at = 0.0
    duration: float | None = None
    _saw_ending: bool | None = None  # None unless the provider's own chunks pass by `tap`
    _last_chunk: Any = None
    _untranslated_usage: Any = None

    def __init__(self, request: Request, version: Version) -> None:
        self.request, self.version = request, version
        self.data = apply_version(request, version)
        self.answer = READERS[request.api]()
        self.started = clock.now()

    @property
    def elapsed(self) -> float:
        return clock.now() - self.started

    @property
    def is_waiting(self) -> bool:
        return self.first_content is None and self.duration is None

    @property
    def provider_statuses(self) -> set[int]:
        """Of all its tries, once it has failed. LiteLLM makes none while the entry is cooling down."""
        return {*self._statuses, *([self.status_code] if self._is_trying else ())}

    async def call(self, dispatch: Dispatch) -> Any:
        """The response, with a stream wrapped in a StreamProxy."""
        # Only the candidate waits for a task of its own, which on a busy worker would make it look slower.
        self.started = clock.now()
        if logging := self.data.get("litellm_logging_obj"):
            setattr(logging, internals.ATTEMPT, self)
        try:
            pending = await dispatch(self.data)
        except Exception:
            self.end("rejected")
            raise
        try:
            response = await pending
        except Exception as error:
            self.fail(error)
            raise
        self.is_cached = internals.was_cached(logging)
        if isinstance(response, AsyncIterable):
            return StreamProxy(response, self)
        self.on_chunk(response, whole=True)
        self.end()
        return response

    async def open(
        self, dispatch: Dispatch, reasoning_seconds: float = 0.0, ping_seconds: float = inf
    ) -> Any:
        """Like `call`, but holds a stream until its first content, so that another version can answer.

        Reasoning is held for `reasoning_seconds`. Any chunk that comes after `ping_seconds` ends the hold.
        """
        response = None
        try:
            response = await self.call(dispatch)
            if type(response) is StreamProxy:
                holding.set(self)
                await response.hold(lambda: self.is_waiting and self.last_chunk_at < ping_seconds)
                if reasoning_seconds and self.answer.has_begun and self._is_reasoning():
                    await response.hold_briefly(self._is_reasoning, reasoning_seconds)
        except BaseException:
            self.has_raised = True
            await discard(response)
            raise
        return response

    def on_try(self) -> None:
        self.backoff_since, self.own_finish_reason, self._is_trying = inf, "", True

    def on_failed_try(self, error: Exception) -> None:
        if not internals.is_content_block(error):
            self.failed_try, self.backoff_since = _failure(error), clock.now()
            self._statuses, self._is_trying = (*self._statuses, _status_code(error)), False
            if self.on_change:
                self.on_change()

    def on_chunk(self, piece: Any, *, whole: bool = False) -> None:
        self.last_chunk_at = clock.now() - self.started
        self._last_chunk = piece
        try:
            if self.request.api is Api.RESPONSES:
                self._hide_prompt(piece if whole else field(piece, "response"))
            (self.answer.read if whole else self.answer.read_chunk)(piece)
        except Exception as error:
            log_fault(error)
            self.is_unreadable = self.answer.has_begun = True
        if self.first_content is None and self.answer.has_begun:
            self.first_content = self.last_chunk_at

    def tap(self, piece: Any, finish_reason: str | None) -> None:
        """Takes a chat completion, or a chunk of one, before LiteLLM has translated it."""
        self._saw_ending = self._saw_ending or bool(finish_reason)
        if self._saw_ending and (usage := field(piece, "usage")) and hasattr(piece, "choices"):
            self._untranslated_usage = usage
        if finish_reason or not self.answer.has_begun:
            self._read_signals(piece, finish_reason)

    def end(self, failure: Failure = "") -> None:
        if self.duration is not None:
            return
        self.duration = clock.now() - self.started
        if self._saw_ending is False:
            self.answer.is_finished = False
        if self.own_finish_reason:
            self.answer.note_finish_reason(self.own_finish_reason)
        if not (self.is_blocked or self.is_unreadable):
            self.failure = self.failure or failure or self.answer.failure()

    def fail(self, error: Exception) -> None:
        self._note(error)
        self.end()

    def fall_back(self, model: str, error: Exception) -> None:
        self._note(error)
        self.fallback_model = model

    def is_refusal(self, patterns: list[str]) -> bool:
        if self.failure or self.is_blocked:
            return self.is_blocked
        return self.answer.is_refused or is_refusal(self.answer.text, patterns)

    def tokens(self) -> TokenCounts:
        """The provider's count, else LiteLLM's, else an estimate."""
        original = answer = self.answer
        # LiteLLM's translations drop some counts, and a stream of text completions drops them all.
        if self._untranslated_usage:
            original = ChatAnswer()
            original.read_usage(self._untranslated_usage)
        if not answer.output_tokens and isinstance(answer, ChatAnswer):
            answer.read_usage(getattr(self._last_chunk, "_hidden_params", {}).get("usage"))
        for counts in (original, answer):
            if counts.input_tokens and counts.output_tokens:
                return TokenCounts(
                    counts.input_tokens,
                    counts.paid_output_tokens,
                    counts.cached_tokens or answer.cached_tokens,
                    counts.cache_write_tokens or answer.cache_write_tokens,
                    min(counts.reasoning_tokens, counts.paid_output_tokens),
                )
        sent = Request(self.request.api, self.data).conversation()
        asked = sum(len(text) for message in sent for text in texts(message.get("content")))
        said = len(answer.text) + len(answer.tool_calls)
        return TokenCounts(
            answer.input_tokens or -(-asked // _CHARACTERS_PER_TOKEN),
            answer.output_tokens or -(-said // _CHARACTERS_PER_TOKEN),
        )

    def charge(self, models: Models) -> Charge:
        tokens, metadata = self.tokens(), self.data.get(self.request.metadata_key) or {}
        deployment = internals.deployment_used(self.data.get("litellm_logging_obj"), metadata)
        source = f"{deployment} {metadata.get('deployment')} {self.request.api} {self.request.streamed}"
        charge = Charge(tokens, f"{crc32(source.encode(errors='replace')):x}")
        if price := models.prices.get(deployment):
            charge.cost = tokens.input * price.input + tokens.output * price.output
            charge.billed_cost = _billed_cost(tokens, deployment, price.listed, self.data.get("service_tier"))
        return charge

    def _is_reasoning(self) -> bool:
        return self.duration is None and not self.answer.has_output

    def _note(self, error: Exception) -> None:
        cause = getattr(error, "original_exception", None) or error
        if internals.is_content_block(cause):
            self.is_blocked = True
        elif not self.failure:
            self.failure = "broken_stream" if self.first_content is not None else _failure(cause)
            self.error, self.status_code = cause, _status_code(cause)

    @never_raises
    def _read_signals(self, piece: Any, finish_reason: str | None) -> None:
        self.answer.note_model(getattr(piece, "model", None))
        if field(piece, "status") == "failed":  # of the Responses API, and lost in a translation
            self.answer.is_error = True
        choice = fields(next(iter(getattr(piece, "choices", None) or ()), None))
        if not self.answer.has_begun and has_refusal(fields(choice.get("delta") or choice.get("message"))):
            self.answer.refuse()
        for reason in (finish_reason, choice.get("finish_reason"), native_finish_reason(choice)):
            self.answer.note_finish_reason(reason)

    def _hide_prompt(self, response: Any) -> None:
        if response:
            prompt = self.version.prompt if fits(self.request, self.version) else None
            stored_responses.hide_prompt(response, prompt, self.request.data)


def _status_code(error: Exception) -> int:
    status = getattr(error, "status_code", None)
    return int(status) if isinstance(status, int) and 100 <= status < 600 else 0


def _failure(error: Exception) -> Failure:
    status = _status_code(error)
    if status == 429 or "RateLimit" in type(error).__name__:
        return "rate_limit"
    if status in (408, 504) or isinstance(error, TimeoutError):
        return "timeout"
    return "rejected" if 400 <= status < 500 else "provider_error"
