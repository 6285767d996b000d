"""Sums over the shadow stage's pairs."""

import numpy as np
from msgspec import Struct

from litecanary.analysis.evidence.names import reindex
from litecanary.analysis.observations import Pairs
from litecanary.config.metrics import PAIRED_METRICS
from litecanary.config.policy import JUDGE_SIGNAL

PAIRED = [*(metric.name for metric in PAIRED_METRICS), JUDGE_SIGNAL]


class PairSums(Struct):
    """For each measure in `names`. A pair's loss is (candidate - baseline + 1) / 2."""

    names: list[str]
    moments: np.ndarray  # measure, moment
    totals: np.ndarray  # measure, arm
    seen: int = 0
    extra_failures: float = 0.0  # a moving average of the candidate's, less the baseline's
    both_failures: float = 0.0
    unjudged: int = 0  # answered pairs since the last judged one
    half_judged: tuple[int, int] = (0, 0)  # pairs where only this arm's score is missing

    @classmethod
    def empty(cls) -> "PairSums":
        return cls(PAIRED, np.zeros((len(PAIRED), 3)), np.zeros((len(PAIRED), 2)))

    def keep_current_metrics(self) -> None:
        self.moments, self.totals = (
            reindex(sums, 0, self.names, PAIRED) for sums in (self.moments, self.totals)
        )
        self.names = PAIRED

    def moments_of(self, name: str) -> np.ndarray:
        return self.moments[self.names.index(name), :]

    def means(self, name: str) -> tuple[int, float, float]:
        """The number of pairs, and each version's mean."""
        count = int(self.moments_of(name)[0])
        baseline, candidate = (self.totals[self.names.index(name)] / max(count, 1)).tolist()
        return count, baseline, candidate

    def add(self, pairs: Pairs) -> None:
        values = np.array(
            [*(pairs.column(metric.column) for metric in PAIRED_METRICS), 1 - pairs.column("score")]
        )
        failed = pairs.column("failed") > 0
        answered, both = ~(failed[:, 0] | failed[:, 1]), failed[:, 0] & failed[:, 1]
        values[1:, ~answered] = np.nan
        values[0, both] = np.nan  # an outage counts for nothing
        known = ~np.isnan(values).any(2)
        values[~known] = 0
        loss = (values[..., 1] - values[..., 0] + 1) / 2 * known
        self.moments += np.stack((known.sum(1), loss.sum(1), (loss * loss).sum(1)), axis=1)
        self.totals += values.sum(1)
        self.seen += len(pairs)
        self.extra_failures = _moving(self.extra_failures, failed @ np.array((-1, 1)), 50)
        self.both_failures = _moving(self.both_failures, both, 5)
        judged = np.flatnonzero(known[self.names.index(JUDGE_SIGNAL)])
        self.unjudged = int(
            answered[judged[-1] + 1 :].sum() if len(judged) else self.unjudged + answered.sum()
        )
        missing = np.isnan(pairs.column("score")[answered])
        baseline, candidate = (missing & ~missing[:, ::-1]).sum(0).tolist()
        self.half_judged = (self.half_judged[0] + baseline, self.half_judged[1] + candidate)


def _moving(average: float, values: np.ndarray, span: int) -> float:
    kept = 1 - 1 / span
    return float(average * kept ** len(values) + values[::-1] @ kept ** np.arange(len(values)) / span)
