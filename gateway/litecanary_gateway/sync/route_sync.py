"""A worker's link to Redis: a thread that follows the routes and reports back. No request waits for it."""

import secrets
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from threading import Event, Thread

from litecanary.common.hashing import digest
from litecanary.config.capabilities import CAPABILITIES
from litecanary.errors import InputError, StoreError
from litecanary.models.fleet import Worker
from litecanary.models.route import HEARTBEAT_SECONDS
from litecanary.models.version import Catalog
from litecanary.store.connection import Connection, WrongType
from litecanary.store.gateway import GatewayStore
from litecanary_gateway import clock
from litecanary_gateway.logs import log, log_fault
from litecanary_gateway.routing.route_table import RouteTable
from litecanary_gateway.sync.outbox import Outbox
from litecanary_gateway.sync.route_cache import RouteCache

LISTEN_SECONDS = 1.0
REPORT_SECONDS = 1.5  # so at every second listen
REREAD_SECONDS = 10.0
RETRY_SECONDS = 0.25
FLUSH_SECONDS = 5.0


class RouteSync:
    def __init__(self, url: str, catalog: Callable[[], Catalog | None]) -> None:
        """`catalog` gives None until the proxy has loaded its models."""
        self.id = f"{socket.gethostname()}-{secrets.token_hex(6)}"
        self.store = GatewayStore(Connection(url))
        self.outbox = Outbox(self.id, self.store.append)
        self.unrouted = 0
        self.on_near_rollback: Callable[[str], object] = lambda alias: None  # called by the thread
        self._litellm = version("litellm")
        self._cache = RouteCache(url)
        self.table = RouteTable(self._cache.load())
        self._catalog = catalog
        self._reported: tuple[Catalog | None, str] = (None, "")  # and its hash
        self._position = ""
        self._heartbeat_until = self._reread_at = self._report_at = self._set_clock_at = 0.0
        self._stop = Event()
        self._thread = Thread(target=self._run, name="litecanary-routes", daemon=True)

    def start(self) -> None:
        self._thread.start()
        self.outbox.start()

    def close(self) -> None:
        self._stop.set()
        self.outbox.close(FLUSH_SECONDS)
        self._thread.join(2 * LISTEN_SECONDS)

    def has_heartbeat(self, alias: str) -> bool:
        """Whether a controller would see this worker's outcomes, and could take the candidate back."""
        now, failing_since = clock.now(), self.outbox.failing_since
        is_heard = failing_since is None or now - failing_since < HEARTBEAT_SECONDS
        return is_heard and now < self._heartbeat_until and alias not in self.table.lost

    def _run(self) -> None:
        is_down = False
        while not self._stop.is_set():
            try:
                self._step()
            except Exception as error:
                if not isinstance(error, StoreError | InputError):
                    log_fault(error)
                elif not is_down:
                    log.warning("litecanary: serving the last known routes (%s)", error)
                is_down = True
                self._reread_at = self._report_at = 0.0  # it may come back with other contents
                self._stop.wait(RETRY_SECONDS)
            else:
                if is_down:
                    log.warning("litecanary: Redis is back")
                is_down = False
        with suppress(StoreError, InputError):
            self.store.leave(self.id)

    def _step(self) -> None:
        before = self.table.revisions(), set(self.table.lost)
        if clock.now() >= self._set_clock_at:
            self._set_clock()
        if clock.now() >= self._reread_at:
            routes, self._position = self.store.routes()
            self.table.offer_all(routes)
            self._reread_at = clock.now() + REREAD_SECONDS
            self._report_at = 0.0  # with the catalog, which Redis may have lost too
        else:
            routes, near_rollback, self._position = self.store.changes(self._position, LISTEN_SECONDS)
            self.table.offer(routes)
            for alias in near_rollback:
                self.on_near_rollback(alias)
        has_changed = before != (self.table.revisions(), self.table.lost)
        is_due = clock.now() >= self._report_at or self._catalog() is not self._reported[0]
        try:
            # A new rollout must find the heartbeat known; a rollback's report must not wait for it.
            if any(route.candidate for route in routes) or not has_changed:
                self._read_heartbeat()
            if has_changed or is_due:
                self._report(with_catalog=is_due)
        finally:
            if has_changed or is_due:
                self._cache.save(self.table.snapshot())

    def _set_clock(self) -> None:
        """Asks at every step until a controller has answered, and so before a candidate gets traffic."""
        with suppress(WrongType):
            if (told := self.store.controllers_time()) is not None:
                clock.follow(told)
                self._set_clock_at = clock.now() + REREAD_SECONDS

    def _read_heartbeat(self) -> None:
        asked_at = clock.now()
        seconds = self.store.heartbeat_left()
        secret = self.store.secret()
        has_lapsed = not seconds and asked_at < self._heartbeat_until
        if has_lapsed or (secret and self.table.secrets[:1] not in ([], [secret])):
            self._reread_at = 0.0  # Redis may have been emptied under us
        self.table.offer_secret(secret)
        self._heartbeat_until = asked_at + min(seconds, HEARTBEAT_SECONDS)

    def _report(self, *, with_catalog: bool) -> None:
        self._report_at = clock.now() + REPORT_SECONDS if with_catalog else self._report_at
        catalog = self._catalog() if with_catalog else self._reported[0]
        if catalog is None:
            return
        if catalog is not self._reported[0]:
            self._reported = catalog, digest(catalog)
        worker = Worker(
            id=self.id,
            reported_at=time.time(),
            catalog=self._reported[1],
            revisions=self.table.revisions(),
            ahead=self.table.ahead(),
            dropped=self.outbox.dropped,
            unrouted=self.unrouted,
            capabilities=list(CAPABILITIES),
            litellm=self._litellm,
        )
        self.store.report(worker, catalog if with_catalog else None)
