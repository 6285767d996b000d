"""Evidence is stored by name, so that a checkpoint still opens when the set of metrics has changed."""

from collections.abc import Sequence

import numpy as np


def reindex(
    array: np.ndarray, axis: int, old: Sequence[str], new: Sequence[str], empty: float = 0
) -> np.ndarray:
    """Puts an axis that is in the order `old` into the order `new`. A name that it lacked gets `empty`."""
    shape = (*array.shape[:axis], 1, *array.shape[axis + 1 :])
    padded = np.concatenate((array, np.full(shape, empty, array.dtype)), axis)
    return padded.take([old.index(name) if name in old else len(old) for name in new], axis)
