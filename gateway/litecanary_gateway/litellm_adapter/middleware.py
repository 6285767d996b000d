"""One HTTP request and its response, seen from outside the proxy."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import Protocol
from urllib.parse import quote

from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Not in the request's metadata, which a client can forge.
current: ContextVar["HttpContext | None"] = ContextVar("litecanary_exchange", default=None)


class Observer(Protocol):
    def headers(self) -> dict[str, str] | None: ...
    def on_caller_left(self) -> None: ...
    def on_error(self, error: Exception) -> None: ...
    def on_end(self) -> None: ...


class HttpContext:
    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.observer: Observer | None = None
        self.is_over = False
        self.sent: list[bytes] = []  # the chunks of the response that hold its id
        self._scope, self._receive, self._send = scope, receive, send
        self._leaving: asyncio.Task[Message] | None = None

    def header(self, name: bytes) -> str | None:
        for given, value in self._scope["headers"]:
            if given == name:
                return str(value.decode(errors="replace"))
        return None

    def client_timeout(self) -> float | None:
        """OpenAI's and Anthropic's SDKs say after how many seconds they will hang up."""
        given = self.header(b"x-stainless-read-timeout") or self.header(b"x-stainless-timeout")
        with suppress(ValueError):
            if given and (seconds := float(given)) > 0:
                return seconds
        return None

    def watch_caller(self) -> None:
        """Call it once the body has been read. The proxy itself may never notice a caller leave."""
        self._leaving = asyncio.create_task(self._wait_for_leaving())

    async def receive(self) -> Message:
        # A server may say only once that the caller has gone, and the proxy must hear it too.
        return await (asyncio.shield(self._leaving) if self._leaving else self._receive())

    def send(self, message: Message) -> Awaitable[None]:
        if self.observer and message["type"] == "http.response.start":
            headers = list(message.get("headers", ()))
            for name, value in (self.observer.headers() or {}).items():
                if value:
                    is_plain = value.isascii() and value.isprintable()
                    headers.append((name.encode(), (value if is_plain else quote(value)).encode()))
            message = {**message, "headers": headers}
        elif self.observer and (body := message.get("body")) and len(self.sent) < 2:
            # A Responses stream may end under another id than it began with.
            has_id = b"response.completed" in body[:100] if self.sent else b'"id"' in body
            if has_id:
                self.sent.append(body)
        return self._send(message)

    def end(self) -> None:
        self.is_over = True
        if self._leaving:
            self._leaving.cancel()
        if self.observer:
            self.observer.on_end()
            self.observer = None

    async def _wait_for_leaving(self) -> Message:
        while (message := await self._receive())["type"] != "http.disconnect":
            pass
        if self.observer:
            self.observer.on_caller_left()
        return message


def with_http_context(app: ASGIApp, on_request: Callable[[], None]) -> ASGIApp:
    async def wrapped(scope: Scope, receive: Receive, send: Send) -> None:
        on_request()
        if scope.get("method") != "POST":
            return await app(scope, receive, send)
        http = HttpContext(scope, receive, send)
        token = current.set(http)
        try:
            return await app(scope, http.receive, http.send)
        finally:
            http.end()
            current.reset(token)

    return wrapped
