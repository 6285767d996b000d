"""Grouping rows by a key, and adding rows to a sorted table, in the ways that NumPy does fastest."""

import numpy as np


def is_first(ordered: np.ndarray) -> np.ndarray:
    """Which of some sorted keys differ from the one before."""
    first = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=first[1:])
    return first


class Groups:
    """Rows that share a key, in the order of the keys. It does without a stable sort, which is far slower."""

    def __init__(self, keys: np.ndarray) -> None:
        self._order = keys.argsort()
        self._is_first = is_first(keys[self._order])
        self._firsts = self._is_first.nonzero()[0]

    def numbers(self) -> np.ndarray:
        """Each row's group."""
        numbers = np.empty_like(self._order)
        numbers[self._order] = self._is_first.cumsum() - 1
        return numbers

    def first_rows(self, priority: np.ndarray | None = None) -> np.ndarray:
        """Each group's earliest row, of those with its highest priority."""
        rows, count = self._order, len(self._order)
        ranks = rows if priority is None else rows - count * priority[rows].astype(np.intp)
        return np.asarray(np.minimum.reduceat(ranks, self._firsts) % count)

    def last_rows(self) -> np.ndarray:
        return np.asarray(np.maximum.reduceat(self._order, self._firsts))


def find(ordered: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each key is or would go among the sorted ones, and whether it is there."""
    at = ordered.searchsorted(keys)
    return at, ordered.take(at, mode="clip") == keys if len(ordered) else np.zeros(len(keys), bool)


def with_blank_rows(at: np.ndarray, *tables: np.ndarray) -> list[np.ndarray]:
    """Like `np.insert(table, at, 0, axis=0)` for each table. `at` is sorted."""
    blank, length = at + np.arange(len(at)), len(tables[0]) + len(at)
    if not len(tables[0]):
        return [np.zeros((length, *table.shape[1:]), table.dtype) for table in tables]
    is_old = np.ones(length, bool)
    is_old[blank] = False
    source = is_old.cumsum() - 1
    grown = [table.take(source, 0) for table in tables]
    for table in grown:
        table[blank] = 0
    return grown
