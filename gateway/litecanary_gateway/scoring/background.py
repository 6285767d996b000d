"""Samples finished requests for the judge and the shadow stage, within the caps on their calls."""

import asyncio
from collections import Counter
from collections.abc import Callable, Coroutine
from contextvars import Context
from functools import partial
from typing import Any

from litecanary.config.policy import judged_share
from litecanary.models.events import CallRow
from litecanary.models.route import Route
from litecanary_gateway.logs import log_fault, never_raises
from litecanary_gateway.routing.assignment import chance
from litecanary_gateway.routing.audience import excludes_more_now
from litecanary_gateway.scoring.calls import Purpose
from litecanary_gateway.scoring.judge import OnlineJudge, can_be_judged
from litecanary_gateway.scoring.shadow import compare_with_copy
from litecanary_gateway.serving.handler import RequestHandler


class BackgroundCalls:
    def __init__(self, is_busy: Callable[[], bool]) -> None:
        self._is_busy = is_busy
        self._tasks: set[asyncio.Task[None]] = set()
        self._running: Counter[str] = Counter()  # by alias
        self._judges: dict[str, OnlineJudge] = {}

    @never_raises
    def consider(self, handler: RequestHandler, session: Callable[[], int]) -> None:
        route, assignment, first = handler.context.route, handler.assignment, handler.first
        policy = route.policy
        if not (policy.judge or policy.shadow) or first.duration is None or first.is_cached:
            return
        if excludes_more_now(handler.context.sync.table, route):
            return
        is_rated = handler.request_id and handler.served and handler.served.evidence
        if assignment.shadow and policy.shadow:
            is_comparable = not (first.is_blocked or first.is_unreadable or first.failure == "abandoned")
            if is_comparable and chance.random() < policy.shadow.sample_rate:
                self._start("shadow", handler, partial(compare_with_copy, self._judge(route), session()))
        elif policy.judge and is_rated and can_be_judged(first):
            traffic = route.weight if assignment.is_candidate else 1 - route.weight
            if chance.random() < judged_share(policy.judge.sample_rate, traffic):
                self._start("judge", handler, self._judge(route).label)

    def cancel(self) -> None:
        for task in self._tasks:
            task.cancel()

    def _judge(self, route: Route) -> OnlineJudge:
        if route.alias not in self._judges or self._judges[route.alias].rollout != route.rollout:
            self._judges[route.alias] = OnlineJudge(route.rollout)
        return self._judges[route.alias]

    def _start(
        self,
        purpose: Purpose,
        handler: RequestHandler,
        work: Callable[[RequestHandler], Coroutine[Any, Any, None]],
    ) -> None:
        route, sync = handler.context.route, handler.context.sync
        alias = route.alias
        latest = sync.table.routes[alias]
        if not (
            latest.background and (latest.candidate or latest.fallback) and latest.rollout == route.rollout
        ):
            return
        if self._is_busy() or self._running[alias] >= route.policy.background.max_concurrency:
            sync.outbox.put(CallRow(alias, latest.rollout, purpose, "shed"))
            return

        def on_done(task: asyncio.Task[None]) -> None:
            self._running[alias] -= 1
            self._tasks.discard(task)
            if not task.cancelled() and (error := task.exception()):
                log_fault(error)

        self._running[alias] += 1
        # An empty context: the request's own holds its key's reservations and its trace.
        task = asyncio.create_task(work(handler), name=f"litecanary {purpose}", context=Context())
        self._tasks.add(task)
        task.add_done_callback(on_done)
