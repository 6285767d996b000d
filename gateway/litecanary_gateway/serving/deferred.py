"""Work on finished requests that can wait.

LiteLLM's own work empties the processor's caches, so our code runs several times faster for a batch of
requests than for one request at a time.
"""

import asyncio
from collections.abc import Callable
from contextvars import Context

from litecanary_gateway import clock
from litecanary_gateway.logs import log_fault

HURRY_SECONDS = 1.0
MAX_JOBS = 32  # each holds a request in memory, and the event loop does nothing else while they run


class DeferredWork:
    """Only the event loop calls the methods. Jobs run in the order in which they were added."""

    def __init__(self, wait: float) -> None:
        self._wait = wait
        self._jobs: list[Callable[[], None]] = []
        self._timer: asyncio.TimerHandle | None = None
        self._hurried_until = 0.0

    def hurry(self) -> None:
        """For a while, no job waits."""
        self._hurried_until = clock.now() + HURRY_SECONDS

    def add(self, job: Callable[[], None], *, at_once: bool = False) -> None:
        self._jobs.append(job)
        if at_once or len(self._jobs) >= MAX_JOBS or clock.now() < self._hurried_until:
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
