"""The controller as a process."""

import signal
import sys

import structlog

from litecanary.store import Store
from litecanary_controller.controller import Controller


def serve(store: Store, host: str, port: int) -> None:
    """Runs until SIGTERM or Ctrl-C."""
    _configure_logs()
    controller = Controller(store)
    for stop_signal in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop_signal, lambda *_: controller.stopping.set())
    controller.run()


def _configure_logs() -> None:
    """JSON lines, or key=value pairs on a terminal. Both escape what users typed."""
    pairs = structlog.processors.KeyValueRenderer(key_order=["timestamp", "level", "event"])
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            structlog.processors.format_exc_info,
            pairs if sys.stderr.isatty() else structlog.processors.JSONRenderer(),
        ],
        logger_factory=structlog.PrintLoggerFactory(sys.stderr),
    )
