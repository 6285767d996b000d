"""Work on finished requests that can wait.

LiteLLM's own work empties the processor's caches, so our code runs several times faster for a batch of
requests than for one request at a time. Their outcomes then share one write to Redis, too.
"""

import asyncio
from collections.abc import Callable
from contextvars import Context

from litecanary_gateway import clock
from litecanary_gateway.logs import log_fault

WAIT_SECONDS = 0.2
HURRY_SECONDS = 1.5  # the controller repeats every second that an alias is near a rollback
MAX_JOBS = 64  # two for each request, which they hold in memory; the event loop waits while they run


class DeferredWork:
    """Only the event loop calls the methods. Jobs run in the order in which they were added."""

    def __init__(self, wait: float = WAIT_SECONDS) -> None:
        self._wait = wait
        self._jobs: list[Callable[[], None]] = []
        self._timer: asyncio.TimerHandle | None = None
        self._hurried_until: dict[str, float] = {}  # by alias

    def hurry(self, alias: str) -> None:
        """For a while, any outcome of this alias may decide a rollback."""
        self._hurried_until[alias] = clock.now() + HURRY_SECONDS
        self.run()

    def is_hurried(self, alias: str) -> bool:
        return clock.now() < self._hurried_until.get(alias, 0.0)

    def add(self, job: Callable[[], None], *, at_once: bool = False) -> None:
        self._jobs.append(job)
        if at_once or len(self._jobs) >= MAX_JOBS:
            self.run()
        elif not self._timer:
            self._timer = asyncio.get_running_loop().call_later(self._wait, self.run, context=Context())

    def run(self) -> None:
        if self._timer:
            self._timer.cancel()
        jobs, self._jobs, self._timer = self._jobs, [], None
        for job in jobs:
            try:
                job()
            except Exception as error:
                log_fault(error)
