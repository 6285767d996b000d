"""How often the gate passes a candidate that is exactly at a limit: `python -m benchmarks.gate_accuracy`."""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
from numpy.random import Generator

from litecanary.models.check_result import Verdict
from litecanary_gate import GatePolicy, Report, Results, gate
from litecanary_gate.analysis import intervals

MARGIN = GatePolicy().margin
SIZES = (30, 50, 100, 200, 500, 1_000, 3_000)

Columns = dict[str, Any]
Workload = Callable[[Generator, int], tuple[Columns, Columns]]


def pass_fail(random: Generator, size: int, rate: float, gains: float) -> tuple[Columns, Columns]:
    """The candidate wins `gains` of the examples, and loses a margin more than that."""
    draw = random.random(size)
    baseline = draw < rate
    candidate = (draw >= gains + MARGIN) & (draw < rate + gains)
    return {"scores": baseline * 1.0}, {"scores": candidate * 1.0}


def rare_collapse(random: Generator, size: int) -> tuple[Columns, Columns]:
    """Graded scores near 0.9, which now and then fall to 0."""
    baseline, candidate = random.beta(45, 5, (2, size))
    return {"scores": baseline}, {"scores": candidate * (random.random(size) >= MARGIN / 0.9)}


def graded_shift(random: Generator, size: int) -> tuple[Columns, Columns]:
    baseline, candidate = (random.beta(4 * mean, 4 * (1 - mean), size) for mean in (0.8, 0.8 - MARGIN))
    return {"scores": baseline}, {"scores": candidate}


def whole_clusters(random: Generator, size: int) -> tuple[Columns, Columns]:
    """Documents of uneven length, on which the candidate fails every question or none."""
    document = np.repeat(np.arange(size), random.integers(1, 10, size))[:size]
    labels = {"cluster": document.astype(str).tolist()}
    return {"scores": np.ones(size), "labels": labels}, {
        "scores": (random.random(size) >= MARGIN)[document] * 1.0
    }


def flattering_judge(random: Generator, size: int) -> tuple[Columns, Columns]:
    """It passes a third of the candidate's bad answers and few of the baseline's. A fifth is audited."""
    arms = pass_fail(random, size, rate=0.8, gains=0.05)
    for arm, false_pass in zip(arms, (0.05, 0.33), strict=True):
        truth = arm["scores"]
        arm["scores"] = (random.random(size) < np.where(truth, 0.97, false_pass)) * 1.0
        arm["audit"] = np.where(np.arange(size) < size // 5, truth, np.nan)
    return arms


def at_floor(random: Generator, size: int, floor: float) -> tuple[Columns, Columns]:
    return {"scores": np.ones(size)}, {"scores": (random.random(size) < floor) * 1.0}


def dearer(random: Generator, size: int, measure: str, factor: float) -> tuple[Columns, Columns]:
    """Skewed amounts, of which a part belongs to the example and a part to the call."""
    baseline, candidate = random.lognormal(0, 0.6, size) * random.lognormal(0, 0.25, (2, size))
    return {"scores": np.ones(size), measure: baseline}, {
        "scores": np.ones(size),
        measure: candidate * factor,
    }


# Name: the workload, the check that is at its limit, and the floor.
WORKLOADS: dict[str, tuple[Workload, str, float | None]] = {
    "pass/fail, perfect baseline": (partial(pass_fail, rate=1.0, gains=0.0), "overall", None),
    "pass/fail, baseline 99%": (partial(pass_fail, rate=0.99, gains=0.005), "overall", None),
    "pass/fail, baseline 80%": (partial(pass_fail, rate=0.8, gains=0.08), "overall", None),
    "graded, rare collapse": (rare_collapse, "overall", None),
    "graded, even shift": (graded_shift, "overall", None),
    "whole clusters fail": (whole_clusters, "overall", None),
    "biased judge, audited": (flattering_judge, "overall", None),
    "floor of 75%": (partial(at_floor, floor=0.75), "floor", 0.75),
    "floor of 95%": (partial(at_floor, floor=0.95), "floor", 0.95),
    "cost +10%": (partial(dearer, measure="cost", factor=1.10), "cost", None),
    "latency +15%": (partial(dearer, measure="latency", factor=1.15), "latency", None),
}


def passed(report: Report, name: str) -> bool:
    return any(check.name == name and check.verdict is Verdict.PASS for check in report.checks)


def false_passes(name: str, size: int, runs: int, seed: int = 0) -> float:
    workload, check, floor = WORKLOADS[name]
    random, policy = np.random.default_rng([seed, size]), GatePolicy(floor=floor)
    ids = [f"{number:05}" for number in range(size)]
    passes = 0
    for _ in range(runs):
        baseline, candidate = (Results(system=name, ids=ids, **columns) for columns in workload(random, size))
        # The bootstrap is most of the work and can only widen an interval: try first without it.
        with patch.object(intervals, "resampled_totals", lambda kinds, counts, _: (counts @ kinds)[None]):
            hopeful = passed(gate(baseline, candidate, policy), check)
        passes += hopeful and passed(gate(baseline, candidate, policy), check)
    return passes / runs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2_000, help="simulated runs per figure")
    parser.add_argument("--only", default="", help="only the workloads whose name has this in it")
    options = parser.parse_args()
    print(
        f"| False PASS in {options.runs:,} runs, by examples | {' | '.join(f'{size:,}' for size in SIZES)} |"
    )
    print("|---|" + "--:|" * len(SIZES))
    for name in WORKLOADS:
        if options.only in name:
            rates = (f"{false_passes(name, size, options.runs):.1%}" for size in SIZES)
            print(f"| {name} | {' | '.join(rates)} |", flush=True)


if __name__ == "__main__":
    main()
