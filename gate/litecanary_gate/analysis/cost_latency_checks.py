"""The checks on mean cost and on tail latency."""

from collections.abc import Callable, Iterator
from functools import partial
from math import ceil, log

import numpy as np
from msgspec.structs import replace

from litecanary.config.policy import CostConfig, LatencyConfig
from litecanary.models.check_result import CheckResult, Verdict
from litecanary_gate.analysis import intervals
from litecanary_gate.analysis.findings import Finding, at_least, unsettled
from litecanary_gate.analysis.intervals import TINY, Interval, Mean
from litecanary_gate.analysis.pairing import ArmResults, PairedResults
from litecanary_gate.policy import GatePolicy
from litecanary_gate.results import Floats, Indices

FEWEST_TO_BLOCK = 10
FEWEST_TO_PASS = 30
UNLIKELY_SPEEDUP = 100


def resource_findings(pairs: PairedResults, policy: GatePolicy) -> Iterator[Finding]:
    arms = pairs.baseline, pairs.candidate
    for name, rule, unit in (("cost", policy.cost, "$"), ("latency", policy.latency, "s")):
        rows = [_measured(arm, getattr(arm.results, name)) for arm in arms]
        if rule.mode == "off" or not any((values > 0).any() for values in rows):
            continue
        baseline, candidate = (arm.mean(values) for arm, values in zip(arms, rows, strict=True))
        examples = np.flatnonzero(~np.isnan(baseline + candidate))
        check = CheckResult(
            name=name,
            verdict=Verdict.INCONCLUSIVE,
            scale="relative",
            limit=rule.max_increase,
            unit=unit,
            counts={"baseline": len(examples), "candidate": len(examples)},
            enforced=rule.mode == "enforce",
        )
        if not baseline[examples].any():
            side = "candidate" if np.nansum(baseline) else "baseline"
            advice = f"the {side} has no {name} to compare; record it, or set `{name}: off` in the policy"
            yield Finding(replace(check, detail=advice))
        elif isinstance(rule, CostConfig):
            yield _cost(check, rule, baseline[examples], candidate[examples], pairs.clusters_of(examples))
        else:
            yield _latency(check, policy.latency, pairs, rows, examples)


def _measured(arm: ArmResults, values: Floats | None) -> Floats:
    """Leaves out failed calls, which would make a version look quick and cheap."""
    if values is None:
        return np.full(len(arm.example), np.nan)
    return values if arm.results.errors is None else np.where(arm.results.errors, np.nan, values)


def _cost(
    check: CheckResult, rule: CostConfig, baseline: Floats, candidate: Floats, clusters: Indices | None
) -> Finding:
    values = float(baseline.mean()), float(candidate.mean())
    # Cost has no ceiling, so allow for unseen examples that are free, or cost twice as much as the rest.
    ratio = Mean.of(candidate / values[0], (0, 2 * values[1] / values[0]), clusters, baseline / values[0])
    check = _measures(check, values, ratio.interval, rule.max_increase)
    return _judged(check, int(ratio.counts.sum()), FEWEST_TO_PASS, ratio.growth_to_exclude)


def _latency(
    check: CheckResult, rule: LatencyConfig, pairs: PairedResults, rows: list[Floats], examples: Indices
) -> Finding:
    """Resamples how many calls lie beyond each arm's quantile, and reads the quantile that implies.

    This is Woodruff's method. Unlike sorting every draw, its cost does not grow with the calls.
    """
    paired = np.zeros(len(pairs.ids), bool)
    paired[examples] = True
    ordered: list[Floats] = []
    columns: list[Floats] = []
    for arm, values in zip((pairs.baseline, pairs.candidate), rows, strict=True):
        calls = np.flatnonzero(paired[arm.example] & ~np.isnan(values))
        calls = calls[np.lexsort((arm.example[calls], values[calls]))]
        slow = calls[int(rule.quantile * len(calls)) :]
        ordered.append(values[calls])
        for part in (slow, calls):
            columns.append(np.bincount(arm.example[part], minlength=arm.size)[examples].astype(np.float64))
    kinds, counts = intervals.distinct_rows(intervals.cluster_totals(pairs.clusters_of(examples), *columns))
    totals = intervals.resampled_totals(kinds, counts, kinds[:, 2] - kinds[:, 0])
    whole = counts @ kinds
    shifts = totals[:, ::2] / totals[:, 1::2] - whole[::2] / whole[1::2]
    draws = np.column_stack([_quantile(ordered[arm], rule.quantile + shifts[:, arm]) for arm in (0, 1)])
    baseline, candidate = (float(np.quantile(values, rule.quantile)) for values in ordered)
    if baseline > UNLIKELY_SPEEDUP * candidate:
        doubt = "implausibly quick; were its answers cached, or are the baseline's times in ms?"
        return Finding(
            replace(check, baseline=baseline, candidate=candidate, detail=f"the candidate is {doubt}")
        )
    limit = max(rule.max_increase, rule.slack / max(baseline, TINY))
    # With fewer, every call may well fall short of the true quantile.
    fewest = max(FEWEST_TO_PASS, ceil(log(0.025) / log(rule.quantile)))
    ratios = intervals.middle(draws[:, 1] / np.maximum(draws[:, 0], TINY))
    growth = partial(intervals.growth_to_exclude, candidate / max(baseline, TINY), ratios)
    return _judged(_measures(check, (baseline, candidate), ratios, limit), int(counts.sum()), fewest, growth)


def _quantile(ordered: Floats, levels: Floats) -> Floats:
    return np.asarray(np.interp(levels * (len(ordered) - 1), np.arange(len(ordered)), ordered))


def _measures(check: CheckResult, values: tuple[float, float], ratios: Interval, limit: float) -> CheckResult:
    low, high = ratios[0] - 1, ratios[1] - 1
    return replace(
        check,
        verdict=at_least(-limit, (-high, -low)),
        estimate=values[1] / max(values[0], TINY) - 1,
        interval=(low, high),
        limit=limit,
        baseline=values[0],
        candidate=values[1],
    )


def _judged(
    check: CheckResult, units: int, fewest: int, growth_to_exclude: Callable[[float], float | None]
) -> Finding:
    """Gives INCONCLUSIVE if there are too few independent examples or clusters."""
    limit = check.limit or 0
    over = (check.estimate or 0) > limit
    leaning, fewest = (Verdict.BLOCK, FEWEST_TO_BLOCK) if over else (Verdict.PASS, fewest)
    if check.verdict is not Verdict.INCONCLUSIVE and units >= fewest:
        return Finding(check)
    growth = growth_to_exclude(1 + limit)
    return unsettled(check, None if growth is None else max(growth, fewest / units), leaning)
