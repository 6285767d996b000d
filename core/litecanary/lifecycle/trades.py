"""A candidate that passes on pairs but for its cost or latency, which a team may choose to pay."""

from collections.abc import Mapping

from litecanary.lifecycle.release_records import Record
from litecanary.models.check_result import CheckResult, Verdict

TRADED = ("cost", "latency")


def is_trade(check: CheckResult) -> bool:
    return check.name in TRADED and (check.estimate or 0) > (check.limit or 0)


def accepted_trade(record: Record, limits: Mapping[str, float]) -> str:
    """Describes the rises in cost and latency, if the limits allow them and all other checks passed."""
    unpassed = [check for check in record.checks if check.enforced and check.verdict is not Verdict.PASS]
    is_allowed = all(is_trade(one) and (one.estimate or 0) <= limits.get(one.name, -1) for one in unpassed)
    if not (record.settled and unpassed and is_allowed):
        return ""
    return "its policy accepts " + " and ".join(f"{one.name} at {one.estimate:+.0%}" for one in unpassed)
