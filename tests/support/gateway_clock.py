"""A callback that gives the plugin a clock which `Stack.skip` can move. It runs inside each worker."""

import os
import time
from pathlib import Path

from litellm.integrations.custom_logger import CustomLogger

from litecanary_gateway import clock
from litecanary_gateway.serving import rescue

SKIPPED = Path(os.environ["LITECANARY_DATA_DIR"]).parent / "skipped"  # one byte for each second

clock.now = lambda: time.monotonic() + SKIPPED.stat().st_size
rescue.REASONING_SECONDS = 1.0  # the event loop times this one, and a busy machine can stall it

callback = CustomLogger()
