"""Workers tell each other which version answered a conversation. No request waits for that."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from threading import Event, Thread

from litecanary.errors import InputError, StoreError
from litecanary.models.conversation import Origin
from litecanary.store.gateway import GatewayStore
from litecanary_gateway.logs import log

PAUSE_SECONDS = 0.01  # between writes, and between reads, so that a busy worker handles rows in batches
LISTEN_SECONDS = 1.0
RETRY_SECONDS = 1.0
BATCH_ROWS = 25
BATCH_SECONDS = 1.0  # for which a row that is not urgent may wait
MAX_WAITING = 50_000  # rows; the oldest are dropped


class ConversationSync:
    def __init__(self, store: GatewayStore, worker: str) -> None:
        self._store, self._worker = store, worker
        self._outgoing: deque[Origin] = deque(maxlen=MAX_WAITING)
        self._incoming: deque[Origin] = deque(maxlen=MAX_WAITING)
        self._position = "0-0"  # a new worker reads all that Redis still has
        self._has_rows, self._stop = Event(), Event()
        self._is_down = False

    def start(self) -> None:
        for step in (self._send, self._receive):
            Thread(target=self._run, args=(step,), name="litecanary-conversations", daemon=True).start()

    def close(self) -> None:
        self._stop.set()

    def put(self, origin: Origin, is_urgent: bool) -> None:
        """An agent's next turn may be only milliseconds away, but a write for each request is costly."""
        self._outgoing.append(origin)
        if is_urgent:
            self._has_rows.set()

    def received(self) -> Iterator[Origin]:
        while self._incoming:
            yield self._incoming.popleft()

    def _run(self, step: Callable[[], None]) -> None:
        while not self._stop.is_set():
            began = time.monotonic()
            try:
                step()
            except (StoreError, InputError) as error:
                if not self._is_down:
                    log.warning("litecanary: not sharing open conversations with other workers (%s)", error)
                self._is_down = True
                time.sleep(RETRY_SECONDS)
            # Waking up costs as much as a call to Redis, so a step that had to wait needs no pause.
            if time.monotonic() - began < PAUSE_SECONDS:
                time.sleep(PAUSE_SECONDS)

    def _send(self) -> None:
        self._has_rows.wait(BATCH_SECONDS)
        self._has_rows.clear()
        while count := min(len(self._outgoing), BATCH_ROWS):
            self._store.share_origins(self._worker, [self._outgoing.popleft() for _ in range(count)])
            self._is_down = False

    def _receive(self) -> None:
        origins, self._position = self._store.origins(self._worker, self._position, LISTEN_SECONDS)
        self._incoming.extend(origins)
