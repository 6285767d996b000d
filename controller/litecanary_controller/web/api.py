"""The use cases as JSON over HTTP."""

import re
from base64 import b64decode
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cache, partial
from http import HTTPStatus
from typing import Any

import anyio
import msgspec
import structlog
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from litecanary.client import Refusal
from litecanary.errors import InputError, NotFound, StoreError, kind_of
from litecanary.models.actor import Actor
from litecanary.services.tokens import authenticate
from litecanary.services.use_cases import API_PATH, UseCase, check_body_size
from litecanary.store import Store
from litecanary.store.connection import NotPermitted
from litecanary_controller.web.openapi import STATUS_CODES, describe

BODY_SECONDS = 30
CALLS_A_CALLER = 8  # at once; the rest wait, so that one pipeline cannot hold up another's rollback

log = structlog.get_logger()


def api_routes(store: Store) -> list[Route]:
    api, use_cases = _Api(store), UseCase.all()
    description = cache(lambda: msgspec.json.encode(describe(use_cases)))
    return [
        # It says nothing of this deployment, so it needs no token.
        Route("/openapi.json", lambda request: _json(description())),
        Route(f"{API_PATH}/openapi.json", lambda request: _json(description())),
        *(Route(one.path, _answering(partial(api.call, one)), methods=["POST"]) for one in use_cases),
        Route("/api/{rest:path}", _answering(api.unknown), methods=["GET", "POST", "PUT", "PATCH", "DELETE"]),
    ]


def token_in(request: Request, *, basic: bool = False) -> str:
    """A browser sends Basic credentials by itself, even for another site's form, so the API takes none."""
    scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
    if basic and scheme.lower() == "basic":
        with suppress(ValueError):
            return b64decode(credentials).decode().partition(":")[2]
    return credentials.strip() if scheme.lower() == "bearer" else ""


class _Api:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._logins = anyio.CapacityLimiter(16)
        self._turns: dict[str, anyio.CapacityLimiter] = {}

    async def call(self, use_case: UseCase, request: Request) -> bytes:
        actor = await self._actor(request)
        use_case.authorize(actor)
        body = await _read(request)
        turns = self._turns.setdefault(actor.name, anyio.CapacityLimiter(CALLS_A_CALLER))
        return await anyio.to_thread.run_sync(self._run, use_case, actor, body, limiter=turns)

    async def unknown(self, request: Request) -> bytes:
        await self._actor(request)
        raise NotFound(
            f"this controller has no {request.method} {request.url.path[:80]}: calls are POSTs, and "
            f"{API_PATH}/openapi.json lists them"
        )

    async def _actor(self, request: Request) -> Actor:
        return await anyio.to_thread.run_sync(
            authenticate, self._store, token_in(request), limiter=self._logins
        )

    def _run(self, use_case: UseCase, actor: Actor, body: bytes) -> bytes:
        try:
            return msgspec.json.encode(use_case.serve(self._store, actor, _decode(body, use_case.arguments)))
        except InputError as error:
            if actor.aliases is not None:  # the nearest name may be another team's alias
                error.args = (re.sub(r"; did you mean .*\?", "", str(error)),)
            raise


def _answering(handler: Callable[[Request], Awaitable[bytes]]) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        try:
            return _json(await handler(request))
        except NotPermitted as error:  # it is not the caller's role that is lacking
            advice = "make the controller's Redis user again from config/redis/roles.acl"
            refusal = Refusal("unavailable", f"{advice} ({error})")
        except (InputError, StoreError) as error:
            refusal = Refusal(kind_of(error), str(error))
        except Exception:
            log.exception("could not answer a request", path=request.url.path)
            refusal = Refusal("internal", "internal error: see the controller's log")
        response = _json(msgspec.json.encode(refusal), STATUS_CODES[refusal.error])
        if response.status_code == HTTPStatus.UNAUTHORIZED:
            response.headers["WWW-Authenticate"] = "Bearer"
        return response

    return endpoint


async def _read(request: Request) -> bytes:
    check_body_size(int(request.headers.get("content-length", 0)))
    body = bytearray()
    try:
        with anyio.fail_after(BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                check_body_size(len(body))
    except (TimeoutError, ClientDisconnect):
        raise InputError(f"the body did not arrive within {BODY_SECONDS} s") from None
    return bytes(body)


def _decode(body: bytes, kind: type[msgspec.Struct]) -> Any:
    try:
        content = msgspec.json.decode(body or b"{}", type=dict[str, msgspec.Raw])
        # A mistyped `aliases` or `dry_run` that was ignored would do more than was asked.
        if unknown := content.keys() - (known := kind.__struct_encode_fields__):
            raise InputError(
                f"unknown field {min(unknown)[:40]!r}: this call takes {', '.join(known) or 'none'}"
            )
        return msgspec.json.decode(body or b"{}", type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"the body is not what this call takes: {error}") from None


def _json(content: bytes, status: int = HTTPStatus.OK) -> Response:
    return Response(content, status, media_type="application/json")
