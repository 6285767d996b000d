"""A stream on its way from LiteLLM's router to the proxy, with a listener."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, Protocol

from litecanary_gateway.litellm_adapter import finish_reasons

MAX_HELD_CHUNKS = 1000


class StreamListener(finish_reasons.Listener, Protocol):
    @property
    def is_waiting(self) -> bool: ...
    def on_chunk(self, piece: Any) -> None: ...
    def end(self) -> None: ...
    def fail(self, error: Exception) -> None: ...


class StreamProxy:
    """Stands in for one of LiteLLM's streams, whose class and attributes the proxy looks at."""

    __slots__ = ("_held", "_listener", "_next", "_reader", "_stream")

    def __init__(self, stream: Any, listener: StreamListener) -> None:
        own = {"_stream": stream, "_listener": listener, "_next": aiter(stream).__anext__}
        own |= {"_held": deque(), "_reader": None}
        for name, value in own.items():
            object.__setattr__(self, name, value)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._stream)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._stream, name, value)

    def __aiter__(self) -> "StreamProxy":
        return self

    def __anext__(self) -> Awaitable[Any]:
        return self._next_held() if self._held or self._reader else self._read()

    async def _next_held(self) -> Any:
        if not self._held and (reader := self._reader):
            object.__setattr__(self, "_reader", None)
            await reader
        return self._held.popleft() if self._held else await self._read()

    async def hold(self, condition: Callable[[], bool]) -> None:
        with suppress(StopAsyncIteration):
            while condition() and len(self._held) < MAX_HELD_CHUNKS:
                self._held.append(await self._read())

    async def hold_until_content(self) -> None:
        """While the caller has seen nothing, another version can still answer."""
        await self.hold(lambda: self._listener.is_waiting)

    async def hold_briefly(self, condition: Callable[[], bool], seconds: float) -> None:
        """Cancelling a read would end the stream, so one that outlasts the hold is left to `__anext__`."""
        reader = asyncio.create_task(self.hold(lambda: not is_over and condition()))
        reader.add_done_callback(lambda _: reader.cancelled() or reader.exception())
        object.__setattr__(self, "_reader", reader)
        is_over = False
        try:
            await asyncio.wait([reader], timeout=seconds)
        finally:
            is_over = True

    async def discard(self) -> None:
        if self._reader:
            self._reader.cancel()
        with suppress(Exception):
            await self._stream.aclose()

    async def _read(self) -> Any:
        finish_reasons.listener.set(self._listener)
        try:
            chunk = await self._next()
        except StopAsyncIteration:
            self._listener.end()
            raise
        except Exception as error:
            self._listener.fail(error)
            raise
        self._listener.on_chunk(chunk)
        return chunk


async def discard(response: Any) -> None:
    """Closes a response that nobody will read."""
    if type(response) is StreamProxy:
        await response.discard()
