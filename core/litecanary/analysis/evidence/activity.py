"""When requests come: some traffic flows all the time, and some comes in batches."""

import math

import numpy as np
from msgspec import Struct

SHORTEST_PAUSE = 60.0  # seconds


class Activity(Struct):
    newest: float  # the latest start of a request, or of the rollout
    resumed_at: float = -math.inf  # the first request after the latest pause

    def add(self, started: np.ndarray, stage_time: float) -> None:
        """A pause is a gap that a whole stage could pass in."""
        pause, latest = max(stage_time, SHORTEST_PAUSE), float(started.max())
        if latest - self.newest > pause:
            before = np.maximum.accumulate(np.append(self.newest, started[:-1]))
            self.resumed_at = float(started.max(where=started - before > pause, initial=self.resumed_at))
        self.newest = max(self.newest, latest)

    def clamp_times(self, now: float) -> None:
        self.newest, self.resumed_at = min(self.newest, now), min(self.resumed_at, now)
