"""One request to a managed alias, from its assignment to the moment when its outcome is known."""

from collections.abc import Callable
from dataclasses import replace
from math import inf
from typing import Any

from msgspec import Struct

from litecanary.models.answers import MALFORMED, Defect
from litecanary.models.request_id import RequestClaims
from litecanary.models.route import Route
from litecanary.models.version import Version
from litecanary_gateway import clock
from litecanary_gateway.litellm_adapter import internals
from litecanary_gateway.litellm_adapter.call_options import label, prepare
from litecanary_gateway.litellm_adapter.entry_call import EntryCall
from litecanary_gateway.litellm_adapter.middleware import HttpContext
from litecanary_gateway.logs import never_raises
from litecanary_gateway.protocols.apply_version import apply_version
from litecanary_gateway.protocols.request import Data, Request
from litecanary_gateway.routing.assignment import Assignment
from litecanary_gateway.routing.catalog import Models
from litecanary_gateway.serving.attempt import Attempt, Dispatch
from litecanary_gateway.serving.deferred import DeferredWork
from litecanary_gateway.serving.history import CallHistory
from litecanary_gateway.serving.identity import Identity
from litecanary_gateway.serving.inspection import Inspection, copy_schemas
from litecanary_gateway.serving.outcome import outcome_row
from litecanary_gateway.serving.rescue import Limits, Rescue
from litecanary_gateway.sync.route_sync import RouteSync

_LOGGING = "litellm_logging_obj"


class RequestContext(Struct):
    """What a request meets when it arrives."""

    route: Route
    models: Models
    entry_call: EntryCall
    sync: RouteSync
    history: CallHistory
    deferred: DeferredWork


class RequestHandler:
    """`first` is the call to the assigned version, and `last` the one whose result the caller gets."""

    _rescue: Rescue | None = None
    _is_running = _has_left = _is_settled = False
    _was_replaceable: bool | None = None

    def __init__(
        self,
        request: Request,
        assignment: Assignment,
        context: RequestContext,
        http: HttpContext,
        afterwards: Callable[["RequestHandler"], None],
    ) -> None:
        self.request, self.assignment, self.context = request, assignment, context
        self.started = clock.wall()
        self._http, self._afterwards = http, afterwards
        route, secrets = context.route, context.sync.table.secrets
        slices = route.policy.checks.slices.names
        asked = slices and http.header(b"x-litecanary-slice")
        self.slice = asked if asked and asked in slices else ""
        secret = secrets[0] if secrets else None
        self._identity = Identity(route, secret, self.started, assignment.unit, self.slice)
        self._notes: dict[Attempt, Data] = {}
        self._schemas = copy_schemas(request) if route.answer_checks else None
        self._may_resend = bool(assignment.failover) and request.is_repeatable
        self.first = self.last = self._attempt(request, assignment.version, is_first=True)
        self.inspection = Inspection(self.first, route, self._schemas)

    @property
    def is_evidence(self) -> bool:
        return self.assignment.is_evidence and not (self.first.is_cached or self.first.is_unreadable)

    @property
    def is_shared(self) -> bool | None:
        """Whether the baseline fails on this request too; None if that is not known."""
        return self._rescue.is_shared if self._rescue else None

    @property
    def served(self) -> RequestClaims | None:
        return self._identity.claims

    @property
    def request_id(self) -> str:
        return self._identity.request_id

    @property
    def deadline(self) -> float:
        """How long a shadow copy of this request may stay silent."""
        return self.context.history.timeout.seconds * self._allowance

    def inspect(self, attempt: Attempt) -> Inspection:
        return Inspection(attempt, self.context.route, self._schemas)

    async def run(self, dispatch: Dispatch) -> Any:
        self._http.watch_caller()
        if self.assignment.failover:
            response = await self._run_with_rescue(self.assignment.failover, dispatch)
        elif self.assignment.is_candidate:
            response = await self.first.call(dispatch)
        else:
            waiting = self.context.history.timeout.baseline_calls
            waiting[self] = self.first.started
            try:
                response = await self.first.call(dispatch)
            finally:
                del waiting[self]
        self.last.has_returned = True
        if self.last is not self.first and not self.inspection.defect:
            self._settle()  # the failure must not wait for the end of a long stream
        return response

    @never_raises
    def headers(self) -> dict[str, str]:
        self._sign()
        return self._identity.headers()

    @never_raises
    def on_caller_left(self) -> None:
        self._has_left, first = True, self.first
        if self._rescue and self._is_running:
            self._rescue.on_caller_left()
        if self.last is not first:
            return
        if first.is_waiting:
            first.failure = first.failure or first.failed_try or "abandoned"
        elif first.duration is None:
            self._end_unfinished()
        elif not first.failure:
            return
        self._settle()  # LiteLLM may read on for a long time, to learn what it cost

    @never_raises
    def on_error(self, error: Exception) -> None:
        if not self.last.failure and internals.is_guardrail_block(error):
            self.last.is_blocked = True

    @never_raises
    def on_end(self) -> None:
        is_open = self.last is self.first and self.first.duration is None
        if is_open and not (self._rescue and self._rescue.is_undecided):
            self._end_unfinished()
        self._settle(may_wait=self._has_ended_well)
        is_candidate = self.last is self.first and self.assignment.is_candidate
        self.context.history.observe(self.last, is_candidate=is_candidate)
        inspection = self.inspection if self.last is self.first else self.inspect(self.last)
        if not is_candidate and (defect := inspection.defect) is not None:
            self.context.history.note_baseline_defect(defect)
        self._afterwards(self)

    async def _run_with_rescue(self, failover: Version, dispatch: Dispatch) -> Any:
        data, key, first = self.request.data, self.request.metadata_key, self.first
        spare_logging = internals.unused_copy(data[_LOGGING])

        def make_attempt(version: Version) -> Attempt:
            # The first call may be running still, or its log may not have been written yet.
            logging = data[_LOGGING] if first.has_raised else spare_logging
            own = replace(self.request, data={**data, key: dict(data[key]), _LOGGING: logging})
            return self._attempt(own, version, is_first=False)

        timeout = internals.callers_timeout(data) or inf
        limits = Limits(self._allowance, timeout, self._http.client_timeout() or inf)
        if self.assignment.is_candidate and self._may_resend:
            limits.weight, limits.unit = self.context.route.weight, self.assignment.unit
        rollout = self.context.route.rollout
        self._rescue = rescue = Rescue(first, failover, make_attempt, self.context.history, rollout, limits)
        rescue.on_decided = self._settle
        rescue.should_replace_answer = lambda: self.assignment.is_candidate and self._is_replaceable
        self._is_running = True
        try:
            return await rescue.run(dispatch)
        finally:
            self._is_running, self.last = False, rescue.chosen
            data.update(self.last.request.data)  # the proxy goes on with that call's notes and log

    def _attempt(self, request: Request, version: Version, *, is_first: bool) -> Attempt:
        attempt = Attempt(request, version)
        # The operator's fallbacks stay for a request that few failures let us send again.
        is_last = not (is_first and self._may_resend)
        prepare(attempt, self.context.route, self.context.models, is_last=is_last)
        self._notes[attempt] = notes = label(request)
        self._identity.sign(version.name, notes, is_evidence=self.assignment.is_evidence and is_first)
        return attempt

    @property
    def _allowance(self) -> float:
        return 1 + self.context.route.policy.checks.latency.max_increase

    @property
    def _is_replaceable(self) -> bool:
        """Settled once: the history that it depends on changes with other requests."""
        if self._was_replaceable is None:
            self._was_replaceable = bool(self._could_replace())
        return self._was_replaceable

    @never_raises
    def _could_replace(self) -> bool:
        """Whether the first answer is malformed and unsent, and asking the baseline could do better."""
        request, route, history = self.request, self.context.route, self.context.history
        if request.streamed or route.answer_checks.get(MALFORMED) != "enforce":
            return False
        defect = self.inspection.defect_even_if_cached
        if not defect or history.is_usual(defect) or not request.is_repeatable:
            return False
        return defect != Defect.CUT_OFF or not history.would_cut_baseline(
            self.first, apply_version(request, route.baseline.version)
        )

    @property
    def _has_ended_well(self) -> bool:
        """Then nothing about the call can change any more, and no rollback is waiting for the news."""
        first = self.first
        if self.last is not first or first.duration is None:
            return False
        return not (first.failure or first.is_blocked or first.answer.is_refused or self.inspection.defect)

    def _sign(self) -> None:
        """Scores count only for a usable answer from the version that was assigned."""
        last = self.last
        is_usable = last is self.first and last.has_returned and not (last.failure or last.fallback_model)
        # Nobody rates the candidate's replaced answers, so the baseline's like them must not count either.
        counts = self.is_evidence and is_usable and not self._is_replaceable
        self._identity.sign(last.fallback_model or last.version.name, self._notes[last], is_evidence=counts)

    def _end_unfinished(self) -> None:
        first = self.first
        if first.is_blocked:
            return
        if first.first_content is None:
            first.end("abandoned" if self._has_left else "provider_error")
        elif first.elapsed - first.last_chunk_at > self.context.history.timeout.overdue * self._allowance:
            first.end("timeout")  # it stalled, and only then did the caller leave
        elif first.answer.is_finished and first.answer.output_tokens:
            first.end()

    @never_raises
    def _settle(self, *, may_wait: bool = False) -> None:
        if self._is_settled or (self._rescue and self._rescue.is_undecided):
            return
        self._is_settled = True
        if not self.first.has_returned:
            self._sign()
        deferred, alias = self.context.deferred, self.context.route.alias
        if self.first.failure and self.assignment.is_candidate:
            deferred.hurry(alias)  # the baseline's next success may complete the proof
        deferred.add(self._report, at_once=not may_wait or deferred.is_hurried(alias))

    def _report(self) -> None:
        self.context.sync.outbox.put(outcome_row(self))
