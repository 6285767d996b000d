"""False notices about an alias's health, and how soon true ones come: `python -m benchmarks.health`."""

import sys
from copy import deepcopy
from statistics import median

import numpy as np

from litecanary.common.serialization import encode
from tests.support.alias_traffic import AliasTraffic

WORKLOADS = {
    "1 call a minute": {"per_minute": 1},
    "10 a minute": {},
    "10 a minute, in runs of 10 of one kind": {"run": 10},
    "10 a minute, with a nightly batch": {"nightly_batch": True},
    "30 a minute": {"per_minute": 30},
}
CHANGES = [("errors", 0.5), ("errors", 0.1), ("errors", 0.05), ("malformed", 0.1), ("malformed", 0.05)]
CHANGES += [("refusals", 0.1), ("refusals", 0.05), ("fenced", 0.5), ("fenced", 0.15)]
TRIALS = 20


def false_notices(seeds):
    print("| Traffic | False notices in 90 days, each run | Largest state |\n|---|---|---|")
    for name, workload in WORKLOADS.items():
        runs = [AliasTraffic(**workload, seed=seed) for seed in seeds]
        counts = ", ".join(str(len(run.go(90))) for run in runs)
        size = max(len(encode(run.state)) for run in runs)
        print(f"| {name} | {counts} | {size / 1000:.1f} kB |", flush=True)


def power(seed):
    print("\n| Added share | Noticed within a day | Median calls until then |\n|---|---|---|")
    steady, calls = AliasTraffic(seed=seed), {change: [] for change in CHANGES}
    steady.go(7)
    for trial in range(TRIALS):
        steady.go(0.37)
        for name, share in CHANGES:
            changed = deepcopy(steady)
            changed.added, changed.random = {name: share}, np.random.default_rng([seed, trial])
            check = "behaviour" if name == "fenced" else name
            if any(f"range of {check}" in step.reason for step in changed.go(1, until_notice=True)):
                calls[name, share].append(changed.calls - steady.calls)
    for (name, share), found in calls.items():
        typical = f"{median(found):,.0f}" if found else ""
        print(f"| {name} +{share * 100:g} points | {len(found)} of {TRIALS} | {typical} |")


if __name__ == "__main__":
    chosen = [int(seed) for seed in sys.argv[1:]] or [1, 2]
    power(chosen[0])
    false_notices(chosen)
