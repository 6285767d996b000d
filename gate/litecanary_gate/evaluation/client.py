"""Asking a named version through the gateway."""

import asyncio
import random
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from http.cookiejar import CookieJar
from ssl import SSLContext
from typing import Any
from urllib.parse import quote

import httpx
import msgspec

from litecanary.errors import InputError
from litecanary.grading.completion import Completion
from litecanary.grading.judge import text_of
from litecanary.models.grant import GRANT_HEADER, GUARDRAILS_HEADER
from litecanary_gate.evaluation.graders import GradedAnswer
from litecanary_gate.evaluation.replies import CHAT, as_choice, token_counts
from litecanary_gate.text import brief, some

VERSION = "x-litecanary-version"
VERSION_HASH = "x-litecanary-version-hash"

RECONNECT_WAITS = (0.2, 1.0)
RATE_LIMIT_WAITS = (1.0, 2.0, 4.0, 8.0, 16.0, 32.0)  # in all, longer than a limit counted by the minute


class GatewayReply(msgspec.Struct, frozen=True, kw_only=True):
    """An answer, or the error in its place."""

    answer: GradedAnswer | None = None
    completion: Completion | None = None  # the same answer, in its parts
    error: str | None = None
    turned_away: bool = False  # before it reached the version, as by a guardrail
    cost: float | None = None
    spent: float = 0.0  # what LiteLLM books for the call, with its cache discount
    tokens: int | None = None
    output_tokens: int | None = None
    latency: float | None = None
    version_hash: str | None = None
    model: str | None = None  # the provider's name for what answered


class _NoCookies(CookieJar):
    """Searching a gateway's many headers for cookies takes a seventh of a call's CPU, and it needs none."""

    def extract_cookies(self, response: object, request: object) -> None:
        pass


@dataclass(frozen=True)
class GatewayClient:
    url: str
    key: str = field(repr=False)
    timeout: float = 120.0
    grant: Callable[[], str] | None = None  # gives a current one, for a key that is not an admin's

    def __post_init__(self) -> None:
        if not (self.key.isascii() and self.key.isprintable()) or " " in self.key:
            raise InputError("the gateway's key has a space or a character that a key cannot have")
        with suppress(httpx.InvalidURL):
            url = httpx.URL(self.url)
            if url.scheme in ("http", "https") and url.host and (url.port or 0) < 2**16:
                return
        raise InputError("the gateway's URL should look like http://127.0.0.1:4000")

    @asynccontextmanager
    async def connect(self) -> AsyncIterator["HttpConnection"]:
        async with httpx.AsyncClient(
            base_url=self.url.rstrip("/").removesuffix("/v1"),
            headers={"authorization": f"Bearer {self.key}".strip(), "content-type": "application/json"},
            timeout=httpx.Timeout(None, connect=min(10.0, self.timeout / 2)),
            verify=self._certificates,
            cookies=_NoCookies(),
            event_hooks={"request": [self._add_grant]},
        ) as client:
            yield HttpConnection(client, self.timeout)

    async def _add_grant(self, request: httpx.Request) -> None:
        if self.grant:
            request.headers[GRANT_HEADER] = self.grant()

    @cached_property
    def _certificates(self) -> SSLContext:
        return httpx.create_ssl_context()


@dataclass(frozen=True)
class HttpConnection:
    """What says nothing of the version, such as a rate limit, raises InputError and is never scored."""

    client: httpx.AsyncClient
    timeout: float

    async def check_alias(self, alias: str) -> None:
        """A named version is served under any alias, so a mistyped one would show only in the record."""
        try:
            response = await self.client.get("/v1/models", timeout=self.timeout)
            names = [str(model["id"]) for model in response.json()["data"]]
        except (httpx.RequestError, ValueError, LookupError, TypeError):
            return  # if the gateway or the key is at fault, the first call says how
        if alias not in names:
            raise InputError(f"the gateway has no alias {alias!r}; it has {some(sorted(names), 10)}")

    async def ask(
        self,
        alias: str,
        version: str,
        request: Mapping[str, Any],
        path: str = CHAT,
        guardrails_of: Sequence[str] = (),
    ) -> GatewayReply:
        """`guardrails_of` is another alias and versions of it, whose guardrails the text must pass too."""
        body, headers = msgspec.json.encode({**request, "model": alias}), {VERSION.encode(): version.encode()}
        if guardrails_of:
            headers[GUARDRAILS_HEADER.encode()] = ",".join(map(quote, guardrails_of)).encode()
        url = _url(self.client.base_url, path)
        reconnects, slowdowns = list(RECONNECT_WAITS), list(RATE_LIMIT_WAITS)
        while True:
            started = time.perf_counter()
            try:
                async with asyncio.timeout(self.timeout):
                    response = await self.client.post(url, content=body, headers=headers)
            except TimeoutError:
                return GatewayReply(error=f"no answer in {self.timeout:g} s")
            except httpx.RequestError as error:
                address = self.client.base_url.netloc.decode()
                cause = f"cannot reach the gateway at {address} ({str(error) or 'cut off'})"
                await _wait(reconnects, f"{cause}: start it, or give its address with --url")
                continue
            if (
                guardrails_of
                and VERSION_HASH in response.headers
                and GUARDRAILS_HEADER not in response.headers
            ):
                raise InputError(
                    "the gateway is too old to run the alias's guardrails for a judge: upgrade it"
                )
            if response.status_code != httpx.codes.TOO_MANY_REQUESTS:
                return _reply(response, path, version, time.perf_counter() - started)
            await _wait(
                slowdowns, f"{version} stays rate limited; try a lower --concurrency ({_cause(response)})"
            )


@lru_cache
def _url(base: httpx.URL, path: str) -> httpx.URL:
    """Given only the path, httpx would parse and join the two again for each call."""
    return base.join(path.lstrip("/"))


async def _wait(waits: list[float], otherwise: str) -> None:
    if not waits:
        raise InputError(otherwise)
    await asyncio.sleep(waits.pop(0) * random.uniform(1, 1.25))


def _reply(response: httpx.Response, path: str, version: str, latency: float) -> GatewayReply:
    version_hash = response.headers.get(VERSION_HASH)
    if response.status_code in (400, 413, 422) and not (version_hash or _refuses_key(response)):
        return GatewayReply(error=_cause(response), turned_away=True)
    if response.status_code in (401, 402, 404) or not version_hash:
        raise InputError(_not_served(response, version))
    answer, completion, error = None, None, None
    usage: dict[str, Any] = {}
    if response.is_success:
        try:
            body = msgspec.json.decode(response.content)
            choice, usage = as_choice(path, body), body.get("usage") or {}
            answer, completion = _answer(choice), Completion.from_chat(choice, len(body.get("choices", ())))
            error = _fault(choice, answer, completion)
        except (ValueError, LookupError, TypeError, AttributeError):
            error = "the reply is not a chat completion"
    elif "ContentPolicyViolation" in response.text:
        answer, completion = GradedAnswer("", filtered=True), Completion(is_refused=True)
    else:
        error = _cause(response)
    tokens, output_tokens = token_counts(usage)
    return GatewayReply(
        answer=None if error else answer,
        completion=None if error else completion,
        error=error,
        cost=_cost(response.headers, usage),
        spent=_dollars(response.headers),
        tokens=tokens,
        output_tokens=output_tokens,
        latency=round(latency, 6),
        version_hash=version_hash,
        model=response.headers.get("x-litellm-model-name"),
    )


def _answer(choice: dict[str, Any]) -> GradedAnswer:
    filtered = bool(choice["message"]["refusal"]) or choice["finish_reason"] == "content_filter"
    return GradedAnswer(text_of(choice["message"]), filtered)


def _fault(choice: dict[str, Any], answer: GradedAnswer, completion: Completion) -> str | None:
    if choice["finish_reason"] == "error":
        return "the provider ended the answer with an error"
    has_output = completion.tool_calls or completion.has_other_output or completion.is_refused
    return None if answer.text.strip() or has_output else "the answer is empty"


def _not_served(response: httpx.Response, version: str) -> str:
    if response.is_success:
        return f"the gateway did not say that it served {version}: is the litecanary plugin attached?"
    hint = (
        "; eval needs an admin key, or a team's own in LITECANARY_GATEWAY_KEY"
        if _refuses_key(response)
        else ""
    )
    return f"the gateway did not serve {version}{hint} ({_cause(response)})"


def _refuses_key(response: httpx.Response) -> bool:
    # A LiteLLM with no database says only that it has none, to any key but its master key.
    refused = response.status_code in (401, 403) or "No connected db" in response.text
    return refused and not response.headers.get(VERSION_HASH)


def _cause(response: httpx.Response) -> str:
    message = response.text
    with suppress(ValueError, LookupError, TypeError):
        message = str(response.json()["error"]["message"])
    key = response.request.headers["authorization"].removeprefix("Bearer").strip()
    return f"HTTP {response.status_code}: {brief(message.replace(key, '[key]') if key else message, 300)}"


def _dollars(headers: httpx.Headers, part: str = "") -> float:
    with suppress(ValueError):
        return float(headers.get(f"x-litellm-response-cost{part}", 0))
    return 0.0


def _cost(headers: httpx.Headers, usage: dict[str, Any]) -> float | None:
    """Before the provider's cache discount, which would favour the version that is live."""
    dollars = partial(_dollars, headers)
    cost = dollars("")
    details = usage.get("prompt_tokens_details") or {}
    cached = (details.get("cached_tokens") or 0) + (usage.get("cache_creation_input_tokens") or 0)
    fresh = (usage.get("prompt_tokens") or 0) - cached
    if cached and fresh > 0 and dollars("-input"):
        cost += dollars("-input") * cached / fresh - dollars("-cache-read") - dollars("-cache-creation")
    return cost or None
