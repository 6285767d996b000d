"""The plugin's clocks. Read them as `clock.now()` and `clock.wall()`, so that tests can replace them."""

import time

TOLERANCE_SECONDS = 2.0  # a reading of the controller's clock can be a heartbeat out

now = time.monotonic  # for heartbeats and timeouts
_behind = 0.0


def wall() -> float:
    """The time by the controller's clock, which takes a row that looks old for a result that came late."""
    return time.time() + _behind


def follow(controllers_time: float) -> None:
    global _behind
    if abs(controllers_time - wall()) > TOLERANCE_SECONDS:
        behind = controllers_time - time.time()
        _behind = behind if abs(behind) > TOLERANCE_SECONDS else 0.0
