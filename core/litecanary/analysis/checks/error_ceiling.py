"""Whether errors may be over the ceiling. That keeps a stage from advancing, and needs no proof."""

import numpy as np

from litecanary.analysis.checks.base import CheckContext
from litecanary.analysis.evidence.losses import ERRORS
from litecanary.analysis.sequential_tests import LOWER, level_evidence

_LATEST, _LONGER_SPANS = 50, (75, 100, 200, 400)  # of the candidate's requests


def unshared_failure_rate(context: CheckContext) -> float:
    """The candidate's, by requests: in this stage or lately, whichever is higher."""
    if context.stage.kind == "shadow":
        pairs = context.evidence.pairs
        _, baseline, candidate = pairs.means(ERRORS)
        return max(pairs.extra_failures, candidate - baseline)
    stage, baseline = context.stage_tally, _baseline_rate(context)
    # One short span soon falls under the ceiling by chance, and at full traffic that would promote.
    longer = [span for span in _LONGER_SPANS if span < stage[0][1] and context.stage.kind == "full"]
    latest = map(context.evidence.requests.latest, (_LATEST, *longer))
    periods = (stage[0][1], stage[1][1], context.stage_shared_failures), *latest
    return max(
        (failures - max(shared, baseline * requests)) / max(requests, 1)
        for requests, failures, shared in periods
    )


def may_be_over_ceiling(context: CheckContext) -> bool:
    """Whether this stage has unshared failures, and too few requests to show that they are under it."""
    errors, ((_, requests), (_, failures)) = context.policy.checks.errors, context.stage_tally
    shared = max(context.stage_shared_failures, _baseline_rate(context) * requests)
    if errors.mode != "enforce" or failures <= shared or (level := errors.ceiling + shared / requests) >= 1:
        return False
    return bool(level_evidence(np.array((requests, failures, failures)), LOWER, level) < context.to_pass)


def _baseline_rate(context: CheckContext) -> float:
    """The highest of its error rates: usually, in this stage, and on the candidate's sessions."""
    view = context.outcomes
    tallies = view.tally(view.sound), context.stage_tally
    earlier, lately = (failures[0] / max(requests[0], 1) for requests, failures in tallies)
    expected = context.evidence.requests.expected_failure_rate(context.usual_errors)
    return max(context.usual_errors if context.last_recheck else earlier, lately, expected)
