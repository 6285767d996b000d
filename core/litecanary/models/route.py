"""What the gateways are told."""

from typing import Any

from msgspec import field

from litecanary.common.serialization import Stored
from litecanary.models.version import ResolvedVersion

HEARTBEAT_SECONDS = 30.0  # a canary gets no traffic once nothing has watched it for this long


def descends(revision: int, lineage: list[int], ancestor: int) -> bool:
    """Whether a revision was made in knowledge of another. If not, Redis lost that one."""
    is_beyond_memory = all(ancestor < known for known in lineage)  # a whole lineage starts with 0
    return revision == ancestor or (revision > ancestor and (ancestor in lineage or is_beyond_memory))


class Route(Stored, kw_only=True):
    """How to serve one alias."""

    alias: str
    revision: int  # only ever rises, also after Redis has lost its data
    baseline: ResolvedVersion
    rollout: str = ""  # the id of the latest rollout, live or not
    candidate: ResolvedVersion | None = None  # set while that rollout is live
    weight: float = 0.0
    shadow: bool = False  # copy a sample of requests to the candidate
    background: bool = True  # false once the judge and the shadow stage have reached their cap
    policy: dict[str, Any] = field(default_factory=dict)
    released: bool = False  # the LiteLLM config rules again
    applied: bool = False  # `litecanary apply` has set the alias up
    lineage: list[int] = field(default_factory=list)  # the newest of the revisions that came before
    reverted: str = ""  # the model_name that the latest rollout took back; no fallback may reach it
