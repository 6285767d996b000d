"""From an interval to a verdict, and what it would take to reach one."""

from math import ceil
from typing import NamedTuple

from msgspec.structs import replace

from litecanary.common.wording import counted
from litecanary.models.check_result import CheckResult, Verdict
from litecanary_gate.analysis.intervals import Interval


class Finding(NamedTuple):
    check: CheckResult
    needed: int | None = None  # further examples that would settle an INCONCLUSIVE check


def at_least(limit: float, interval: Interval) -> Verdict:
    # The allowance is for an end that lies on the limit but for rounding.
    if interval[0] >= limit - 1e-12:
        return Verdict.PASS
    return Verdict.BLOCK if interval[1] < limit - 1e-12 else Verdict.INCONCLUSIVE


def unsettled(check: CheckResult, growth: float | None, leaning: Verdict, terms: str = "") -> Finding:
    """The check as INCONCLUSIVE, with the further examples that `growth` times the present ones come to."""
    if growth is None:
        needed, advice = None, "the estimate is too near the limit for more examples to settle it"
    else:
        examples = check.counts["candidate"]
        needed = max(1, ceil(examples * growth - 1e-6) - examples)
        advice = f"about {counted(needed, 'more example')} like these{terms} would make it {leaning}"
    detail = "; ".join(filter(None, (check.detail, advice)))
    return Finding(replace(check, verdict=Verdict.INCONCLUSIVE, detail=detail), needed)
