"""A comparison on 2,000 past requests, then a day of 500 live ones, under the default policy.

    python -m benchmarks.thin_traffic [--rollouts 200] [--seed 0] [--length-noise 0.2]

Both versions are right, or both wrong, on 96% of requests, and every pair that differs is labelled. The
comparison, what it settles and the rollout are the product's own code.
"""

from argparse import ArgumentParser
from dataclasses import replace
from statistics import median

import numpy as np

from litecanary import Canary, Policy
from litecanary.lifecycle.settlement import starting_higher
from litecanary.models.answers import BEHAVIOUR
from litecanary.planning.simulation import VersionProfile, Workload
from litecanary.planning.simulation.runner import Ending, simulate
from litecanary.planning.simulation.workload import made_up_tokens
from litecanary_gate.comparison.assessment import Assessment, PairTable

PAST, LIVE, DAY = 2000, 500, 86_400
DISCORDANT = 0.04
TOKENS = made_up_tokens()
BASELINE = VersionProfile(flags={"malformed": 0.0}, several_calls=0.3, cache_hits=0.0)

# The candidate, and the share of live answers that have a label.
CASES = {
    "equal, no live labels": (BASELINE, 0.0),
    "equal, every live answer labelled": (BASELINE, 1.0),
    "quality 2 points lower": (replace(BASELINE, quality=BASELINE.quality - 0.02), 0.0),
    "errors 1 point higher": (replace(BASELINE, errors=0.01), 0.0),
    "latency 15% higher": (replace(BASELINE, latency=1.15), 0.0),
    "cost 10% higher": (replace(BASELINE, cost=1.1), 0.0),
}


def past_pairs(candidate: VersionProfile, length_noise: float, random: np.random.Generator) -> PairTable:
    """The versions share a request's input. Their answers' lengths and their timings differ by chance."""
    inputs, outputs = TOKENS[random.integers(len(TOKENS), size=PAST)].T[..., None]
    outputs = outputs * random.lognormal(0, length_noise, (PAST, 2))
    seconds = (0.3 + 0.02 * outputs) * random.lognormal(0, 0.25, (PAST, 2))
    columns = {
        "failed": random.random((PAST, 2)) < (BASELINE.errors, candidate.errors),
        "refused": np.zeros((PAST, 2)),
        "malformed": np.zeros((PAST, 2)),
        "latency": seconds * (1, candidate.latency),
        "cost": (inputs + 4 * outputs) * (1, candidate.cost),
    }
    worse = (DISCORDANT + BASELINE.quality - candidate.quality) / 2
    labels = random.choice((1.0, -1.0, 0.0), PAST, p=(worse, DISCORDANT - worse, 1 - DISCORDANT))
    # Timed again, as `compare` does if it must. The lengths are kept, so only the timing's noise is new.
    again = (0.3 + 0.02 * outputs) * random.lognormal(0, 0.25, (PAST, 2))
    return PairTable(columns, labels, retimed=again * (1, candidate.latency))


def release(
    candidate: VersionProfile, labelled: float, length_noise: float, seed: list[int]
) -> tuple[bool, Ending | None]:
    """Whether the comparison passed, and how the rollout stood after a day. A BLOCK starts none."""
    comparison = Assessment(Policy(), past_pairs(candidate, length_noise, np.random.default_rng([*seed, 0])))
    if comparison.verdict == "BLOCK":
        return False, None
    # The answers look alike, so the live stages guard that too.
    settled = [*comparison.settled, BEHAVIOUR] if comparison.verdict == "PASS" else []
    canary = Canary(starting_higher(Policy(), settled), 0.0, labelled=bool(labelled), settled=settled)
    workload = Workload(BASELINE, candidate, rate=LIVE / DAY, labelled=labelled)
    # With nothing settled, a day is far too short for the moments of the decisions to matter.
    return bool(settled), simulate(
        canary, workload, [*seed, 1], batch=10 if settled else 100, max_requests=LIVE
    )


def main() -> None:
    parser = ArgumentParser(description="A comparison, then a day of thin traffic.")
    parser.add_argument("--rollouts", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--length-noise", type=float, default=0.2, help="σ of each answer's log length")
    options = parser.parse_args()
    print("| The candidate | Comparison passed | Promoted in 24 h | Median hours | Target |")
    print("|---|--:|--:|--:|---|")
    missed = False
    for number, (name, (candidate, labelled)) in enumerate(CASES.items()):
        runs = [
            release(candidate, labelled, options.length_noise, [options.seed, number, run])
            for run in range(options.rollouts)
        ]
        hours = [end.seconds / 3600 for _, end in runs if end and end.phase == "promoted"]
        passed, promoted = np.mean([run[0] for run in runs]), len(hours) / len(runs)
        target, is_met = ("≥ 80%", promoted >= 0.8) if candidate == BASELINE else ("≤ 5%", promoted <= 0.05)
        missed |= not is_met
        usual = f"{median(hours):.0f}" if hours else ""
        print(f"| {name} | {passed:.1%} | {promoted:.1%} | {usual} | {target} |", flush=True)
    raise SystemExit(missed)


if __name__ == "__main__":
    main()
