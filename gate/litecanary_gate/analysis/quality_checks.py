"""The checks on scores: the floor, the overall loss, each slice, and the must-pass cases."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from msgspec.structs import replace

from litecanary.models.check_result import CheckResult, Verdict
from litecanary_gate.analysis.findings import Finding, at_least, unsettled
from litecanary_gate.analysis.intervals import Mean
from litecanary_gate.analysis.judge_audit import corrected
from litecanary_gate.analysis.pairing import ArmResults, PairedResults
from litecanary_gate.policy import GatePolicy
from litecanary_gate.results import Floats, Indices
from litecanary_gate.text import some


@dataclass(frozen=True)
class _Scores:
    """One arm, per example."""

    judged: Floats
    corrections: Floats | None  # trusted less judged, where there is an audit
    forfeited: Floats  # what its failed calls could have added

    @classmethod
    def of(cls, arm: ArmResults) -> Self:
        run = arm.results
        forfeited = (1 - run.scores) * (False if run.errors is None else run.errors)
        corrections = None if run.audit is None else arm.mean(run.audit - run.scores)
        return cls(arm.mean(run.scores), corrections, arm.mean(forfeited))

    def values(self, examples: Indices) -> tuple[Floats, float] | None:
        """The values to average, and the most examples that one of them represents."""
        if self.corrections is None:
            return self.judged[examples], 1.0
        return corrected(self.judged[examples], self.corrections[examples])


def quality_findings(pairs: PairedResults, policy: GatePolicy) -> Iterator[Finding]:
    arms = _Scores.of(pairs.baseline), _Scores.of(pairs.candidate)
    everything = np.flatnonzero(pairs.scored)
    if policy.floor is not None:
        yield Finding(_floor(arms[1], everything, pairs, policy.floor))
    yield _loss("overall", arms, everything, pairs, policy.margin)
    if pairs.must_pass.any():
        yield Finding(_must_pass(pairs, policy.must_pass_score))
    for name, examples in pairs.slices.items():
        yield _loss(f"slice {name}", arms, examples, pairs, policy.slice_margin, policy.min_slice_size)


def _loss(
    name: str,
    arms: tuple[_Scores, _Scores],
    examples: Indices,
    pairs: PairedResults,
    margin: float,
    fewest: int = 0,
) -> Finding:
    size, clusters = len(examples), pairs.clusters_of(examples)
    check = CheckResult(
        name=name, verdict=Verdict.INCONCLUSIVE, limit=-margin, counts={"baseline": size, "candidate": size}
    )
    baseline, candidate = (arm.values(examples) for arm in arms)
    if baseline is None or candidate is None:
        return Finding(replace(check, detail="the judge is not audited here: add trusted labels"))
    weight = max(baseline[1], candidate[1])
    differences = candidate[0] - baseline[0]
    observed = cautious = Mean.of(differences, (-weight, weight), clusters)
    if (forfeited := arms[0].forfeited[examples]).any():
        # An outage during the baseline's run must not make the candidate look better.
        cautious = Mean.of(differences - forfeited, (-weight, weight), clusters)
    interval = max(cautious.interval[0], -1.0), min(observed.interval[1], 1.0)
    check = replace(
        check,
        verdict=at_least(-margin, interval),
        estimate=float(np.clip(observed.estimate, -1, 1)),
        interval=interval,
        baseline=_share(baseline[0].mean()),
        candidate=_share(candidate[0].mean()),
    )
    if check.verdict is Verdict.BLOCK:
        return Finding(replace(check, detail="credibly worse than the baseline by more than the margin"))
    if check.verdict is Verdict.PASS and size >= fewest:
        return Finding(check)
    terms = ("" if clusters is None else ", in new clusters,") + (
        "" if arms[1].corrections is None else " with the same share audited"
    )
    if observed.estimate < -margin:
        return unsettled(check, observed.growth_to_exclude(-margin), Verdict.BLOCK, terms)
    if cautious.estimate < -margin:
        return Finding(replace(check, detail="the baseline's failed calls could hide a loss: run them again"))
    if size < fewest:
        check = replace(check, detail=f"a slice of fewer than {fewest} examples cannot pass")
    growth = cautious.growth_to_exclude(-margin)
    return unsettled(check, growth and max(growth, fewest / size), Verdict.PASS, terms)


def _floor(candidate: _Scores, examples: Indices, pairs: PairedResults, floor: float) -> CheckResult:
    check = CheckResult(
        name="floor", verdict=Verdict.BLOCK, scale="level", limit=floor, counts={"candidate": len(examples)}
    )
    if (weighted := candidate.values(examples)) is None:
        return replace(check, detail="no paired example has a trusted label")
    values, weight = weighted
    mean = Mean.of(values, (1 - weight, weight), pairs.clusters_of(examples))
    interval, estimate = (_share(mean.interval[0]), _share(mean.interval[1])), _share(mean.estimate)
    check = replace(check, estimate=estimate, candidate=estimate, interval=interval)
    if at_least(floor, interval) is Verdict.PASS:
        return replace(check, verdict=Verdict.PASS)
    if estimate > floor:
        return replace(check, detail="the score is over the floor, but on too few examples to show it")
    return replace(check, detail="the candidate's score does not clear the floor")


def _must_pass(pairs: PairedResults, mark: float) -> CheckResult:
    arm, run = pairs.candidate, pairs.candidate.results
    scores = run.scores if run.audit is None else np.where(np.isnan(run.audit), run.scores, run.audit)
    failed = pairs.ids[pairs.must_pass & (arm.count(scores < mark) > 0)]
    unknown = pairs.ids[pairs.must_pass & ((arm.count() == 0) | (arm.count(np.isnan(scores)) > 0))]
    verdict, detail = Verdict.PASS, ""
    if len(failed):
        verdict, detail = Verdict.BLOCK, f"the candidate fails {some(failed)}"
    elif len(unknown):
        verdict, detail = Verdict.INCONCLUSIVE, f"the candidate has no score for {some(unknown)}"
    return CheckResult(
        name="must_pass",
        verdict=verdict,
        scale="count",
        estimate=len(failed),
        limit=0,
        counts={"candidate": int(pairs.must_pass.sum())},
        detail=detail,
    )


def _share(value: float) -> float:
    return float(np.clip(value, 0, 1))
