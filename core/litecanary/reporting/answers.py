"""What a person is told when the answers have stopped a rollout."""

from collections import Counter
from shlex import quote

from litecanary.models.rollout import Rollout


def choices(alias: str) -> str:
    """For a rollout that is held because its answers have changed."""
    alias = quote(alias)
    return (
        f"To see which requests: `litecanary failures {alias}`. "
        f"If the change is meant: `litecanary accept {alias}`. If not: `litecanary rollback {alias}`."
    )


def defects(rollout: Rollout) -> str:
    """A sentence to append, if the candidate has given malformed answers."""
    kinds = "; ".join(f"{count:,} × {kind}" for kind, count in Counter(rollout.defects).most_common())
    return f" Its malformed answers: {kinds}." if kinds else ""
