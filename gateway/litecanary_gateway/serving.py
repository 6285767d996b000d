"""One request to a managed alias: its attempts, its rescue, and its one outcome."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from fastapi import HTTPException

from litecanary.events import Failure, OutcomeRow
from litecanary.request_ids import Served, mint
from litecanary.versions import Version
from litecanary_gateway import host
from litecanary_gateway.assignment import Assignment
from litecanary_gateway.attempts import Attempt, Dispatch
from litecanary_gateway.catalog import Models
from litecanary_gateway.exchange import Exchange
from litecanary_gateway.link import Link
from litecanary_gateway.logs import never_raises
from litecanary_gateway.patience import Patience
from litecanary_gateway.preparation import label, prepare
from litecanary_gateway.relay import Relay
from litecanary_gateway.requests import Request
from litecanary_gateway.table import Routing


@dataclass(slots=True)
class Setting:
    """What a request meets when it arrives."""

    routing: Routing
    models: Models
    link: Link
    patience: Patience


class Serving:
    def __init__(
        self,
        request: Request,
        assignment: Assignment,
        setting: Setting,
        exchange: Exchange,
        afterwards: Callable[["Serving"], None],
    ) -> None:
        self.request, self.assignment, self.setting = request, assignment, setting
        self.started = time.time()
        named = exchange.header(b"x-litecanary-slice")
        self.slice = named if named and named in setting.routing.policy.checks.slices.names else ""
        # A version that may be slower by the policy's leave gets that much longer.
        self.deadline = setting.patience.seconds * (1 + setting.routing.policy.checks.latency.max_increase)
        self.request_id = ""
        self._exchange, self._afterwards = exchange, afterwards
        self.served: Served | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._cutter: asyncio.Timeout | None = None
        self._has_left = self._is_settled = False
        self.first = self._last = self._attempt(assignment.version, is_last=not assignment.rescuer)

    @property
    def is_evidence(self) -> bool:
        return self.assignment.is_evidence and not (self.first.is_cached or self.first.is_unreadable)

    async def run(self, dispatch: Dispatch) -> Any:
        self._exchange.watch_caller()
        rescuer = self.assignment.rescuer
        if self.assignment.is_evidence or self.assignment.is_candidate:
            self._timer = asyncio.get_running_loop().call_later(self.deadline, self._give_up, "timeout")
        if rescuer is None:
            return await self._finish(dispatch)

        first, response = self.first, None
        spare_logging = host.unused_copy(self.request.data["litellm_logging_obj"])
        try:
            async with asyncio.timeout(None) as self._cutter:
                response = await first.call(dispatch)
                if type(response) is Relay:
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

        if type(response) is Relay:
            await response.discard()
        if self._has_left:
            raise HTTPException(499, "the caller left before the first content")
        self._last = self._attempt(rescuer, is_last=True)
        response = await self._finish(dispatch)
        self._settle()  # the failure must not wait for the end of a long stream
        return response

    @never_raises
    def headers(self) -> dict[str, str]:
        self._sign()
        version = {"x-litecanary-version": self._last.stand_in or self._last.version.name}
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
        if not self._last.failure and host.is_guardrail_block(error):
            self._last.is_blocked = True

    @never_raises
    def on_end(self) -> None:
        if self._timer:
            self._timer.cancel()
        first, last = self.first, self._last
        self._end_unfinished()
        self._settle()
        is_baseline = last is not first or not self.assignment.is_candidate
        if is_baseline and last.first_content is not None and not last.is_cached:
            self.setting.patience.observe(last.first_content)
        self._afterwards(self)

    def _end_unfinished(self) -> None:
        first = self.first
        if first.is_blocked:
            return
        if first.first_content is None:
            first.end("abandoned" if self._has_left else "provider_error")
        elif first.elapsed - first.last_heard > self.deadline:
            first.end("timeout")  # it stalled, and only then did the caller leave
        elif first.answer.is_finished and first.answer.output_tokens:
            first.end()

    async def _finish(self, dispatch: Dispatch) -> Any:
        response = await self._last.call(dispatch)
        self._last.has_returned = True
        return response

    def _attempt(self, version: Version, *, is_last: bool) -> Attempt:
        is_rescue = self.served is not None
        if is_rescue:  # the failed call's log may not have been written yet
            key = self.request.metadata_key
            self.request.data[key] = dict(self.request.data[key])
        attempt = Attempt(self.request, version)
        prepare(attempt, self.setting.routing.route, self.setting.models, is_last=is_last)
        self._notes = label(self.request)
        self._mint(version.name, is_evidence=self.assignment.is_evidence and not is_rescue)
        return attempt

    def _sign(self) -> None:
        """Scores count only for a usable answer from the version that was drawn."""
        last = self._last
        counts = self.is_evidence and last is self.first and last.has_returned and not last.failure
        self._mint(last.stand_in or last.version.name, is_evidence=counts and not last.stand_in)

    def _mint(self, version: str, *, is_evidence: bool) -> None:
        if self.served and (self.served.version, self.served.evidence) == (version, is_evidence):
            return
        route = self.setting.routing.route
        self.served = Served(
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
        if secrets := self.setting.link.table.secrets:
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
        first, last, routing = self.first, self._last, self.setting.routing
        route = routing.route
        is_cut = first.duration is None and not (first.failure or first.is_blocked)
        is_whole = not (first.failure or first.stand_in or first.is_cached or is_cut)
        refused = first.is_refusal(routing.policy.checks.refusals.patterns)
        if first.failure and not first.has_returned:
            self._sign()
        input_tokens, output_tokens = first.tokens() if is_whole else (0, 0)
        self.setting.link.outbox.put(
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
                cost=first.cost(self.setting.models) if is_whole else None,
                refused=refused,
                unit=self.assignment.unit,
                slice=self.slice,
                rescued=bool(last.stand_in) or (last is not first and last.has_returned and not last.failure),
                client_left=is_cut,
                request_id=self.request_id if first.failure or refused else "",
            )
        )
