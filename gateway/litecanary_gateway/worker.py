"""A worker's part: takes each request at the moment LiteLLM would route it."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextvars import Context
from functools import partial
from typing import Any

from litecanary.models.conversation import Origin
from litecanary.models.route import Route
from litecanary.models.version import Catalog
from litecanary_gateway import clock
from litecanary_gateway.litellm_adapter import (
    fallback_hops,
    internals,
    middleware,
    router,
    stored_prompts,
    stored_responses,
)
from litecanary_gateway.litellm_adapter.access import Entries
from litecanary_gateway.litellm_adapter.call_options import prepare
from litecanary_gateway.litellm_adapter.caller import caller_of
from litecanary_gateway.litellm_adapter.entry_call import EntryCall
from litecanary_gateway.logs import log_fault, never_raises
from litecanary_gateway.protocols.request import INPUT, Api, Data, Request
from litecanary_gateway.routing.assignment import assign, versions
from litecanary_gateway.routing.audience import CallersRoute, route_for
from litecanary_gateway.routing.catalog import Models, build_catalog
from litecanary_gateway.routing.continuity import Turn
from litecanary_gateway.routing.conversations import Conversation, Conversations
from litecanary_gateway.routing.heavy_sessions import HeavySessions
from litecanary_gateway.routing.rollback_window import assign_with_fallback
from litecanary_gateway.scoring.background import BackgroundCalls
from litecanary_gateway.scoring.capture import captured, is_sampled
from litecanary_gateway.scoring.known_ids import owner_of, served_ids
from litecanary_gateway.scoring.sessions import session_of
from litecanary_gateway.serving.attempt import Attempt, Dispatch
from litecanary_gateway.serving.deferred import DeferredWork
from litecanary_gateway.serving.explicit_version import HEADER, serve_explicit_version
from litecanary_gateway.serving.handler import RequestContext, RequestHandler
from litecanary_gateway.serving.history import CallHistory, kind_of
from litecanary_gateway.sync.capture_sync import CaptureSync
from litecanary_gateway.sync.conversation_sync import ConversationSync
from litecanary_gateway.sync.id_sync import IdSync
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
        self._sharing = ConversationSync(self.sync.store, self.sync.id) if self.sync else None
        self._capture = CaptureSync(self.sync) if self.sync else None
        self.ids = IdSync(url, self.sync.table) if url and self.sync else None
        self._conversations = Conversations(self._sharing.put) if self._sharing else Conversations()
        self._sessions: defaultdict[str, HeavySessions] = defaultdict(HeavySessions)
        self._entries = Entries()
        self._background = BackgroundCalls(lambda: self._late_ticks >= BUSY_TICKS)
        self._histories: defaultdict[object, CallHistory] = defaultdict(CallHistory)
        self._deferred = DeferredWork()
        self._models: Models | None = None
        self._deployments: list[Data] = []
        self._catalogued_at = 0.0
        self._complete_at = time.monotonic() + (STARTUP_SECONDS if internals.loads_models_late() else 0.0)
        self._late_ticks = 0
        self._has_started = False

    def start(self) -> None:
        """Needs the event loop. Without one, it is left to the first request."""
        try:
            loop = asyncio.get_running_loop()
        except RuntimeError:
            return
        self._has_started = True
        loop.call_soon(self._tick, time.monotonic(), context=Context())
        if self.sync and self._sharing and self._capture and self.ids:
            self.sync.on_near_rollback = lambda alias: loop.call_soon_threadsafe(self._deferred.hurry, alias)
            self.sync.start()
            self._sharing.start()
            self._capture.start()
            self.ids.start()

    async def stop(self) -> None:
        self._background.cancel()
        self._deferred.run()
        if self.sync and self._sharing and self._capture:
            self._sharing.close()
            self._capture.close()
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

        if (kind := arguments["route_type"]) in stored_responses.ROUTE_TYPES:
            routes = list(self.sync.table.routes.values()) if self.sync else []
            return stored_responses.without_prompt(await dispatch(data), data, kind, routes)
        ours = None
        try:
            if api := _APIS.get(kind):
                ours = await self._take(api, data, arguments["user_api_key_dict"], dispatch)
        except Exception as error:
            log_fault(error)
        return ours or await dispatch(data)

    async def _take(self, api: Api, data: Data, key: Any, dispatch: Dispatch) -> Awaitable[Any] | None:
        """None leaves the request to LiteLLM, untouched."""
        http, sync = middleware.current.get(), self.sync
        is_malformed = data.get(INPUT[api]) is None and api is not Api.RESPONSES
        if is_malformed or not (isinstance(data.get("model"), str) and router.current()):
            return None
        if http and (http.observer or http.is_over):
            http = None
        named = http.header(_NAMING) if http else None
        alias = router.model_name(router.current(), data["model"], key.team_id)
        fallback_hops.note(data, fallback_hops.FirstCall(api, key, {alias}))
        route = sync.table.routes.get(alias) if sync else None
        if named is None and (route is None or route.released):
            if sync:
                sync.unrouted += not sync.table.is_loaded
            return None

        models = self._current_models()
        request = self._request(api, data, key, alias)
        entry_call = EntryCall(self._entries, request, key)
        dispatch = entry_call.wrap(dispatch, request)
        if http and named is not None:
            return serve_explicit_version(named, request, key, http, models, self._entries, sync, dispatch)
        assert sync and route
        if not (alias in models.hashes or route.baseline.version.model in models.hashes):
            return None

        own = route_for(caller_of(request, key), route, models) if route.has_audience else CallersRoute(route)
        route = own.route
        conversation = self._conversation(request, route, models)
        barred = await self._entries.barred(request, key, route, versions(route, models)) | own.barred
        assign_under = partial(
            assign,
            request,
            models=models,
            conversation=conversation,
            has_heartbeat=bool(http) and sync.has_heartbeat(alias),
            barred=barred,
            sessions=self._sessions[alias],
        )
        route, assignment = assign_with_fallback(
            assign_under, request, route, models, conversation, barred, clock.wall()
        )
        own.limit(assignment)
        turn = Turn(request, route, conversation, assignment, self._conversations)
        if http is None:  # the proxy's own follow-up, such as a response that it polls for
            assignment.failover = None
            attempt = Attempt(request, assignment.version)
            prepare(attempt, route, models, is_last=True)
            return attempt.call(turn.wrap(dispatch))

        def session() -> int:
            # Before an alias's first rollout, no request is kept waiting to have its conversation recognized.
            return session_of(
                request, route, conversation if route.rollout else self._conversations.recognize(request)
            )

        def afterwards(handler: RequestHandler) -> None:
            self._background.consider(handler, session)
            turn.end(handler.last)
            self._deferred.add(partial(self._file_ids, handler, http.sent, key))
            if self._capture and self._late_ticks < BUSY_TICKS and is_sampled(handler):
                self._capture.put(alias, captured(handler, session()))

        history = self._histories[alias, kind_of(request)]
        context = RequestContext(route, models, entry_call, sync, history, self._deferred)
        http.observer = handler = RequestHandler(request, assignment, context, http, afterwards)
        turn.begin()
        return handler.run(turn.wrap(dispatch))

    def _file_ids(self, handler: RequestHandler, sent: list[bytes], key: Any) -> None:
        if self.ids and self.ids.kept and handler.request_id:
            route = handler.context.route
            served = served_ids(handler.request, sent, route.alias, owner_of(key), handler.request_id)
            self.ids.put(served, in_rollout=route.candidate is not None or handler.is_evidence)

    async def take_fallback(
        self, first: fallback_hops.FirstCall, data: Data, dispatch: Dispatch
    ) -> Awaitable[Any] | None:
        """An alias that is another model's fallback gives its baseline, and takes no part in a trial."""
        key = first.key
        alias = router.model_name(router.current(), data["model"], key.team_id)
        route = self.sync.table.routes.get(alias) if self.sync else None
        if route is None or route.released:
            return None
        # A version that has just failed falls back on the alias for the sake of its own entry.
        if first.models & {alias, route.baseline.version.model}:
            return None
        first.models.add(alias)
        models, request = self._current_models(), self._request(first.api, data, key, alias)
        route = route_for(caller_of(request, key), route, models).route
        assignment = assign(
            request,
            route,
            models,
            self._conversation(request, route, models),
            has_heartbeat=False,
            barred=await self._entries.barred(request, key, route, versions(route, models)),
            sessions=self._sessions[alias],
        )
        attempt = Attempt(request, assignment.version)
        prepare(attempt, route, models, is_last=True)
        return fallback_hops.answer_or_raise(
            attempt, EntryCall(self._entries, request, key).wrap(dispatch, request)
        )

    def _request(self, api: Api, data: Data, key: Any, alias: str) -> Request:
        request = Request(api, data, key.api_key or "", str(key.end_user_id or data.get("user") or ""))
        request.stored_prompt = stored_prompts.of(request, self._entries.with_prompt - {alias})
        return request

    def _conversation(self, request: Request, route: Route, models: Models) -> Conversation:
        if not route.rollout:  # no other version has ever answered
            return Conversation()
        self._hear_other_workers()
        conversation = self._conversations.recognize(request)
        follows = request.data.get("previous_response_id")
        if not conversation.origin and isinstance(follows, str):
            model = models.names.get(internals.deployment_behind(follows))
            conversation.origin = Origin(0, "", model) if model else None
        return conversation

    def _hear_other_workers(self) -> None:
        if self._sharing:
            self._conversations.learn(self._sharing.received())

    def _current_models(self) -> Models:
        """Asked on every request, so that not one call to an edited entry is taken for evidence."""
        deployments = router.deployments(router.current())
        if self._models is None or deployments != self._deployments:  # as a rule, this compares only pointers
            models = build_catalog(deployments, internals.facts, internals.OWN_SETTINGS)
            self._models = self._models if models == self._models and self._models else models
            self._entries = Entries(deployments)
            self._deployments, self._catalogued_at = list(deployments), time.monotonic()
        return self._models

    def _catalog(self) -> Catalog | None:
        # Part of the list would look like models that have gone, and hold their rollouts.
        return self._models.catalog if self._models and time.monotonic() >= self._complete_at else None

    def _tick(self, due: float) -> None:
        now = time.monotonic()
        self._late_ticks = self._late_ticks + 1 if now - due > LATE_SECONDS else 0
        asyncio.get_running_loop().call_later(TICK_SECONDS, self._tick, now + TICK_SECONDS, context=Context())
        self._hear_other_workers()
        if now - self._catalogued_at > PRICES_SECONDS:
            self._deployments = []
        if router.current():
            never_raises(self._current_models)()
