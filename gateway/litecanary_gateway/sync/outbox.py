"""Rows on their way to Redis. Requests only append to a queue, and a thread does the rest."""

import time
from collections import deque
from collections.abc import Callable
from threading import Event, Thread

from litecanary.common.serialization import encode
from litecanary.errors import InputError, StoreError
from litecanary.models.events import Batch, CallRow, FeedbackRow, OutcomeRow, PairRow
from litecanary_gateway import clock
from litecanary_gateway.logs import log

Row = OutcomeRow | FeedbackRow | PairRow | CallRow

PAUSE_SECONDS = 0.01  # between writes, so that a burst of failures or scores goes in batches
RETRY_SECONDS = 0.5
BATCH_ROWS = 500
MAX_BYTES = 32 * 2**20  # of batches that wait for Redis: about 250,000 outcomes


class Outbox:
    def __init__(self, worker: str, append: Callable[[bytes], None], max_bytes: int = MAX_BYTES) -> None:
        self.dropped = 0  # outcomes
        self.failing_since: float | None = None  # by `clock.now`
        self._worker, self._append, self._max_bytes = worker, append, max_bytes
        self._rows: deque[Row] = deque()
        self._sealed: deque[tuple[bytes, int]] = deque()  # each batch, and its number of outcomes
        self._sealed_bytes = 0
        self._number = 0
        self._has_rows = Event()
        self._is_closing = False
        self._thread = Thread(target=self._run, name="litecanary-outbox", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def put(self, row: Row) -> None:
        self._rows.append(row)
        if not self._has_rows.is_set():
            self._has_rows.set()

    def close(self, timeout: float) -> None:
        self._is_closing = True
        self._has_rows.set()
        self._thread.join(timeout)
        if self._thread.is_alive():
            log.error("litecanary: stopping with %d batches that Redis did not take", len(self._sealed))

    def flush(self) -> bool:
        """False if something is left to send."""
        self._seal()
        while self._sealed:
            try:
                # A write whose reply was lost is sent again, under the same number.
                self._append(self._sealed[0][0])
            except (StoreError, InputError) as error:
                if self.failing_since is None:
                    log.warning("litecanary: keeping outcomes until Redis takes them (%s)", error)
                    self.failing_since = clock.now()
                return False
            self._take_oldest()
        self.failing_since = None
        return True

    def _run(self) -> None:
        written_at = 0.0
        while not (self._is_closing and not self._rows):
            self._has_rows.wait()
            if (pause := written_at + PAUSE_SECONDS - time.monotonic()) > 0:
                time.sleep(pause)
            self._has_rows.clear()
            while not self.flush():
                time.sleep(RETRY_SECONDS)
            written_at = time.monotonic()

    def _seal(self) -> None:
        while self._rows:
            rows = [self._rows.popleft() for _ in range(min(len(self._rows), BATCH_ROWS))]
            self._number += 1
            batch = Batch(
                worker=self._worker,
                number=self._number,
                sent_at=clock.wall(),
                outcomes=[row for row in rows if type(row) is OutcomeRow],
                feedback=[row for row in rows if type(row) is FeedbackRow],
                pairs=[row for row in rows if type(row) is PairRow],
                calls=[row for row in rows if type(row) is CallRow],
            )
            payload = encode(batch)
            self._sealed.append((payload, len(batch.outcomes)))
            self._sealed_bytes += len(payload)
            while self._sealed_bytes > self._max_bytes:
                self.dropped += self._take_oldest()

    def _take_oldest(self) -> int:
        payload, outcomes = self._sealed.popleft()
        self._sealed_bytes -= len(payload)
        return outcomes
