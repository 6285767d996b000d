"""One request to a managed alias: its attempts, its rescue, and its one outcome."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from fastapi import HTTPException

from litecanary.models.events import Failure, OutcomeRow
from litecanary.models.left_out import LeftOut
from litecanary.models.request_id import RequestClaims, mint
from litecanary.models.version import Version
from litecanary_gateway.litellm_adapter import internals
from litecanary_gateway.litellm_adapter.call_options import label, prepare
from litecanary_gateway.litellm_adapter.entry_call import EntryCall
from litecanary_gateway.litellm_adapter.middleware import HttpContext
from litecanary_gateway.litellm_adapter.stream_proxy import StreamProxy
from litecanary_gateway.logs import never_raises
from litecanary_gateway.protocols.request import Request
from litecanary_gateway.routing.assignment import Assignment
from litecanary_gateway.routing.catalog import Models
from litecanary_gateway.routing.route_table import Routing
from litecanary_gateway.serving.attempt import Attempt, Dispatch
from litecanary_gateway.serving.deadline import AdaptiveTimeout
from litecanary_gateway.sync.route_sync import RouteSync


@dataclass(slots=True)
class RequestContext:
    """What a request meets when it arrives."""

    routing: Routing
    models: Models
    entry_call: EntryCall
    sync: RouteSync
    adaptive_timeout: AdaptiveTimeout


class RequestHandler:
    def __init__(
        self,
        request: Request,
        assignment: Assignment,
        context: RequestContext,
        http: HttpContext,
        afterwards: Callable[["RequestHandler"], None],
    ) -> None:
        self.request, self.assignment, self.context = request, assignment, context
        self.started = time.time()
        named = http.header(b"x-litecanary-slice")
        self.slice = named if named and named in context.routing.policy.checks.slices.names else ""
        # A version that may be slower by the policy's leave gets that much longer.
        self.deadline = context.adaptive_timeout.seconds * (
            1 + context.routing.policy.checks.latency.max_increase
        )
        self.request_id = ""
        self._http, self._afterwards = http, afterwards
        self.served: RequestClaims | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._cutter: asyncio.Timeout | None = None
        self._has_left = self._is_settled = False
        self.first = self.last = self._attempt(assignment.version, is_last=not assignment.failover)

    @property
    def is_evidence(self) -> bool:
        return self.assignment.is_evidence and not (self.first.is_cached or self.first.is_unreadable)

    async def run(self, dispatch: Dispatch) -> Any:
        self._http.watch_caller()
        failover = self.assignment.failover
        if self.assignment.is_evidence or self.assignment.is_candidate:
            self._timer = asyncio.get_running_loop().call_later(self.deadline, self._give_up, "timeout")
        if failover is None:
            return await self._finish(dispatch)

        first, response = self.first, None
        spare_logging = internals.unused_copy(self.request.data["litellm_logging_obj"])
        try:
            async with asyncio.timeout(None) as self._cutter:
                response = await first.call(dispatch)
                if type(response) is StreamProxy:
                    await response.hold_until_content()
        except Exception:
            if first.is_blocked:
                raise
            first.end("provider_error")
        else:
            if first.duration is None or first.failure in ("", "abandoned"):
                first.has_returned = True
                return response
            self.request.data["litellm_logging_obj"] = spare_logging
        finally:
            self._cutter = None

        if type(response) is StreamProxy:
            await response.discard()
        if self._has_left:
            raise HTTPException(499, "the caller left before the first content")
        self.last = self._attempt(failover, is_last=True)
        response = await self._finish(dispatch)
        if type(response) is StreamProxy:
            await response.hold_until_content()  # only then is it known whether the baseline failed too
        self._settle()  # the failure must not wait for the end of a long stream
        return response

    @never_raises
    def headers(self) -> dict[str, str]:
        self._sign()
        version = {"x-litecanary-version": self.last.fallback_model or self.last.version.name}
        return version | ({"x-litecanary-request-id": self.request_id} if self.request_id else {})

    def on_caller_left(self) -> None:
        self._has_left = True
        self._give_up("abandoned")
        if self.first.duration is None and self.first.first_content is not None:
            self._end_unfinished()
            self._settle()  # LiteLLM may read on for a long time, to learn what it cost
        elif self.first.failure:
            self._settle()

    @never_raises
    def on_error(self, error: Exception) -> None:
        if not self.last.failure and internals.is_guardrail_block(error):
            self.last.is_blocked = True

    @never_raises
    def on_end(self) -> None:
        if self._timer:
            self._timer.cancel()
        first, last = self.first, self.last
        self._end_unfinished()
        self._settle()
        is_baseline = last is not first or not self.assignment.is_candidate
        if is_baseline and last.first_content is not None and not last.is_cached:
            self.context.adaptive_timeout.observe(last.first_content)
        self._afterwards(self)

    def _end_unfinished(self) -> None:
        first = self.first
        if first.is_blocked:
            return
        if first.first_content is None:
            first.end("abandoned" if self._has_left else "provider_error")
        elif first.elapsed - first.last_chunk_at > self.deadline:
            first.end("timeout")  # it stalled, and only then did the caller leave
        elif first.answer.is_finished and first.answer.output_tokens:
            first.end()

    async def _finish(self, dispatch: Dispatch) -> Any:
        response = await self.last.call(dispatch)
        self.last.has_returned = True
        return response

    def _attempt(self, version: Version, *, is_last: bool) -> Attempt:
        is_rescue = self.served is not None
        if is_rescue:  # the failed call's log may not have been written yet
            key = self.request.metadata_key
            self.request.data[key] = dict(self.request.data[key])
        attempt = Attempt(self.request, version)
        prepare(attempt, self.context.routing.route, self.context.models, is_last=is_last)
        self._notes = label(self.request)
        self._mint(version.name, is_evidence=self.assignment.is_evidence and not is_rescue)
        return attempt

    def _sign(self) -> None:
        """Scores count only for a usable answer from the version that was drawn."""
        last = self.last
        counts = self.is_evidence and last is self.first and last.has_returned and not last.failure
        self._mint(last.fallback_model or last.version.name, is_evidence=counts and not last.fallback_model)

    def _mint(self, version: str, *, is_evidence: bool) -> None:
        if self.served and (self.served.version, self.served.evidence) == (version, is_evidence):
            return
        route = self.context.routing.route
        self.served = RequestClaims(
            alias=route.alias,
            rollout=route.rollout if route.candidate else "",
            version=version,
            candidate=bool(route.candidate and version == route.candidate.name),
            weight=route.weight,
            started=self.started,
            unit=self.assignment.unit,
            slice=self.slice,
            evidence=is_evidence,
        )
        if secrets := self.context.sync.table.secrets:
            self.request_id = mint(self.served, secrets[0])
        self._notes.update(
            litecanary_version=version,
            litecanary_rollout=self.served.rollout,
            litecanary_request_id=self.request_id,
        )

    @never_raises
    def _give_up(self, failure: Failure) -> None:
        """Either arm is charged alike. Only a call that can be rescued is cut off."""
        first = self.first
        if not first.is_waiting:
            return
        first.failure = first.failure or failure
        # LiteLLM lets a plain call run on, and bills it, after its caller has left.
        if self._cutter and not self._cutter.expired() and (failure == "timeout" or self.request.streamed):
            self._cutter.reschedule(0)
        if not self._cutter:
            self._settle()

    @never_raises
    def _settle(self) -> None:
        if self._is_settled:
            return
        self._is_settled = True
        first, last, routing = self.first, self.last, self.context.routing
        route = routing.route
        is_cut = first.duration is None and not (first.failure or first.is_blocked)
        is_whole = not (first.failure or first.fallback_model or first.is_cached or is_cut)
        refused = first.is_refusal(routing.policy.checks.refusals.patterns)
        if first.failure and not first.has_returned:
            self._sign()
        has_rescue_ended = last is not first and not last.is_waiting
        input_tokens, output_tokens = first.tokens() if is_whole else (0, 0)
        self.context.sync.outbox.put(
            OutcomeRow(
                alias=route.alias,
                version=first.version.name,
                rollout=route.rollout if self.is_evidence else "",
                revision=route.revision,
                weight=route.weight,
                candidate=self.assignment.is_candidate,
                started=self.started,
                failure=first.failure,
                latency=first.elapsed if first.duration is None else first.duration,
                first_content=first.first_content,
                input_tokens=input_tokens,
                output_tokens=output_tokens,
                cost=first.cost(self.context.models) if is_whole else None,
                refused=refused,
                unit=self.assignment.unit,
                slice=self.slice,
                rescued=bool(last.fallback_model)
                or (last is not first and last.has_returned and not last.failure),
                client_left=is_cut,
                request_id=self.request_id if first.failure or refused else "",
                flags={"shared_failure": bool(last.failure or last.is_blocked)} if has_rescue_ended else {},
                status_code=first.status_code,
                left_out=LeftOut.CACHED
                if first.is_cached and self.assignment.is_evidence
                else self.assignment.left_out,
            )
        )
