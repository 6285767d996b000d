"""A stream on its way from LiteLLM's router to the proxy, with a listener."""

from collections import deque
from contextlib import suppress
from typing import Any, Protocol

MAX_HELD_CHUNKS = 1000


class StreamListener(Protocol):
    @property
    def is_waiting(self) -> bool: ...
    def on_chunk(self, piece: Any) -> None: ...
    def end(self) -> None: ...
    def fail(self, error: Exception) -> None: ...


class StreamProxy:
    """Stands in for one of LiteLLM's streams, whose class and attributes the proxy looks at."""

    __slots__ = ("_held", "_listener", "_next", "_stream")

    def __init__(self, stream: Any, listener: StreamListener) -> None:
        own = {"_stream": stream, "_listener": listener, "_held": None, "_next": aiter(stream).__anext__}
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

    async def __anext__(self) -> Any:
        if self._held:
            return self._held.popleft()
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

    async def hold_until_content(self) -> None:
        """While the caller has seen nothing, another version can still answer."""
        held: deque[Any] = deque()
        with suppress(StopAsyncIteration):
            while self._listener.is_waiting and len(held) < MAX_HELD_CHUNKS:
                held.append(await anext(self))
        object.__setattr__(self, "_held", held)

    async def discard(self) -> None:
        with suppress(Exception):
            await self._stream.aclose()
