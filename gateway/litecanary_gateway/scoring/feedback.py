"""Scores from applications: `POST /litecanary/feedback`."""

import json
import time
from collections.abc import Callable
from typing import Any

from fastapi import Depends, Request
from fastapi.responses import JSONResponse

from litecanary.config.policy import FEEDBACK_WINDOW
from litecanary.errors import InputError
from litecanary.models.events import FeedbackRow
from litecanary.models.request_id import RequestClaims, read
from litecanary_gateway.routing.route_table import RouteTable
from litecanary_gateway.sync.route_sync import RouteSync

PATH = "/litecanary/feedback"
MAX_BYTES = 16_384


def endpoint(sync: RouteSync | None, key_check: Callable[..., Any]) -> Callable[..., Any]:
    key = Depends(key_check)

    async def feedback(request: Request, _: Any = key) -> JSONResponse:
        """Scores an answer: `{"request_id": ..., "score": 0 to 1 or a boolean, "name": "quality"}`."""
        if not (sync and sync.table.secrets):
            return _refusal(503, "this worker has not heard from a litecanary controller yet")
        try:
            sync.outbox.put(parse(await request.body(), sync.table, time.time()))
        except InputError as error:
            return _refusal(400, str(error))
        return JSONResponse({"status": "accepted"})

    return feedback


def parse(body: bytes, table: RouteTable, now: float) -> FeedbackRow:
    given = _fields(body)
    request_id, score, name = given.get("request_id"), given.get("score"), given.get("name")
    name = "quality" if name is None else name
    if not isinstance(request_id, str):
        raise InputError("request_id: should be the x-litecanary-request-id header of the response")
    if not (isinstance(score, int | float) and 0 <= score <= 1):
        raise InputError(f"score: should be a number from 0 to 1, or a boolean, not {json.dumps(score)[:40]}")
    served = _read(request_id, table.secrets)
    if now - served.started > FEEDBACK_WINDOW:
        raise InputError(
            f"request_id: feedback is taken for {FEEDBACK_WINDOW / 3600:g} hours after a request"
        )
    routing = table.routings.get(served.alias)
    known = list(routing.policy.user_signals) if routing else ["quality"]
    if name not in known:
        raise InputError(f"name: the policy of {served.alias!r} knows only {', '.join(known)}")
    return scored(served, request_id, name, float(score))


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
    )


def _fields(body: bytes) -> dict[str, Any]:
    if len(body) > MAX_BYTES:
        raise InputError(f"the body is over {MAX_BYTES} bytes")
    try:
        given = json.loads(body)
    except (ValueError, RecursionError):
        given = None
    if not isinstance(given, dict):
        raise InputError("the body should be a JSON object with request_id and score")
    if unknown := given.keys() - {"request_id", "score", "name"}:
        raise InputError(f"{json.dumps(min(unknown))[:40]}: unknown key")
    return given


def _read(request_id: str, secrets: list[bytes]) -> RequestClaims:
    """The previous secret still holds: Redis may have come back empty since the request."""
    try:
        return read(request_id, secrets[0])
    except InputError:
        return read(request_id, secrets[-1])


def _refusal(status: int, message: str) -> JSONResponse:
    kind = "invalid_request_error" if status == 400 else "service_unavailable"
    return JSONResponse({"error": {"message": message, "type": kind, "code": str(status)}}, status)
