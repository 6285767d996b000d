"""A worker's part: takes each request at the moment LiteLLM would route it."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import Context
from typing import Any

from litecanary.models.version import Catalog
from litecanary_gateway.litellm_adapter import internals, middleware, router
from litecanary_gateway.litellm_adapter.call_options import prepare
from litecanary_gateway.logs import never_raises
from litecanary_gateway.protocols.request import INPUT, Api, Data, Request
from litecanary_gateway.routing.assignment import assign
from litecanary_gateway.routing.catalog import Models, build_catalog
from litecanary_gateway.scoring.background import BackgroundCalls
from litecanary_gateway.serving.attempt import Attempt, Dispatch
from litecanary_gateway.serving.deadline import AdaptiveTimeout
from litecanary_gateway.serving.explicit_version import HEADER, serve_explicit_version
from litecanary_gateway.serving.handler import RequestContext, RequestHandler
from litecanary_gateway.sync.route_sync import RouteSync

TICK_SECONDS = 0.5
LATE_SECONDS = 0.25
BUSY_TICKS = 2  # this many late ticks in a row mean that the event loop is overloaded
PRICES_SECONDS = 60.0  # LiteLLM can reload its price list
STARTUP_SECONDS = 30.0

_APIS = {api.value: api for api in Api}
_NAMING = HEADER.encode()


class GatewayWorker:
    def __init__(self, url: str | None) -> None:
        self.sync = RouteSync(url, self._catalog) if url else None
        self._background = BackgroundCalls(lambda: self._late_ticks >= BUSY_TICKS)
        self._timeouts: defaultdict[tuple[str, bool], AdaptiveTimeout] = defaultdict(AdaptiveTimeout)
        self._models: Models | None = None
        self._deployments: list[Data] = []
        self._catalogued_at = 0.0
        self._complete_at = time.monotonic() + (STARTUP_SECONDS if internals.loads_models_late() else 0.0)
        self._late_ticks = 0
        self._has_started = False

    def start(self) -> None:
        """Needs the event loop. Without one, it is left to the first request."""
        with suppress(RuntimeError):
            asyncio.get_running_loop().call_soon(self._tick, time.monotonic(), context=Context())
            self._has_started = True
        if self.sync and self._has_started:
            self.sync.start()

    async def stop(self) -> None:
        self._background.cancel()
        if self.sync:
            await asyncio.to_thread(self.sync.close)

    def on_request(self) -> None:
        self._complete_at = 0.0  # the proxy serves nothing until it has loaded its models
        if not self._has_started:
            self.start()

    async def route(self, route: Callable[..., Any], data: Data, **arguments: Any) -> Awaitable[Any]:
        """In place of LiteLLM's `route`: gives the call that the proxy then awaits."""

        def dispatch(data: Data) -> Awaitable[Awaitable[Any]]:
            pending: Awaitable[Awaitable[Any]] = route(data=data, **arguments)
            return pending

        api = _APIS.get(arguments["route_type"])
        ours = api and self._take(api, data, arguments["user_api_key_dict"], dispatch)
        return ours or await dispatch(data)

    @never_raises
    def _take(self, api: Api, data: Data, key: Any, dispatch: Dispatch) -> Awaitable[Any] | None:
        """None leaves the request to LiteLLM, untouched."""
        http, sync = middleware.current.get(), self.sync
        is_malformed = data.get(INPUT[api]) is None and api is not Api.RESPONSES
        if is_malformed or not (isinstance(data.get("model"), str) and router.current()):
            return None
        if http and (http.observer or http.is_over):
            http = None
        request = Request(api, data, key.api_key or "", str(key.end_user_id or data.get("user") or ""))
        if http and (name := http.header(_NAMING)) is not None:
            return serve_explicit_version(name, request, key, http, self._current_models(), sync, dispatch)
        if sync is None:
            return None
        routing = sync.table.routings.get(router.model_name(router.current(), data["model"], key.team_id))
        if routing is None or routing.route.released:
            sync.unrouted += not sync.table.is_loaded
            return None

        alias, models = routing.route.alias, self._current_models()
        if not (alias in models.hashes or routing.route.baseline.version.model in models.hashes):
            return None
        follows = data.get("previous_response_id")
        owner = models.names.get(internals.deployment_behind(follows), "") if isinstance(follows, str) else ""
        has_heartbeat = bool(http) and sync.has_heartbeat(alias)
        assignment = assign(request, routing, models, has_heartbeat=has_heartbeat, owner=owner)
        if http is None:  # the proxy's own follow-up, such as a response that it polls for
            attempt = Attempt(request, assignment.version)
            prepare(attempt, routing.route, models, is_last=True)
            return attempt.call(dispatch)
        context = RequestContext(routing, models, sync, self._timeouts[alias, request.streamed])
        http.observer = serving = RequestHandler(
            request, assignment, context, http, self._background.consider
        )
        return serving.run(dispatch)

    def _current_models(self) -> Models:
        """Asked on every request, so that not one call to an edited entry is taken for evidence."""
        deployments = router.deployments(router.current())
        if self._models is None or deployments != self._deployments:  # as a rule, this compares only pointers
            models = build_catalog(deployments, internals.facts, internals.OWN_SETTINGS)
            self._models = self._models if models == self._models and self._models else models
            self._deployments, self._catalogued_at = list(deployments), time.monotonic()
        return self._models

    def _catalog(self) -> Catalog | None:
        # Part of the list would look like models that have gone, and hold their rollouts.
        return self._models.catalog if self._models and time.monotonic() >= self._complete_at else None

    def _tick(self, due: float) -> None:
        now = time.monotonic()
        self._late_ticks = self._late_ticks + 1 if now - due > LATE_SECONDS else 0
        asyncio.get_running_loop().call_later(TICK_SECONDS, self._tick, now + TICK_SECONDS, context=Context())
        if now - self._catalogued_at > PRICES_SECONDS:
            self._deployments = []
        if router.current():
            never_raises(self._current_models)()
