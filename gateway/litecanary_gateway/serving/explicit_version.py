"""A request that names its version, as `litecanary eval` sends. It is never evidence."""

import asyncio
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

from fastapi import HTTPException

from litecanary.errors import InputError, StoreError
from litecanary.lifecycle.resolution import resolve_name
from litecanary.models.grant import GRANT_HEADER, GUARDRAILS_HEADER, Grant
from litecanary.models.route import Route
from litecanary.models.version import ResolvedVersion, Version
from litecanary_gateway import clock
from litecanary_gateway.litellm_adapter import access, internals, router
from litecanary_gateway.litellm_adapter.call_options import isolate, label
from litecanary_gateway.litellm_adapter.entry_call import EntryCall
from litecanary_gateway.litellm_adapter.middleware import HttpContext
from litecanary_gateway.protocols.apply_version import fits
from litecanary_gateway.protocols.request import INPUT, Request
from litecanary_gateway.routing.catalog import Models
from litecanary_gateway.serving.attempt import Attempt, Dispatch
from litecanary_gateway.sync.route_sync import RouteSync

HEADER = "x-litecanary-version"


async def serve_explicit_version(
    name: str,
    request: Request,
    key: Any,
    http: HttpContext,
    models: Models,
    entries: access.Entries,
    sync: RouteSync | None,
    dispatch: Dispatch,
) -> Any:
    called = request.data["model"]
    alias = router.model_name(router.current(), called, key.team_id) or called
    if not internals.is_admin(key):
        _require_grant(http, sync, {called, alias}, name)
    version = await _resolve(name, alias, models, sync)
    if version.model != alias and access.tie(request):
        raise HTTPException(
            400, f"this request's own credentials or state are for {called!r}, and {name!r} has another entry"
        )
    if not internals.is_admin(key):  # a grant lifts none of the key's own limits
        route = Route(alias=alias, revision=0, baseline=ResolvedVersion(version))
        if reason := (await entries.barred(request, key, route, [version])).get(version.name):
            raise HTTPException(
                403, f"this key's team, region, tags or budget bar it from {name!r} ({reason})"
            )
    if not fits(request, version):
        raise HTTPException(400, f"the prompt of {name!r} edits text that this request does not have")
    headers = {HEADER: name, f"{HEADER}-hash": models.version_hash(version)}
    if judged := http.header(GUARDRAILS_HEADER.encode()):
        judged_alias, *names = map(unquote, judged.split(","))
        for one in () if internals.is_admin(key) else names or [judged_alias]:
            _require_grant(http, sync, {judged_alias}, one)
        guarded = [judged_alias, *[(await _resolve(one, judged_alias, models, sync)).model for one in names]]
        masked, field = await EntryCall(entries, request, key).masked(request, *guarded), INPUT[request.api]
        request = replace(request, data=request.data | {field: masked.data[field]})
        headers[GUARDRAILS_HEADER] = judged
    http.observer = _VersionHeaders(headers)
    label(request)["litecanary_version"] = name
    attempt = Attempt(request, version)
    attempt.data = isolate(attempt.data)
    return await attempt.call(dispatch)


async def _resolve(name: str, alias: str, models: Models, sync: RouteSync | None) -> Version:
    try:
        registered = await asyncio.to_thread(sync.store.version, name) if sync else None
    except (StoreError, InputError) as error:
        raise HTTPException(503, f"cannot look up the version {name!r}: {error}") from None
    route = sync.table.routes.get(alias) if sync else None
    baseline = route.baseline.version if route else Version.plain(alias)
    version = resolve_name(
        name, registered=registered, alias=alias, baseline=baseline, entry_of=models.catalog.models.get
    )
    if version.model not in models.hashes:
        raise HTTPException(400, f"the gateway has no model or version named {version.model!r}")
    return version


def _require_grant(http: HttpContext, sync: RouteSync | None, aliases: set[str], version: str) -> None:
    if not (signed := http.header(GRANT_HEADER.encode())):
        raise HTTPException(403, f"only an admin key may send {HEADER} without {GRANT_HEADER}")
    try:
        grant = Grant.verify(signed, sync.table.secrets if sync else [], clock.wall())
    except InputError as error:
        raise HTTPException(403, str(error)) from None
    if not any(grant.covers(alias, version) for alias in aliases):
        raise HTTPException(403, f"the grant is not for {version!r} of this alias")


class _VersionHeaders:
    def __init__(self, headers: dict[str, str]) -> None:
        self._headers = headers

    def headers(self) -> dict[str, str]:
        return self._headers

    def on_caller_left(self) -> None: ...
    def on_error(self, error: Exception) -> None: ...
    def on_end(self) -> None: ...
