"""The kinds of failure or defect behind a rollback, in words."""

from collections import Counter

from litecanary.lifecycle.health import latest_failures
from litecanary.models.answers import MALFORMED
from litecanary.models.check_result import Verdict
from litecanary.models.rollout import Rollout


def failures_behind(rollout: Rollout) -> str:
    """A sentence on the kind of the candidate's failures or defects, if they are why it was rolled back."""
    blocked = [check.name for check in rollout.checks if check.verdict is Verdict.BLOCK]
    if any(MALFORMED in f"{check.name} {check.detail}" for check in rollout.checks if check.name in blocked):
        return _defects(rollout)
    return latest_failures(rollout) if any("errors" in name for name in blocked) else ""


def _defects(rollout: Rollout) -> str:
    kinds = "; ".join(f"{count:,} × {kind}" for kind, count in Counter(rollout.defects).most_common())
    return f" Its malformed answers: {kinds}." if kinds else ""
