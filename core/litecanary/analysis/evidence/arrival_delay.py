"""How long results take to arrive. A verdict that does not wait for the slow ones is biased."""

import numpy as np
from msgspec import Struct

_BOUNDS = np.append(0.0, 0.05 * 2 ** (np.arange(95) / 4))  # seconds, to a week
_FADE = 0.97


class ArrivalDelay(Struct):
    """A histogram for the good and the bad results of each arm."""

    counts: np.ndarray
    any_late: bool = False

    @classmethod
    def empty(cls) -> "ArrivalDelay":
        return cls(np.zeros((4, len(_BOUNDS))))

    def add(self, seconds: np.ndarray, arm: np.ndarray, bad: np.ndarray) -> None:
        bins = _BOUNDS[:-1].searchsorted(seconds)
        self.any_late = self.any_late or bool(np.count_nonzero(bins))
        index = (2 * arm + bad) * len(_BOUNDS) + bins
        self.counts += np.bincount(index, minlength=self.counts.size).reshape(self.counts.shape)

    def fade(self) -> None:
        self.counts *= _FADE
        self.counts[self.counts < 0.01] = 0

    def horizon(self) -> float:
        """Twice the 95th percentile of whichever kind of result is slowest."""
        if not self.any_late:
            return 0.0
        below = self.counts.cumsum(1)
        return 2 * float(_BOUNDS[(below < 0.95 * below[:, -1:]).sum(1).max()])
