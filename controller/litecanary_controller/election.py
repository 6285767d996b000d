"""Leader election: stand by, lead, and reload the state if another writer has changed it."""

import os
import secrets
import socket
import threading
import time
from collections.abc import Callable

import structlog

from litecanary.errors import InputError, StoreError
from litecanary.reporting.redis_faults import lease_problem
from litecanary.store import Store, keys
from litecanary.store.leadership import LEASE_SECONDS, Leadership, Superseded
from litecanary_controller.ingest.ingestor import MetricsDelta
from litecanary_controller.reconcile.loop import LeaderLoop

STANDBY_SECONDS = 0.5

log = structlog.get_logger()


class Controller:
    def __init__(self, store: Store, count: Callable[[MetricsDelta], None] = lambda delta: None) -> None:
        """`count` is told what each commit counted."""
        self.name = f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(3)}"
        self.lag = 0.0  # seconds behind the outcomes stream
        self.stopping = threading.Event()
        self._store, self._count = store, count
        self._committed_at = self._reached_redis_at = float("-inf")
        self._role, self._cause, self._has_committed = "", "", False

    @property
    def leading(self) -> bool:
        return self._role == "leading" and time.monotonic() - self._committed_at < LEASE_SECONDS

    @property
    def healthy(self) -> bool:
        """Whether the loop is running and Redis answers, as leader or as standby."""
        return time.monotonic() - self._reached_redis_at < 2 * LEASE_SECONDS

    def run(self) -> None:
        while not self.stopping.is_set():
            try:
                if leadership := Leadership.claim(self._store, self.name):
                    self._lead(leadership)
                    return
                self._become("standing by")
                self._reached_redis_at = time.monotonic()
            except Superseded:
                if self._has_committed:
                    self._has_committed = False
                    continue
                if cause := lease_problem(self._store.info()):
                    self._become("waiting for Redis", cause=cause)
            except StoreError as error:
                self._become("waiting for Redis", cause=str(error))
            except InputError as error:  # the streams' positions: to guess them would count outcomes twice
                self._become("waiting for Redis", cause=f"{error}, in the key {keys.CURSOR}")
            self.stopping.wait(STANDBY_SECONDS)

    def _lead(self, leadership: Leadership) -> None:
        loop = LeaderLoop(self._store, leadership, self._committed)
        while not self.stopping.is_set():
            loop.step()
        loop.commit()
        leadership.resign()

    def _committed(self, delta: MetricsDelta, lag: float) -> None:
        self._committed_at = self._reached_redis_at = time.monotonic()
        self.lag, self._has_committed = lag, True
        self._become("leading")
        self._count(delta)

    def _become(self, role: str, cause: str = "") -> None:
        if (role, cause) != (self._role, self._cause):
            self._role, self._cause = role, cause
            log.info(role, controller=self.name, **({"cause": cause} if cause else {}))
