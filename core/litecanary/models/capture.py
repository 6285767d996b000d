"""Whole requests that an alias keeps, so that versions can be compared on them."""

from typing import Any

from msgspec import Struct

from litecanary.common.durations import DAY


class Capture(Struct, frozen=True):
    """An alias's settings, as the gateways get them."""

    sample_rate: float = 1.0
    max_requests: int = 2000
    keep: float = 7 * DAY  # seconds


class CapturedRequest(Struct, frozen=True, kw_only=True):
    """A line of an OpenAI batch file, with three more fields."""

    custom_id: str
    method: str = "POST"
    url: str  # the API's path, such as /v1/chat/completions
    body: dict[str, Any]
    session: str = ""  # the same for the requests of one conversation
    slice: str = ""
    at: float
