"""Writes captured requests to Redis, apart from the outcomes, which must never wait for them."""

import time
from collections import deque
from threading import Event, Thread

from litecanary.errors import InputError, StoreError
from litecanary.models.capture import Capture
from litecanary.models.route import Route
from litecanary.store.capture import MAX_BYTES
from litecanary_gateway.logs import log
from litecanary_gateway.routing.audience import excludes_more_now
from litecanary_gateway.sync.route_sync import RouteSync

PAUSE_SECONDS = 0.2
IDLE_SECONDS = 1.0  # the pause on a worker that has captured nothing
EXPIRY_SECONDS = 60.0
MAX_WAITING = 16_000_000  # bytes; past them, new requests are left out of the sample


class CaptureSync:
    def __init__(self, sync: RouteSync) -> None:
        self._sync = sync
        self._waiting: deque[tuple[Route, bytes]] = deque()
        self._written_under: dict[str, Route] = {}  # by alias
        self._put = self._taken = 0  # bytes; each has one writer
        self._stop = Event()
        self._expired_at = 0.0
        self._has_warned = False

    def start(self) -> None:
        Thread(target=self._run, name="litecanary-capture", daemon=True).start()

    def close(self) -> None:
        self._stop.set()

    def put(self, alias: str, request: bytes) -> None:
        route = self._sync.table.routes.get(alias)
        if route and len(request) <= MAX_BYTES and self._put - self._taken < MAX_WAITING:
            self._put += len(request)
            self._waiting.append((route, request))

    def _run(self) -> None:
        while not self._stop.wait(PAUSE_SECONDS if self._put else IDLE_SECONDS):
            try:
                self._erase_if_excluded()
                self._write()
                self._expire()
            except (StoreError, InputError) as error:
                if not self._has_warned:
                    log.warning("litecanary: not capturing requests (%s)", error)
                self._has_warned = True

    def _erase_if_excluded(self) -> None:
        """Whoever added the exclusion erased the capture, but this worker may have written to it since."""
        for alias, route in list(self._written_under.items()):
            if excludes_more_now(self._sync.table, route):
                self._sync.store.empty_capture(alias)
                del self._written_under[alias]

    def _write(self) -> None:
        while self._waiting:
            route, request = self._waiting.popleft()
            self._taken += len(request)
            if (settings := self._settings(route.alias)) and not excludes_more_now(self._sync.table, route):
                self._erase_if_excluded()
                self._written_under[route.alias] = route
                self._sync.store.capture(route.alias, settings, request)
                self._has_warned = False

    def _expire(self) -> None:
        """The key's own expiry is that of its newest request."""
        if time.monotonic() - self._expired_at < EXPIRY_SECONDS:
            return
        self._expired_at = time.monotonic()
        for alias in list(self._sync.table.routes):
            if settings := self._settings(alias):
                self._sync.store.expire_capture(alias, settings)

    def _settings(self, alias: str) -> Capture | None:
        route = self._sync.table.routes.get(alias)
        return route.capture if route else None
