"""What the simulated rollouts of an equal candidate say about a policy."""

from collections import Counter
from collections.abc import Sequence

from litecanary.common.durations import format_duration
from litecanary.config.policy import Policy
from litecanary.planning.simulation import Ending, summarise
from litecanary.planning.traffic_warning import TRY_COMPARE

USUALLY = 0.8  # the share of equal candidates that must be promoted


def simulated_warning(policy: Policy, equal: Sequence[Ending], forecast: str | None) -> str | None:
    """Says so if too few were promoted. The formula's warning, `forecast`, only adds its advice."""
    summary = summarise(equal)
    if summary.promoted >= USUALLY:
        return None
    if summary.rolled_back > summary.undecided:
        return f"This policy rolled back {summary.rolled_back:.0%} of equal candidates."
    # A held rollout has just changed its weight, so its split has no data yet.
    waits = Counter(name for ending in equal for name in ending.open_checks if name != "split")
    causes = [name for name, count in waits.most_common() if 2 * count >= max(waits.values())]
    limit = format_duration(policy.max_duration)
    sentences = [
        f"This traffic cannot verify the margins within max_duration ({limit}): "
        f"{summary.undecided:.0%} of equal candidates were held.",
        f"Most waited for these checks: {', '.join(causes)}." if causes else None,
        forecast,
        f"Allow more time, or {'loosen each of those checks' if causes else 'start at a higher weight'}.",
        TRY_COMPARE,
    ]
    return " ".join(filter(None, sentences))
