"""A request that names its version, as `litecanary eval` sends. It is never evidence."""

import asyncio
from typing import Any

from fastapi import HTTPException

from litecanary.errors import InputError, StoreError
from litecanary.versions import Version
from litecanary_gateway import host
from litecanary_gateway.attempts import Attempt, Dispatch
from litecanary_gateway.bundles import fits
from litecanary_gateway.catalog import Models
from litecanary_gateway.exchange import Exchange
from litecanary_gateway.link import Link
from litecanary_gateway.preparation import isolate, label, version_hash
from litecanary_gateway.requests import Request

HEADER = "x-litecanary-version"


async def serve_named(
    name: str,
    request: Request,
    key: Any,
    exchange: Exchange,
    models: Models,
    link: Link | None,
    dispatch: Dispatch,
) -> Any:
    if not host.is_admin(key):
        raise HTTPException(403, f"only an admin key may send {HEADER}")
    try:
        registered = await asyncio.to_thread(link.store.version, name) if link else None
    except (StoreError, InputError) as error:
        raise HTTPException(503, f"cannot look up the version {name!r}: {error}") from None
    version = registered or Version.plain(name)
    if version.model not in models.hashes:
        raise HTTPException(400, f"the gateway has no model or version named {version.model!r}")
    if not fits(request, version):
        raise HTTPException(400, f"the prompt of {name!r} edits text that this request does not have")
    exchange.observer = _Named({HEADER: name, f"{HEADER}-hash": version_hash(version, models)})
    label(request)["litecanary_version"] = name
    attempt = Attempt(request, version)
    attempt.data = isolate(attempt.data)
    return await attempt.call(dispatch)


class _Named:
    def __init__(self, headers: dict[str, str]) -> None:
        self._headers = headers

    def headers(self) -> dict[str, str]:
        return self._headers

    def on_caller_left(self) -> None: ...
    def on_error(self, error: Exception) -> None: ...
    def on_end(self) -> None: ...
