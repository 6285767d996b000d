"""Turns outcomes into losses between 0 and 1, against levels from the baseline's earlier answers."""

import numpy as np
from msgspec import Struct, field

from litecanary.analysis.evidence.sessions import BILLED_LOSSES
from litecanary.analysis.evidence.stream import StreamStats
from litecanary.config.metrics import BILLED_COST, METRICS, RATES, Metric
from litecanary.config.policy import ChecksConfig, LatencyConfig
from litecanary.models.answers import DEFECT_CODES, DEFECTS

ERRORS, COST, UNCAPPED_COST, LENGTH = "errors", "cost", "uncapped cost", "output_length"
SCORE, COMPLAINTS = FEEDBACK_LOSSES = "score", "complaints"
SESSION_LOSSES = "session cost", "uncapped session cost", "session calls"
LATENCY_MULTIPLES = (1, 2, 4)  # of a latency limit, each with its own loss, for the earlier stages
CAP = 8  # an amount counts for at most this many times the baseline's mean
_SAMPLE, _FEWEST = 600, 10
_MEASURES = ("latency", "first_content", "cost", "tokens", "output_tokens")
_LATENCIES = 2  # the first of them


def latency_loss(name: str, multiple: int) -> str:
    return name if multiple == 1 else f"{name} x{multiple}"


def _losses_of(metric: Metric) -> list[str]:
    if metric.kind == "latency":
        return [latency_loss(metric.name, multiple) for multiple in LATENCY_MULTIPLES]
    return [COST, UNCAPPED_COST] if metric.kind == "cost" else [metric.name]


# The rates come first, and errors first among them: slices and the recent window keep only those rows.
OUTCOME_LOSSES = [loss for metric in dict.fromkeys((*RATES, *METRICS)) for loss in _losses_of(metric)]
OUTCOME_LOSSES += [*BILLED_LOSSES, *SESSION_LOSSES, *DEFECTS]
_ROW = {loss: row for row, loss in enumerate(OUTCOME_LOSSES)}
_DEFECT_CODES = np.array(list(DEFECT_CODES.values()), float)[:, None]


class BaselineLevels(Struct):
    """Each arm's latest values of each measure, and the baseline's level as of the last `update`."""

    samples: dict[str, list[np.ndarray]] = field(default_factory=dict)
    levels: dict[str, float] = field(default_factory=dict)
    began: float | None = None
    warm: bool = False

    def losses(
        self, checks: ChecksConfig, columns: dict[str, np.ndarray], baseline_levels: np.ndarray
    ) -> np.ndarray:
        """`levels` has a column for each request: the levels of its bucket."""
        failed, candidate = columns["failed"] != 0, (columns["candidate"] != 0).astype(float)
        levels = dict(zip(_MEASURES, baseline_levels, strict=True))
        losses = np.full((len(OUTCOME_LOSSES), len(failed)), np.nan)
        for metric in RATES:
            if metric.column in columns:
                losses[_ROW[metric.name]] = columns[metric.column]
        if (defect := columns.get("defect")) is not None:
            losses[-len(DEFECTS) :] = (defect == _DEFECT_CODES) + 0 * defect  # NaN stays
        for name, check in (("latency", checks.latency), ("first_content", checks.first_content)):
            if name in columns:
                rows = slice(_ROW[name], _ROW[name] + len(LATENCY_MULTIPLES))
                losses[rows] = _excess(check, columns[name], candidate, levels[name])
        if (spend := self.spend) in columns:
            allowed = CAP * levels[spend] * (1 + checks.cost.max_increase * candidate)
            losses[_ROW[UNCAPPED_COST]] = np.minimum(columns[spend] / allowed, 1e9)
            losses[_ROW[COST]] = np.minimum(losses[_ROW[UNCAPPED_COST]], 1)
            if spend == "cost" and BILLED_COST in columns:
                billed = np.minimum(columns[BILLED_COST] / (allowed * self.billed_share), 1e9)
                losses[[_ROW[name] for name in BILLED_LOSSES]] = np.minimum(billed, 1), billed
        if "output_tokens" in columns:
            losses[_ROW[LENGTH]] = np.minimum(columns["output_tokens"] / (CAP * levels["output_tokens"]), 1)
        if np.count_nonzero(failed):
            losses[:, failed.nonzero()[0]] = np.nan  # a call that fails at once is not a fast, cheap answer
        losses[_ROW[ERRORS]] = failed
        return losses

    @property
    def spend(self) -> str:
        """The measure that stands for cost."""
        return "cost" if self.levels.get("cost") else "tokens"

    @property
    def billed_share(self) -> float:
        """The baseline's bill, as a share of its cost at list prices."""
        listed = self.levels.get("cost")
        return max(self.levels.get(BILLED_COST, listed) / listed, 0.01) if listed else 1.0

    def sample(self, columns: dict[str, np.ndarray], fair: np.ndarray) -> None:
        if self.began is None:
            self.began = float(columns["started"][0])
        answered = fair & (columns["failed"] == 0)
        candidate = answered & (columns["candidate"] != 0)
        both = (answered ^ candidate).nonzero()[0], candidate.nonzero()[0]
        arms = [(arm, rows) for arm, rows in enumerate(both) if len(rows)]
        for name in (*_MEASURES, BILLED_COST):
            if name in columns:
                kept = self.samples.get(name) or self.samples.setdefault(name, [np.zeros(0, np.float32)] * 2)
                for arm, rows in arms:
                    values = columns[name][rows]
                    joined = np.concatenate((kept[arm], values[values == values]), dtype=np.float32)
                    kept[arm] = joined[-_SAMPLE:].copy()

    def values(self, name: str, arm: int) -> np.ndarray:
        return self.samples[name][arm] if name in self.samples else np.zeros(0)

    def update(self, checks: ChecksConfig) -> None:
        quantiles = {"latency": checks.latency.quantile, "first_content": checks.first_content.quantile}
        for name, (baseline, _) in self.samples.items():
            if len(baseline) < _FEWEST:
                continue
            if name in quantiles:
                self.levels[name] = quantile(baseline, quantiles[name])
            else:
                self.levels[name] = float(baseline.sum()) / len(baseline)

    def assign_to(self, stats: StreamStats) -> None:
        """Fixes the levels for the newest bucket, if it is still empty.

        They go by when a request started. By when it ended, a slower version would meet later levels.
        """
        buckets, horizon = stats.buckets, stats.arrival_delay.horizon()
        # At first only the quick answers are in, and they make a false level.
        self.warm = self.warm or not horizon or float(buckets.newest.max()) - (self.began or 0.0) >= horizon
        if not self.warm:
            return
        levels = np.array([self.levels.get(name, np.nan) for name in _MEASURES])
        levels[_LATENCIES:][levels[_LATENCIES:] == 0] = np.nan
        if buckets.newest[buckets.used - 1] == -np.inf:
            buckets.baseline_levels[:, buckets.used - 1] = levels
        if not horizon:  # nothing is in flight, so buckets without levels can take them too
            np.copyto(buckets.baseline_levels, levels[:, None], where=np.isnan(buckets.baseline_levels))


def quantile(values: np.ndarray, share: float) -> float:
    rank = min(max(int(share * len(values)), 0), len(values) - 1)
    return float(np.partition(values, rank)[rank])


_MULTIPLES = np.array(LATENCY_MULTIPLES, dtype=float)[:, None]


def _excess(
    check: LatencyConfig, seconds: np.ndarray, candidate: np.ndarray, level: np.ndarray
) -> np.ndarray:
    """Whether each latency is over the level, after the candidate's is shrunk by what it is allowed."""
    allowed, slack = 1 + check.max_increase * _MULTIPLES * candidate, check.slack * candidate
    return slowness(check, np.minimum(seconds / allowed, seconds - slack), level)


def slowness(check: LatencyConfig, seconds: np.ndarray, level: np.ndarray) -> np.ndarray:
    # A narrow ramp, not a step: with a step, constant latencies would never be told from the limit.
    width = np.maximum(level * (min(check.max_increase, 0.2) / 2), max(check.slack, 1e-6))
    return np.asarray(np.minimum(np.maximum((seconds - level) / width + 0.5, 0), 1))
