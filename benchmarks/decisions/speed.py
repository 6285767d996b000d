"""What the Canary costs to run, and that it does not grow: `python -m benchmarks.decisions.speed`."""

import time
import timeit
from collections.abc import Callable
from copy import deepcopy
from functools import partial

from litecanary import Canary, Policy
from litecanary.planning.simulation import VersionProfile, Workload
from litecanary.planning.simulation.workload import TrafficGenerator

ARM = VersionProfile(errors=0.005, refusals=0.005)
WORKLOADS = {
    "no sessions": Workload(ARM, ARM, rate=1_000, labelled=0.1),
    "sessions": Workload(ARM, ARM, rate=1_000, labelled=1.0, session_length=5),
}
# The first stage never ends, and an unlucky run does not stop the measurement.
POLICY = Policy(stages=[25, 100], min_stage_time=1e6, max_duration=1e7, false_rollback=1e-6)


def feed(canary: Canary, traffic: TrafficGenerator, batches: int, size: int, *, labels: bool = True) -> float:
    """CPU seconds in `observe` and `decide`."""
    spent = 0.0
    for done in range(0, batches, 100):
        sent = [(traffic.send(size, canary.weight), traffic.now) for _ in range(min(100, batches - done))]
        began = time.process_time()
        for observations, now in sent:
            for batch in observations if labels else observations[:1]:
                canary.observe(batch)
            canary.decide(now)
        spent += time.process_time() - began
    return spent


def timed(action: Callable[[], object], number: int) -> float:
    return timeit.timeit(action, timer=time.process_time, number=number) / number


def measure(checkpoint: bytes, traffic: TrafficGenerator) -> dict[str, float]:
    canary, traffic = Canary.restore(checkpoint), deepcopy(traffic)
    figures = {
        "checkpoint, kB": len(checkpoint) / 1e3,
        "writing it, ms": timed(canary.checkpoint, 5) * 1e3,
        "restoring it and reading `checks`, ms": timed(lambda: Canary.restore(checkpoint).checks, 5) * 1e3,
        "`decide` with nothing new, µs": timed(partial(canary.decide, traffic.now), 10_000) * 1e6,
    }
    for size, batches in ((1, 500), (100, 40), (4_000, 3)):
        seconds = feed(canary, traffic, batches, size, labels=False)
        figures[f"an outcome in batches of {size:,}, µs"] = seconds / batches / size * 1e6
    return figures


def main() -> None:
    print("| Traffic | Measure | 100,000 outcomes | 10 million | Ratio |\n|---|---|---|---|---|")
    for name, workload in WORKLOADS.items():
        canary, traffic, states = Canary(POLICY, 0.0), TrafficGenerator(workload, 0), []
        for total in (100_000, 10_000_000):
            feed(canary, traffic, (total - traffic.sent) // 5_000, 5_000)
            states.append((canary.checkpoint(), deepcopy(traffic)))
        # The two sizes take turns, so that a busy machine slows both alike.
        rounds = [[measure(*state) for state in states] for _ in range(7)]
        for figure in rounds[0][0]:
            early, late = (min(found[size][figure] for found in rounds) for size in (0, 1))
            print(f"| {name} | {figure} | {early:.3g} | {late:.3g} | {late / early:.2f} |", flush=True)


if __name__ == "__main__":
    main()
