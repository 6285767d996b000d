"""What the rollback window catches, and what it costs: `python -m benchmarks.after_promotion [ROLLOUTS]`."""

import sys
from collections import Counter

from tests.support.promoted_traffic import HOUR, PromotedTraffic

LATE = (0, HOUR)
CASES = {
    "equal": {"per_second": 1},
    "equal, with a holdback of 5%": {"per_second": 1, "holdback": 5},
    "equal, with bad labels an hour late": {"delays": LATE},
    "24 points worse, with bad labels an hour late": {"delays": LATE, "quality": (0.8, 0.56)},
}


def ending(seed, settings):
    traffic = PromotedTraffic(seed, **settings)
    while traffic.canary.phase == "running":
        traffic.send(latency=traffic.random.lognormal(0, 0.4, 500))
    if traffic.canary.phase != "promoted":
        return "before" if traffic.canary.phase == "rolled_back" else "held"
    # Where labels are late, it stops once they are all in.
    end = traffic.now + (1.5 * HOUR if "delays" in settings else 24 * HOUR)
    while traffic.canary.phase == "promoted" and traffic.now < end:
        traffic.send(2000, latency=traffic.random.lognormal(0, 0.4, 2000))
    return "after" if traffic.canary.phase == "rolled_back" else "kept"


if __name__ == "__main__":
    rollouts = int(sys.argv[1]) if sys.argv[1:] else 200
    print("| The candidate is | Rolled back before promotion | After it | Held | Kept |")
    print("|---|---|---|---|---|")
    for name, settings in CASES.items():
        counts = Counter(ending(seed, settings) for seed in range(rollouts))
        cells = (str(counts[kind]) for kind in ("before", "after", "held", "kept"))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
