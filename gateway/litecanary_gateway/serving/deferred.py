"""Work on finished requests that can wait.

LiteLLM's own work empties the processor's caches, so our code runs several times faster for a batch of
requests than for one request at a time.
"""

import asyncio
from collections.abc import Callable
from contextvars import Context
from math import inf

from litecanary_gateway.logs import log_fault

WAIT_SECONDS = 0.2
MAX_JOBS = 32  # each holds a request in memory, and the event loop does nothing else while they run


class DeferredWork:
    """Only the event loop calls the methods. Jobs run in the order in which they were added."""

    def __init__(self) -> None:
        self._jobs: list[Callable[[], None]] = []
        self._timer: asyncio.TimerHandle | None = None
        self._within = inf  # the shortest wait that any of the jobs allows

    def add(self, job: Callable[[], None], within: float = WAIT_SECONDS) -> None:
        self._jobs.append(job)
        if not within or len(self._jobs) >= MAX_JOBS:
            self.run()
        elif within < self._within:
            if self._timer:
                self._timer.cancel()
            self._within = within
            self._timer = asyncio.get_running_loop().call_later(within, self.run, context=Context())

    def run(self) -> None:
        if self._timer:
            self._timer.cancel()
        jobs, self._jobs, self._timer, self._within = self._jobs, [], None, inf
        for job in jobs:
            try:
                job()
            except Exception as error:
                log_fault(error)
