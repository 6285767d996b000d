"""Sums over the shadow stage's pairs."""

import numpy as np
from msgspec import Struct

from litecanary.analysis.evidence.names import reindex
from litecanary.analysis.observations import Pairs
from litecanary.config.metrics import PAIRED_METRICS
from litecanary.config.policy import JUDGE_SIGNAL

DIFFERING = "differing answers"  # the judge's measure at its worst: every answer that differs is a loss
PAIRED = [*(metric.name for metric in PAIRED_METRICS), JUDGE_SIGNAL, DIFFERING]
SESSION_SLOTS = 2048  # sessions that share one count as one, which only weakens the evidence


class PairSums(Struct):
    """For each measure in `names`. A pair's loss is (candidate - baseline + 1) / 2.

    The pairs of one session are one observation, their mean, and are kept apart in `sessions`.
    """

    names: list[str]
    moments: np.ndarray  # measure, moment
    totals: np.ndarray  # measure, arm
    seen: int = 0
    extra_failures: float = 0.0  # a moving average of the candidate's, less the baseline's
    both_failures: float = 0.0
    unjudged: int = 0  # answered pairs since the last judged one
    half_judged: tuple[int, int] = (0, 0)  # pairs where only this arm's score is missing
    sessions: np.ndarray | None = None  # measure; the count, then each arm's sum; slot
    ties: int = 0
    counted_ties: int = 0
    differing: int = 0
    judged: int = 0  # of those that differ

    @classmethod
    def empty(cls) -> "PairSums":
        return cls(PAIRED, np.zeros((len(PAIRED), 3)), np.zeros((len(PAIRED), 2)))

    def keep_current_metrics(self) -> None:
        self.moments, self.totals = (
            reindex(sums, 0, self.names, PAIRED) for sums in (self.moments, self.totals)
        )
        if self.sessions is not None:
            self.sessions = reindex(self.sessions, 0, self.names, PAIRED)
        self.names = PAIRED

    def moments_of(self, name: str) -> np.ndarray:
        return np.asarray(self.moments[self.names.index(name)] + _moments(self._session_means(name), True))

    def _session_means(self, name: str) -> np.ndarray:
        """Session, arm."""
        if self.sessions is None:
            return np.zeros((0, 2))
        sums = self.sessions[self.names.index(name)]
        used = sums[:, sums[0] > 0]
        return np.asarray((used[1:] / used[0]).T)

    def means(self, name: str) -> tuple[int, float, float]:
        """The number of observations, and each version's mean."""
        count = int(self.moments_of(name)[0])
        totals = self.totals[self.names.index(name)] + self._session_means(name).sum(0)
        baseline, candidate = (totals / max(count, 1)).tolist()
        return count, baseline, candidate

    def add(self, pairs: Pairs) -> None:
        failed = pairs.column("failed") > 0
        answered, both = ~(failed[:, 0] | failed[:, 1]), failed[:, 0] & failed[:, 1]
        differs = answered & ~pairs.equal
        self._note_labels(np.isnan(pairs.column("score")[differs]))
        losses = np.where(differs[:, None], 1 - pairs.column("score"), np.nan)
        losses[self._ties_to_count(answered & pairs.equal)] = 0
        at_worst = np.column_stack((np.zeros(len(pairs)), differs))
        values = np.array([*(pairs.column(metric.column) for metric in PAIRED_METRICS), losses, at_worst])
        values[1:, ~answered] = np.nan
        values[0, both] = np.nan  # an outage counts for nothing
        known = ~np.isnan(values).any(2)
        values[~known] = 0
        alone = pairs.unit == 0
        self.moments += _moments(values[:, alone], known[:, alone])
        self.totals += values[:, alone].sum(1)
        if not alone.all():
            if self.sessions is None:
                self.sessions = np.zeros((len(self.names), 3, SESSION_SLOTS))
            sums = np.concatenate((known[..., None], values), axis=2)[:, ~alone]
            np.add.at(self.sessions.T, pairs.unit[~alone] % SESSION_SLOTS, sums.transpose(1, 2, 0))
        self.seen += len(pairs)
        self.extra_failures = _moving(self.extra_failures, failed @ np.array((-1, 1)), 50)
        self.both_failures = _moving(self.both_failures, both, 5)

    def _note_labels(self, missing: np.ndarray) -> None:
        """Which scores are missing, of pairs whose answers differ."""
        judged = np.flatnonzero(~missing.any(1))
        self.differing, self.judged = self.differing + len(missing), self.judged + len(judged)
        self.unjudged = int(len(missing) - judged[-1] - 1 if len(judged) else self.unjudged + len(missing))
        baseline, candidate = (missing & ~missing[:, ::-1]).sum(0).tolist()
        self.half_judged = (self.half_judged[0] + baseline, self.half_judged[1] + candidate)

    def _ties_to_count(self, ties: np.ndarray) -> np.ndarray:
        """The same share of them as of the other pairs has a label. More would water down each loss."""
        self.ties += int(ties.sum())
        due = self.ties * self.judged // self.differing if self.differing else self.ties
        counted = np.flatnonzero(ties)[: max(due - self.counted_ties, 0)]
        self.counted_ties += len(counted)
        return counted


def _moments(values: np.ndarray, known: np.ndarray | bool) -> np.ndarray:
    """Of the pairs' losses. The last two axes of `values` are the pair and the arm."""
    loss = (values[..., 1] - values[..., 0] + 1) / 2 * known
    return np.stack(((np.ones_like(loss) * known).sum(-1), loss.sum(-1), (loss * loss).sum(-1)), axis=-1)


def _moving(average: float, values: np.ndarray, span: int) -> float:
    kept = 1 - 1 / span
    return float(average * kept ** len(values) + values[::-1] @ kept ** np.arange(len(values)) / span)
