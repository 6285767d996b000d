"""What a person is told when the answers have stopped a rollout."""

from collections import Counter

from litecanary.models.rollout import Rollout


def defects(rollout: Rollout) -> str:
    """A sentence to append, if the candidate has given malformed answers."""
    kinds = "; ".join(f"{count:,} × {kind}" for kind, count in Counter(rollout.defects).most_common())
    return f" Its malformed answers: {kinds}." if kinds else ""
