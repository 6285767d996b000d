"""Files each answer's ids for later scores. Requests only append to a queue, and a thread does the rest."""

import asyncio
import os
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Event, Thread

from litecanary.errors import InputError, StoreError
from litecanary.store.connection import Connection
from litecanary.store.served_ids import KEPT, KnownId, Match, ServedId, ServedIds
from litecanary_gateway.logs import log
from litecanary_gateway.routing.route_table import RouteTable

KEPT_VARIABLE = "LITECANARY_KEPT_IDS"
PAUSE_SECONDS = 0.4  # after each write; a score that comes before its id is filed waits for it
RETRY_SECONDS = 1.0
BATCH_IDS = 300
MAX_WAITING = 20_000  # ids in each queue; the oldest are dropped
MAX_LENGTH = 2_000  # of an id


class IdSync:
    def __init__(self, url: str, table: RouteTable) -> None:
        self._redis, self._table, self.kept = Connection(url), table, _kept()
        self._waiting: dict[bool, deque[ServedId]] = {
            kind: deque(maxlen=MAX_WAITING) for kind in (True, False)
        }
        self._has_rows = Event()
        # Not the loop's own pool, which LiteLLM's calls need, and which a frozen Redis would fill.
        self._readers = ThreadPoolExecutor(2, "litecanary-lookup")

    def start(self) -> None:
        Thread(target=self._run, name="litecanary-ids", daemon=True).start()

    def put(self, served: list[ServedId], *, in_rollout: bool) -> None:
        self._waiting[in_rollout].extend(one for one in served if len(one.id.text) <= MAX_LENGTH)
        if not self._has_rows.is_set():
            self._has_rows.set()

    async def find(self, ids: Sequence[KnownId], owner: str) -> list[Match | None]:
        return await asyncio.get_running_loop().run_in_executor(self._readers, self._index().find, ids, owner)

    def _index(self) -> ServedIds:
        return ServedIds(self._redis, self._table.secrets[0])

    def _run(self) -> None:
        is_down = False
        while self._has_rows.wait():
            self._has_rows.clear()
            for in_rollout, waiting in self._waiting.items():
                batch: list[ServedId] = []
                while batch := batch or [waiting.popleft() for _ in range(min(len(waiting), BATCH_IDS))]:
                    try:
                        self._index().add(batch, in_rollout=in_rollout, kept=self.kept)
                        batch, is_down = [], False
                    except (StoreError, InputError) as error:
                        if not is_down:
                            log.warning("litecanary: keeping answers' ids until Redis takes them (%s)", error)
                        is_down = True
                        time.sleep(RETRY_SECONDS)
            time.sleep(PAUSE_SECONDS)


def _kept() -> int:
    given = os.environ.get(KEPT_VARIABLE) or str(KEPT)
    if given.isdecimal():
        return int(given)
    log.error("litecanary: %s should be a whole number, so %d ids are kept", KEPT_VARIABLE, KEPT)
    return KEPT
