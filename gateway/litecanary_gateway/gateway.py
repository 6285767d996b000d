"""A worker's part: takes each request at the moment LiteLLM would route it."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import Context
from typing import Any

from litecanary.versions import Catalog
from litecanary_gateway import exchange as exchanges
from litecanary_gateway import host
from litecanary_gateway.assignment import assign
from litecanary_gateway.attempts import Attempt, Dispatch
from litecanary_gateway.background import Background
from litecanary_gateway.catalog import Models, survey
from litecanary_gateway.link import Link
from litecanary_gateway.logs import never_raises
from litecanary_gateway.named import HEADER, serve_named
from litecanary_gateway.patience import Patience
from litecanary_gateway.preparation import prepare
from litecanary_gateway.requests import INPUT, Api, Data, Request
from litecanary_gateway.serving import Serving, Setting

TICK_SECONDS = 0.5
LATE_SECONDS = 0.25
BUSY_TICKS = 2  # this many late ticks in a row mean that the event loop is overloaded
PRICES_SECONDS = 60.0  # LiteLLM can reload its price list
STARTUP_SECONDS = 30.0

_APIS = {api.value: api for api in Api}
_NAMING = HEADER.encode()


class Gateway:
    def __init__(self, url: str | None) -> None:
        self.link = Link(url, self._catalog) if url else None
        self._background = Background(lambda: self._late_ticks >= BUSY_TICKS)
        self._patience: defaultdict[tuple[str, bool], Patience] = defaultdict(Patience)
        self._models: Models | None = None
        self._surveyed: list[Data] = []
        self._surveyed_at = 0.0
        self._complete_at = time.monotonic() + (STARTUP_SECONDS if host.loads_models_late() else 0.0)
        self._late_ticks = 0
        self._has_started = False

    def start(self) -> None:
        """Needs the event loop. Without one, it is left to the first request."""
        with suppress(RuntimeError):
            asyncio.get_running_loop().call_soon(self._tick, time.monotonic(), context=Context())
            self._has_started = True
        if self.link and self._has_started:
            self.link.start()

    async def stop(self) -> None:
        self._background.cancel()
        if self.link:
            await asyncio.to_thread(self.link.close)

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
        exchange, link = exchanges.current.get(), self.link
        is_malformed = data.get(INPUT[api]) is None and api is not Api.RESPONSES
        if is_malformed or not (isinstance(data.get("model"), str) and host.router()):
            return None
        if exchange and (exchange.observer or exchange.is_over):
            exchange = None
        request = Request(api, data, key.api_key or "", str(key.end_user_id or data.get("user") or ""))
        if exchange and (name := exchange.header(_NAMING)) is not None:
            return serve_named(name, request, key, exchange, self._current_models(), link, dispatch)
        if link is None:
            return None
        routing = link.table.routings.get(host.model_name(data["model"], key))
        if routing is None or routing.route.released:
            link.unrouted += not link.table.is_loaded
            return None

        alias, models = routing.route.alias, self._current_models()
        if not (alias in models.hashes or routing.route.baseline.version.model in models.hashes):
            return None
        follows = data.get("previous_response_id")
        owner = models.names.get(host.deployment_behind(follows), "") if isinstance(follows, str) else ""
        is_watched = bool(exchange) and link.is_watched(alias)
        assignment = assign(request, routing, models, is_watched=is_watched, owner=owner)
        if exchange is None:  # the proxy's own follow-up, such as a response that it polls for
            attempt = Attempt(request, assignment.version)
            prepare(attempt, routing.route, models, is_last=True)
            return attempt.call(dispatch)
        setting = Setting(routing, models, link, self._patience[alias, request.streamed])
        exchange.observer = serving = Serving(
            request, assignment, setting, exchange, self._background.consider
        )
        return serving.run(dispatch)

    def _current_models(self) -> Models:
        """Asked on every request, so that not one call to an edited entry is taken for evidence."""
        deployments = host.router().model_list
        if self._models is None or deployments != self._surveyed:  # as a rule, this compares only pointers
            models = survey(deployments, host.facts, host.OWN_SETTINGS)
            self._models = self._models if models == self._models and self._models else models
            self._surveyed, self._surveyed_at = list(deployments), time.monotonic()
        return self._models

    def _catalog(self) -> Catalog | None:
        # Part of the list would look like models that have gone, and hold their rollouts.
        return self._models.catalog if self._models and time.monotonic() >= self._complete_at else None

    def _tick(self, due: float) -> None:
        now = time.monotonic()
        self._late_ticks = self._late_ticks + 1 if now - due > LATE_SECONDS else 0
        asyncio.get_running_loop().call_later(TICK_SECONDS, self._tick, now + TICK_SECONDS, context=Context())
        if now - self._surveyed_at > PRICES_SECONDS:
            self._surveyed = []
        if host.router():
            never_raises(self._current_models)()
