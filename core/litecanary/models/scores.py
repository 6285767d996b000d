"""A score from an application, and the row that it becomes."""

from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from litecanary.models.events import FeedbackRow
from litecanary.models.request_id import RequestClaims

ANSWER_IDS = ("request_id", "response_id", "call_id", "trace_id")
ID_FIELDS = (*ANSWER_IDS, "session_id")


class Score(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """Of several ids, the first that is known counts."""

    request_id: str | None = None
    response_id: str | None = None
    call_id: str | None = None
    trace_id: str | None = None
    session_id: str | None = None
    score: float | bool | str | None = None  # anything but 0 to 1 or a boolean is counted as not taken
    name: str = "quality"


class NotTaken(StrEnum):
    NO_ID = "no_id"
    BAD_SCORE = "bad_score"
    UNKNOWN_NAME = "unknown_name"
    UNKNOWN_ID = "unknown_id"
    SHARED_ID = "shared_id"
    TOO_OLD = "too_old"
    REPLACED = "replaced"


def scored(served: RequestClaims, request_id: str, name: str, score: float) -> FeedbackRow:
    return FeedbackRow(
        alias=served.alias,
        version=served.version,
        rollout=served.rollout if served.evidence else "",
        weight=served.weight,
        candidate=served.candidate,
        started=served.started,
        name=name,
        score=score,
        request_id=request_id,
        unit=served.unit,
        slice=served.slice,
        excluded=served.excluded,
    )


def for_session(latest: RequestClaims) -> RequestClaims:
    """A session that was not kept on one version says nothing of either."""
    return latest if latest.unit else replace(latest, evidence=False)
