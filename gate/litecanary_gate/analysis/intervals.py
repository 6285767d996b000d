"""95% intervals for means and ratios, over whole clusters.

The percentile bootstrap knows only the outcomes that it has seen, so its interval is far too narrow where
losses are rare. A mean's interval is therefore the wider of it and a score interval, which also allows
for the worst outcome that the scale permits.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from litecanary_gate.results import Floats, Indices

DRAWS = 10_000
SEED = 0
Z = 1.959963984540054
EXACT_KINDS = 128
BINS = 48
TINY = 1e-15  # stands in for a divisor of zero
HOPELESS = 10_000  # times the examples at hand

Interval = tuple[float, float]


def cluster_totals(clusters: Indices | None, *columns: Floats) -> Floats:
    """A row per cluster, holding each column's sum. With no clusters, every example is its own."""
    if clusters is None:
        return np.column_stack(columns)
    dense = np.unique(clusters, return_inverse=True)[1]
    return np.column_stack([np.bincount(dense, column) for column in columns])


def distinct_rows(rows: Floats) -> tuple[Floats, Indices]:
    """The distinct rows and how often each occurs. Several times quicker than `np.unique` along an axis."""
    ordered = rows[np.lexsort(rows.T)]
    starts = np.flatnonzero(np.r_[True, (ordered[1:] != ordered[:-1]).any(axis=1)])
    return ordered[starts], np.diff(starts, append=len(rows))


def resampled_totals(kinds: Floats, counts: Indices, influence: Floats) -> Floats:
    """Each column's total in every bootstrap draw from `counts` rows of each kind.

    Drawing how many rows come from each kind is the ordinary bootstrap, at a cost that does not grow with
    the rows. Many kinds are first binned by their `influence` on the statistic: the bins keep the skew and
    the outliers, and a normal term restores the little variance that lies within them.
    """
    random = np.random.default_rng(SEED)
    size = int(counts.sum())
    if len(kinds) <= EXACT_KINDS:
        return np.asarray(random.multinomial(size, counts / size, DRAWS) @ kinds)
    edges = np.linspace(influence.min(), influence.max(), BINS + 1)[1:-1]
    bins = np.unique(np.digitize(influence, edges), return_inverse=True)[1]
    in_bin = np.bincount(bins, counts)
    centres = np.column_stack([np.bincount(bins, column * counts) / in_bin for column in kinds.T])
    rest = kinds - centres[bins]
    within = random.multivariate_normal(
        np.zeros(kinds.shape[1]), (rest.T * counts) @ rest, DRAWS, check_valid="ignore"
    )
    return np.asarray(random.multinomial(size, in_bin / size, DRAWS) @ centres + within)


def middle(draws: Floats) -> Interval:
    low, high = np.quantile(draws, [0.025, 0.975])
    return float(low), float(high)


@dataclass(frozen=True)
class Mean:
    """A mean over examples, held as distinct clusters: their total, their size and how many there are."""

    totals: Floats
    sizes: Floats
    counts: Indices
    bounds: Interval  # the least and the most that one example can give

    @classmethod
    def of(
        cls, values: Floats, bounds: Interval, clusters: Indices | None = None, per: Floats | None = None
    ) -> Self:
        """With `per`, the ratio of the values' total to its total."""
        rows = cluster_totals(clusters, values, np.ones(len(values)) if per is None else per)
        # Rounding keeps 0.6 - 0.4 and 0.4 - 0.2 one kind.
        kinds, counts = distinct_rows(rows.round(12))
        return cls(kinds[:, 0].copy(), kinds[:, 1].copy(), counts, bounds)

    @cached_property
    def estimate(self) -> float:
        return float(self.counts @ self.totals / (self.counts @ self.sizes))

    @cached_property
    def bootstrap(self) -> Interval:
        kinds = np.column_stack([self.totals, self.sizes])
        draws = resampled_totals(kinds, self.counts, self.totals - self.estimate * self.sizes)
        return middle(draws[:, 0] / np.maximum(draws[:, 1], TINY))

    @cached_property
    def score_interval(self) -> Interval:
        """Wilson's interval for 0/1 values, Tango's for their differences, and the like for any others."""
        return self._last_plausible(self.bounds[0]), self._last_plausible(self.bounds[1])

    @property
    def interval(self) -> Interval:
        return min(self.bootstrap[0], self.score_interval[0]), max(self.bootstrap[1], self.score_interval[1])

    def growth_to_exclude(self, mean: float) -> float | None:
        """How many times the examples it would take to rule out `mean`, if the rest look like these."""
        if not self._rejects(mean, HOPELESS):
            return None
        few, enough = 1.0, float(HOPELESS)
        for _ in range(30):
            growth = (few * enough) ** 0.5
            few, enough = (few, growth) if self._rejects(mean, growth) else (growth, enough)
        return max(enough, growth_to_exclude(self.estimate, self.bootstrap, mean) or 1)

    def _last_plausible(self, bound: float) -> float:
        plausible, rejected = self.estimate, bound
        for _ in range(30):
            mean = (plausible + rejected) / 2
            plausible, rejected = (plausible, mean) if self._rejects(mean) else (mean, rejected)
        return rejected

    def _rejects(self, mean: float, growth: float = 1.0) -> bool:
        """The score test, with the variance of the likeliest distribution that has this mean.

        That distribution weighs a cluster by 1 / (1 + λ·excess), and gives any weight left over to an
        unseen cluster at the bound. Its statistic works out as z² = λ·Σ excess, so it is enough to ask
        whether the likelihood is still rising at the λ that would just reject.
        """
        excess = self.totals - mean * self.sizes
        total = growth * float(self.counts @ excess)
        if total == 0:
            return False
        tilt = Z**2 / total
        unseen = self._usual_size * (self.bounds[total < 0] - mean)
        weights = 1 + tilt * excess
        if 1 + tilt * unseen <= 0 or weights.min() <= 0:
            return False
        return float(self.counts @ (excess / weights)) * total > 0

    @cached_property
    def _usual_size(self) -> float:
        """The size of the cluster that the average example is in."""
        return float(self.counts @ self.sizes**2 / (self.counts @ self.sizes))


def growth_to_exclude(estimate: float, interval: Interval, value: float) -> float | None:
    """The same for any interval that narrows with the square root of the examples."""
    reach, gap = interval[value > estimate] - estimate, value - estimate
    return (reach / gap) ** 2 if reach**2 < HOPELESS * gap**2 else None
