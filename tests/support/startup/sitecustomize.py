"""Runs first in each Python process of the tests.

Collecting garbage takes about 40% of the time that LiteLLM needs to start and stop, which it often does here.
"""

import atexit
import gc

gc.set_threshold(10_000, 20, 1_000)
atexit.register(gc.freeze)
