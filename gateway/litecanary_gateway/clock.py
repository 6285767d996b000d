"""The monotonic clock of heartbeats and time-outs. Read it as `clock.now()`, so that tests can replace it."""

import time

now = time.monotonic
