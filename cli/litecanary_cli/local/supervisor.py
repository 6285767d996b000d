"""Starts a child process again when it dies."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Self

from litecanary.errors import InputError
from litecanary_cli.local.stack import Service
from litecanary_cli.output.terminal import warn

RETRY_SECONDS = 5.0


class Supervisor(ExitStack):
    """Only the first start may fail its caller: after that, other things depend on us staying up."""

    def __init__(self, name: str, start: Callable[[], Service]) -> None:
        super().__init__()
        self._name, self._start = name, start
        self._retry_at = 0.0

    def __enter__(self) -> Self:
        self._process = self.enter_context(self._start())
        return self

    def revive(self) -> None:
        if self._process.poll() is None or time.monotonic() < self._retry_at:
            return
        self._retry_at = time.monotonic() + RETRY_SECONDS
        self.close()
        try:
            self._process = self.enter_context(self._start())
        except (InputError, OSError) as error:
            warn(f"{self._name} has stopped, and will be tried again: {error}")
        else:
            warn(f"{self._name} had stopped, and runs again")
