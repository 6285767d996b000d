"""Scores from applications: `POST /litecanary/feedback`."""

import asyncio
import json
from collections.abc import Callable
from typing import Any

from fastapi import Depends, Request
from fastapi.responses import JSONResponse

from litecanary.common.durations import HOUR
from litecanary.config.policy import FEEDBACK_WINDOW
from litecanary.errors import InputError, StoreError
from litecanary.models.events import FeedbackRow
from litecanary.models.request_id import PREFIX, RequestClaims, read
from litecanary.models.scores import ID_FIELDS, for_session, scored
from litecanary.store.served_ids import KnownId
from litecanary_gateway import clock
from litecanary_gateway.litellm_adapter import internals
from litecanary_gateway.routing.route_table import RouteTable
from litecanary_gateway.scoring.known_ids import owner_of
from litecanary_gateway.sync.id_sync import IdSync
from litecanary_gateway.sync.route_sync import RouteSync

PATH = "/litecanary/feedback"
MAX_BYTES = 16_384
PAUSES = (0.1, 0.2, 0.4, 0.8)  # seconds: the worker that answered may not have filed the id yet
LOOKUP_SECONDS = 4.0


def endpoint(sync: RouteSync | None, ids: IdSync | None, key_check: Callable[..., Any]) -> Callable[..., Any]:
    checked = Depends(key_check)

    async def feedback(request: Request, key: Any = checked) -> JSONResponse:
        """Scores an answer: `{"request_id": ..., "score": 0 to 1 or a boolean, "name": "quality"}`.

        In place of `request_id`, give `response_id`, `call_id`, `trace_id` or `session_id`.
        """
        if not (sync and ids and sync.table.secrets):
            return _refusal(503, "this worker has not heard from a litecanary controller yet")
        try:
            given = _fields(await request.body())
            field, score = _id_field(given), _score(given)
            request_id = given[field]
            if field != "request_id" or not request_id.startswith(PREFIX):
                async with asyncio.timeout(LOOKUP_SECONDS):
                    request_id = await _look_up(field, given, key, ids, sync.table)
            sync.outbox.put(_row(field, request_id, given.get("name"), score, sync.table))
        except (StoreError, TimeoutError):
            return _refusal(503, "the id cannot be looked up in Redis now: try again, or give request_id")
        except InputError as error:
            return _refusal(400, str(error))
        return JSONResponse({"status": "accepted"})

    return feedback


async def _look_up(field: str, given: dict[str, Any], key: Any, ids: IdSync, table: RouteTable) -> str:
    aliases = [alias for alias in table.routes if given.get("alias") in (None, alias)]
    wanted = [KnownId(alias, given[field], field == "session_id") for alias in aliases]
    for pause in (0, *PAUSES):
        await asyncio.sleep(pause)
        matches = list(filter(None, await ids.find(wanted, owner_of(key))))
        found = [one for one in matches if one.is_own]
        if not found and internals.is_admin(key):
            found = matches
        if len(found) > 1:
            raise InputError(f"{field}: it was used on several aliases, so give `alias` too")
        if found and found[0].is_shared and not found[0].is_own:
            raise InputError(f"{field}: several teams have used it, so send this with the team's own key")
        if found:
            return found[0].request_id
    raise InputError(
        f"{field}: not a request id of litecanary, nor the id of a recent answer to this key's team or user"
    )


def _row(field: str, request_id: str, name: object, score: float, table: RouteTable) -> FeedbackRow:
    served, name = _read(request_id, table.secrets), "quality" if name is None else name
    if clock.wall() - served.started > FEEDBACK_WINDOW:
        raise InputError(f"{field}: feedback is taken for {FEEDBACK_WINDOW / HOUR:g} hours after a request")
    route = table.routes.get(served.alias)
    known = list(route.policy.user_signals) if route else ["quality"]
    if name not in known:
        raise InputError(f"name: the policy of {served.alias!r} knows only {', '.join(known)}")
    return scored(for_session(served) if field == "session_id" else served, request_id, str(name), score)


def _id_field(given: dict[str, Any]) -> str:
    field = next((field for field in ID_FIELDS if given.get(field) is not None), "request_id")
    if not isinstance(given.get(field), str):
        raise InputError(f"{field}: give one of {', '.join(ID_FIELDS)}, as text")
    return field


def _score(given: dict[str, Any]) -> float:
    score = given.get("score")
    if not (isinstance(score, int | float) and 0 <= score <= 1):
        raise InputError(f"score: should be a number from 0 to 1, or a boolean, not {json.dumps(score)[:40]}")
    return float(score)


def _fields(body: bytes) -> dict[str, Any]:
    if len(body) > MAX_BYTES:
        raise InputError(f"the body is over {MAX_BYTES} bytes")
    try:
        given = json.loads(body)
    except (ValueError, RecursionError):
        given = None
    if not isinstance(given, dict):
        raise InputError("the body should be a JSON object with request_id and score")
    if unknown := given.keys() - {*ID_FIELDS, "score", "name", "alias"}:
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
