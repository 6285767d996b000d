"""Sequential tests by betting. Each returns the log of an e-value, which may be read at any time.

Losses lie between 0 and 1. `moments` are arrays whose first axis holds the count, the sum and the sum of
squares. `side` is HIGHER or LOWER: the side of the null on which the bet pays.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

HIGHER, LOWER = 1, -1
TINY = 1e-12
MAX_STAKE = 0.9  # no single observation takes more than this share of the wealth
# Each bucket leaves this share of the wealth out of the bet. It costs almost nothing, and bounds what a
# burst of errors that hits both versions can destroy.
RESERVE = 0.03
MEMORY = 0.8  # how much a bucket counts in the forecast, against the one after it

Number = float | np.ndarray


@dataclass(frozen=True)
class Bets:
    """Alternatives to bet on, and the share of the starting wealth that each gets."""

    sizes: np.ndarray
    shares: np.ndarray

    @classmethod
    def of(cls, shares: dict[float, float]) -> "Bets":
        weights = np.array(list(shares.values()))
        return cls(np.array(list(shares), dtype=float)[:, None], np.log(weights / weights.sum()))

    def mix(self, growth: np.ndarray) -> np.ndarray:
        """The log of the total wealth, from each bet's log growth in each bucket (the last two axes)."""
        return np.asarray(np.logaddexp.reduce(growth.sum(-1) + self.shares, axis=-1))


def log_growth(moments: np.ndarray, stake: Number, centre: Number, side: int) -> np.ndarray:
    """A lower bound on the sum of log(1 + side * stake * (y - centre)) over the observations.

    Of all samples with these moments, the one with two values, one of them at the losing end, grows least.
    So the bound is exact for losses of 0 or 1, and for constant ones.
    """
    count, total, squares = moments
    if side == LOWER:
        total, squares, centre = count - total, count - 2 * total + squares, 1 - centre
    total = np.maximum(total, TINY)
    value = np.minimum(np.maximum(squares, TINY) / total, 1.0)
    winners = np.minimum(total / value, count)
    worst = -stake * centre
    return np.asarray((count - winners) * np.log1p(worst) + winners * np.log1p(worst + stake * value))


def _max_stake(centre: Number, side: int) -> np.ndarray:
    return np.asarray(MAX_STAKE / np.maximum(centre if side == HIGHER else 1 - centre, 1e-6))


@cache
def _earlier(buckets: int) -> np.ndarray:
    age = np.arange(buckets)[None, :] - np.arange(buckets)[:, None]
    return np.where(age > 0, MEMORY ** np.abs(age - 1), 0.0)


class Comparison:
    """One loss in the two arms, bucket by bucket: `moments` has the axes moment, arm and bucket.

    A bucket's bet depends on its counts and on earlier buckets, never on its own values.
    """

    def __init__(self, moments: np.ndarray, guess: float, usable: np.ndarray | None = None) -> None:
        count, total, squares = moments[:, 0] @ _earlier(moments.shape[-1])
        mean = np.maximum(total + guess, TINY) / (count + 1)
        spread = (squares + guess) / (count + 1) - mean * mean
        # Buckets with only one arm inform the forecast, but there is nothing in them to compare.
        both = moments[0, 0] * moments[0, 1] > 0.5
        kept = np.flatnonzero(both if usable is None else both & usable)
        self._baseline, self._candidate = moments[:, 0, kept], moments[:, 1, kept]
        self._forecast = mean[kept]
        self._dispersion = np.maximum(spread / (mean * (1 - mean) + TINY), 1e-3)[kept]

    def difference(self, side: int, bets: Bets, unit: float, shift: Number) -> np.ndarray:
        """Against "candidate = baseline + shift". The bets are on gaps from it, in multiples of `unit`."""
        return bets.mix(self._growth(side, np.minimum(bets.sizes * unit, 0.9), 1.0, shift))

    def ratio(self, side: int, bets: Bets, ratio: Number) -> np.ndarray:
        """Against "candidate = baseline * ratio". The bets are on gaps from it, as shares of that level."""
        return bets.mix(self._growth(side, bets.sizes * (ratio * self._forecast), ratio, 0.0))

    def _growth(self, side: int, gap: np.ndarray, ratio: Number, shift: Number) -> np.ndarray:
        n_base, n_cand = self._baseline[0], self._candidate[0]
        # The point of the null that is nearest to the alternative.
        base = self._forecast + gap * (side * n_cand / (n_cand + n_base)) / ratio
        base = np.minimum(np.maximum(base, np.maximum(-shift, 0.0)), np.minimum((1 - shift) / ratio, 1.0))
        cand = base * ratio + shift
        # The arms' stakes balance, so that the baseline's true level drops out of the expectation.
        balance = ratio * n_cand / n_base
        variance = self._dispersion * (cand * (1 - cand) + ratio * balance * base * (1 - base))
        stake = gap / np.maximum(variance, TINY)
        stake = np.minimum(stake, np.minimum(_max_stake(cand, side), _max_stake(base, -side) / balance))
        growth = log_growth(self._candidate, stake, cand, side)
        growth += log_growth(self._baseline, stake * balance, base, -side)
        modest = np.minimum(growth, 50)  # beyond which the reserve is nothing, and exp would overflow
        return np.asarray(growth - modest + np.log(RESERVE + (1 - RESERVE) * np.exp(modest)))


_STAKES = Bets.of(dict.fromkeys((1, 1 / 2, 1 / 4, 1 / 8, 1 / 16, 1 / 64), 1.0))


def level_evidence(moments: np.ndarray, side: int, level: Number) -> np.ndarray:
    """Against "the mean of this one sample is `level`"."""
    return _STAKES.mix(log_growth(moments, _STAKES.sizes * _max_stake(level, side), level, side))


def odds_evidence(moments: np.ndarray, side: int, bets: Bets, odds: Number) -> np.ndarray:
    """Against "events fall to the candidate with these odds". The bets are on multiples of the odds.

    `moments` has the axes moment, arm and bucket, and describes the events' sizes.
    """
    factor = bets.sizes**side
    balance = np.abs(factor - 1) / (1 + factor * odds)
    growth = np.zeros(())
    for arm, stake, direction in ((0, balance * odds, -side), (1, balance, side)):
        growth = growth + log_growth(moments[:, arm], stake, 0.0, direction)
    return bets.mix(growth)


def divergence(mean: np.ndarray, level: Number) -> np.ndarray:
    """Hoeffding's bound: n draws of mean `level` average `mean` with a chance under exp(-n * this)."""
    mean, level = np.clip(mean, TINY, 1 - TINY), np.clip(level, TINY, 1 - TINY)
    return np.asarray(mean * np.log(mean / level) + (1 - mean) * np.log((1 - mean) / (1 - level)))
