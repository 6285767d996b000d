"""Every check of a rollout's policy, on pairs. It has no I/O, so simulations run it too."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from litecanary.analysis.checks.base import (
    GUARDRAIL_BEYOND,
    GUARDRAIL_SHARE,
    SIGNAL_BEYOND,
    SIGNALS_SHARE,
    SLICES_SHARE,
)
from litecanary.analysis.checks.behaviour import SHARE
from litecanary.analysis.enforcement import slice_check_name
from litecanary.analysis.evidence.traits import UNSEEN, LengthRange, new_traits, trait_losses
from litecanary.analysis.paired_differences import PairedTest
from litecanary.common.wording import no_price
from litecanary.config.metrics import BILL_CHECKS, METRICS, RATES, Metric
from litecanary.config.policy import JUDGE_SIGNAL, Mode, Policy
from litecanary.lifecycle.trades import TRADED
from litecanary.models.answers import BEHAVIOUR, TRAITS
from litecanary.models.check_result import CheckResult, Verdict
from litecanary_gate.comparison.measures import AllOf, Measure, Quality, Rate, Unprovable
from litecanary_gate.comparison.ratios import LatencyRatio, Length, MeanRatio
from litecanary_gate.comparison.trait_shares import TraitShares

QUALITY = "quality"
RETIMED_SHARE = 0.2  # of latency's error rates, kept for the pairs' second timings
LIVE_ONLY = "these pairs cannot show it, so the live stages check it"


@dataclass
class PairTable:
    """The pairs in their random order, with a cluster's pairs together."""

    columns: dict[str, np.ndarray]  # by the names of Outcomes: pair, version. NaN is not measured
    labels: np.ndarray  # 1 where the candidate is worse, -1 where better, 0 for a tie, NaN for no label yet
    clusters: np.ndarray = field(default_factory=lambda: np.zeros(0, int))  # rising; by default one a pair
    slices: dict[str, np.ndarray] = field(
        default_factory=dict
    )  # which pairs are in each slice that has requests
    retimed: np.ndarray = field(default_factory=lambda: np.zeros((0, 2)))  # the first pairs' second latencies

    def __post_init__(self) -> None:
        if not len(self.clusters):
            self.clusters = np.arange(len(self.labels))

    @cached_property
    def _failures(self) -> np.ndarray:
        failed = self.columns.get("failed", np.zeros((len(self.labels), 2)))
        return np.asarray(failed[:, 0] * 1.0 + failed[:, 1])

    @property
    def answered(self) -> np.ndarray:
        return np.asarray(self._failures == 0)

    def measured(self, column: str, among: np.ndarray | bool = True) -> tuple[np.ndarray, np.ndarray]:
        """Both versions' values, and their clusters. A call that both fail, as in an outage, says nothing."""
        values = self.columns[column].astype(float, copy=False)
        usable = self._failures < 2 if column == "failed" else self.answered
        rows = usable & among & ~np.isnan(values[:, 0] + values[:, 1])
        return values[rows], self.clusters[rows]

    def timed_twice(self) -> tuple[np.ndarray, np.ndarray]:
        """Both latencies of the retimed pairs. They share a cluster: a repeat is no new request."""
        count = len(self.retimed)
        values = np.stack((self.columns["latency"][:count], self.retimed), 1).reshape(-1, 2)
        rows = self.answered[:count].repeat(2) & ~np.isnan(values.sum(1))
        return values[rows], self.clusters[:count].repeat(2)[rows]


@dataclass
class Assessment:
    policy: Policy
    pairs: PairTable
    candidates: int = 1  # compared at once: they share the policy's error rates

    @cached_property
    def enforced(self) -> dict[str, Measure]:
        return {measure.name: measure for measure in self._measures("enforce") if not _is_live_only(measure)}

    @property
    def verdict(self) -> Verdict:
        verdicts = {measure.verdict for measure in self.enforced.values()}
        return next((v for v in (Verdict.BLOCK, Verdict.INCONCLUSIVE) if v in verdicts), Verdict.PASS)

    @property
    def settled(self) -> list[str]:
        return [name for name, measure in self.enforced.items() if measure.verdict is Verdict.PASS]

    @property
    def is_rejected(self) -> bool:
        """Blocked on more than a trade, which is worth measuring to its end."""
        return any(m.verdict is Verdict.BLOCK and m.name not in TRADED for m in self.enforced.values())

    @cached_property
    def open_measures(self) -> list[Measure]:
        """What more pairs or labels are wanted for, a slice's parts one by one."""
        wanted = [] if self.is_rejected else [one for one in self.enforced.values() if one.is_open]
        return [part for one in wanted for part in _parts(one) if part.is_open]

    @cached_property
    def wanted_labels(self) -> frozenset[str]:
        """The checks that wait for labels: quality, or single slices."""
        return frozenset(
            name
            for name, measure in self.enforced.items()
            if any(isinstance(part, Quality) and part.is_open for part in _parts(measure))
            and not self.is_rejected
        )

    def checks(self) -> list[CheckResult]:
        live_only = [measure for measure in self._measures("enforce") if _is_live_only(measure)]
        reported = [replace(one.result(), enforced=False) for one in (*self._measures("watch"), *live_only)]
        return [measure.result() for measure in self.enforced.values()] + reported

    def _measures(self, mode: Mode) -> Iterator[Measure]:
        checks = self.policy.checks
        if self.quality_mode == mode:
            slices_share = SLICES_SHARE if checks.slices.names else 0
            test = self._test(self.quality_margin, SIGNAL_BEYOND, SIGNALS_SHARE - slices_share)
            yield self._quality(test, self.pairs.answered)
        yield from (self._metric(metric) for metric in METRICS if checks.of(metric).mode == mode)
        # Traits show a change but not its direction, so quality decides wherever it is checked.
        is_overruled = checks.behaviour.mode == "enforce" and self.quality_mode == "enforce"
        if ("watch" if is_overruled else checks.behaviour.mode) == mode:
            yield self.behaviour
        if checks.slices.mode == mode:
            yield from (self._slice(name) for name in checks.slices.names)
        # A replay meets a cold cache, holds no whole session, and gets no feedback from the application.
        modes = {name: checks.mode_of(name) for name in BILL_CHECKS}
        modes |= {name: signal.mode for name, signal in checks.signals.items()}
        yield from (Unprovable(name, LIVE_ONLY) for name, own in modes.items() if own == mode)

    @property
    def quality_mode(self) -> Mode:
        return "enforce" if self.policy.judge else self.policy.checks.quality.mode

    @property
    def quality_margin(self) -> float:
        signals = self.policy.signals
        return min(signals[name].margin for name in (QUALITY, JUDGE_SIGNAL) if name in signals)

    def _test(self, margin: float, beyond: float, worse: float, share: float = 1.0) -> PairedTest:
        false_block = share * self.policy.false_rollback / self.candidates
        false_pass = share * self.policy.false_promotion / self.candidates
        return PairedTest(margin, false_pass, beyond * false_block, worse * false_block)

    def _quality(self, test: PairedTest, among: np.ndarray) -> Quality:
        return Quality(QUALITY, test, self.pairs.labels[among], self.pairs.clusters[among])

    def _metric(self, metric: Metric) -> Measure:
        name, settings = metric.name, self.policy.checks.of(metric)
        if metric.column not in self.pairs.columns:
            return Unprovable(name, LIVE_ONLY)
        values, clusters = self.pairs.measured(metric.column)
        if metric.kind == "rate":
            return Rate(
                name, self._test(settings.margin, GUARDRAIL_BEYOND, GUARDRAIL_SHARE), values, clusters
            )
        if metric.kind == "latency":
            return self._latency(metric)
        test = self._test(0.0, GUARDRAIL_BEYOND, 0.0)
        if metric.kind == "cost":
            return self._cost(metric, test)
        return self._length(metric, test)

    def _latency(self, metric: Metric) -> Measure:
        """A tail is a few noisy calls, so where one timing of each pair leaves it open, two are averaged."""
        settings = self.policy.checks.of(metric)

        def ratio(share: float, values: np.ndarray, clusters: np.ndarray) -> Measure:
            test = self._test(0.0, GUARDRAIL_BEYOND, 0.0, share)
            return LatencyRatio(metric.name, test, values, clusters, settings.max_increase, "s", settings)

        once = ratio(1 - RETIMED_SHARE, *self.pairs.measured(metric.column))
        twice = ratio(RETIMED_SHARE, *self.pairs.timed_twice())
        return twice if once.is_open and not twice.is_open else once

    def _cost(self, metric: Metric, test: PairedTest) -> Measure:
        limit = self.policy.checks.of(metric).max_increase
        is_priced = (self.pairs.columns[metric.column][self.pairs.answered] > 0).any(0)
        if is_priced.all() or not self.pairs.answered.any():
            return MeanRatio(metric.name, test, *self.pairs.measured(metric.column), limit, "$")
        if is_priced.any():
            return Unprovable(metric.name, no_price("candidate" if is_priced[0] else "baseline"))
        if "tokens" in self.pairs.columns and len((tokens := self.pairs.measured("tokens"))[0]):
            return MeanRatio(metric.name, test, *tokens, limit, "tokens")
        return Unprovable(metric.name, LIVE_ONLY)

    def _length(self, metric: Metric, test: PairedTest) -> Measure:
        settings, (values, clusters) = self.policy.checks.of(metric), self.pairs.measured(metric.column)
        if not len(values) and self.pairs.answered.any():
            return Unprovable(metric.name, LIVE_ONLY)
        longer = MeanRatio("longer", test, values, clusters, settings.max_increase, "tokens")
        swapped = values[:, ::-1], clusters, 1 / (1 - settings.max_decrease) - 1
        return Length(metric.name, [longer, MeanRatio("shorter", test, *swapped, "tokens")])

    def _slice(self, name: str) -> Measure:
        checks, check = self.policy.checks, slice_check_name(name)
        if name not in self.pairs.slices:
            return Unprovable(check, LIVE_ONLY)
        among = self.pairs.slices[name]
        share = SLICES_SHARE / (len(checks.slices.names) * (len(RATES) + 1))
        test = self._test(checks.slices.margin, 2 * share, share)
        parts: list[Measure] = [
            Rate(metric.name, test, *self.pairs.measured(metric.column, among))
            for metric in RATES
            if checks.of(metric).mode == "enforce" and metric.column in self.pairs.columns
        ]
        if self.quality_mode == "enforce":
            parts.insert(0, self._quality(test, among & self.pairs.answered))
        return AllOf(check, parts) if parts else Unprovable(check, LIVE_ONLY)

    @cached_property
    def behaviour(self) -> Measure:
        settings = self.policy.checks.behaviour
        if "traits" not in self.pairs.columns:
            return Unprovable(BEHAVIOUR, LIVE_ONLY)
        (traits, clusters), (characters, _) = map(self.pairs.measured, ("traits", "characters"))
        lengths = LengthRange()
        lengths.add(characters[:, 0])
        lengths.update()
        bits = lengths.bits(traits, characters)
        names = [UNSEEN, *(n for n in new_traits(bits, []) if TRAITS[n].aspect not in settings.expected)]
        test = self._test(settings.margin, SHARE / (2 * len(names)), 0.0)
        losses = trait_losses(names, bits, np.array(True))
        return TraitShares(
            BEHAVIOUR, [Rate(n, test, v, clusters) for n, v in zip(names, losses, strict=True)]
        )


def _parts(measure: Measure) -> list[Measure]:
    return list(measure.parts) if isinstance(measure, AllOf) else [measure]


def _is_live_only(measure: Measure) -> bool:
    return isinstance(measure, Unprovable) and measure.reason == LIVE_ONLY
