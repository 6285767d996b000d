"""How long a version may stay silent, judged by the baseline's recent waits."""

from collections import deque

MULTIPLE = 10  # of the baseline's 90th percentile
SHORTEST_SECONDS = 5.0
BLIND_SECONDS = 120.0  # before any wait has been seen
_KEPT = 200


class AdaptiveTimeout:
    def __init__(self) -> None:
        self.seconds = BLIND_SECONDS
        self._waits: deque[float] = deque(maxlen=_KEPT)
        self._seen = 0

    def observe(self, wait: float) -> None:
        self._waits.append(wait)
        self._seen += 1
        # A wait that comes near the limit is news: the baseline may have slowed down for everyone.
        if self._seen < 32 or self._seen % 32 == 0 or wait > self.seconds / 2:
            usual = sorted(self._waits)[len(self._waits) * 9 // 10]
            self.seconds = max(MULTIPLE * usual, SHORTEST_SECONDS, BLIND_SECONDS / (1 + self._seen))
