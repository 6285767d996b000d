"""Calls the candidate, and asks the baseline too if it fails, backs off, hangs or gives a malformed answer.

The first sound answer wins.
"""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import Any

from fastapi import HTTPException

from litecanary.grading.requests import is_repeatable
from litecanary.models.version import Version
from litecanary_gateway import clock
from litecanary_gateway.litellm_adapter.stream_proxy import discard
from litecanary_gateway.logs import never_raises
from litecanary_gateway.protocols.apply_version import apply_version
from litecanary_gateway.serving.attempt import Attempt, Dispatch
from litecanary_gateway.serving.deadline import CALLERS_SHARE, SHORTEST_SECONDS
from litecanary_gateway.serving.history import CallHistory

POLL_SECONDS = 0.1
BACKOFF_SECONDS = 0.1  # a retry on another deployment begins sooner than this
REASONING_SECONDS = 0.1  # for which a stream's reasoning is held, in case no answer follows it
LAST_CALL = 0.9  # of the caller's time-out, after which a malformed answer is sent as it is
PING_SECONDS = 15.0  # after which a provider's keep-alives are passed on, where such waits are usual
UNATTENDED_SECONDS = 300.0  # for which a call may run on after its caller has had another answer

_unattended: set[asyncio.Task[None]] = set()  # the event loop keeps only weak references


@dataclass(slots=True)
class Limits:
    allowance: float = 1.0  # how many times slower the policy lets the candidate be
    timeout: float = inf  # what the caller has asked LiteLLM to keep to
    client_timeout: float = inf  # when the caller's SDK will hang up
    weight: float = 1.0  # the chance that this call went to the candidate
    unit: int = 0  # its session


class Rescue:
    def __init__(
        self,
        candidate: Attempt,
        failover: Version,
        make_attempt: Callable[[Version], Attempt],
        history: CallHistory,
        rollout: str,
        limits: Limits,
    ) -> None:
        self.candidate = self.chosen = candidate  # the caller gets the answer, or the error, of `chosen`
        self.baseline: Attempt | None = None
        self.is_undecided = False  # the caller has been answered, and the candidate's call goes on
        self.on_decided: Callable[[], None] = lambda: None
        self.should_replace_answer: Callable[[], bool] = lambda: False
        self._failover, self._make_attempt, self._history = failover, make_attempt, history
        self._rollout, self._limits, self._timeout = rollout, limits, history.timeout
        self._callers_timeout = min(limits.timeout, limits.client_timeout)
        self._calls: dict[Attempt, asyncio.Task[Any]] = {}
        self._changed = asyncio.Event()
        self._has_left = self._is_silent = self._is_suspect = self._is_probe = self._is_futile = False

    @property
    def is_shared(self) -> bool | None:
        """Whether the baseline fails on this request too, if that is known."""
        baseline = self.baseline
        if baseline is None:
            return self._is_futile or None
        if baseline.is_waiting:
            return bool(baseline.failed_try) or 0 < self._timeout.longest < baseline.elapsed or None
        return bool(baseline.failure or baseline.is_blocked)

    async def run(self, dispatch: Dispatch) -> Any:
        self.candidate.on_change = self._changed.set
        call = self._start(self.candidate, dispatch, REASONING_SECONDS)
        if self._limits.weight < 1:
            call.add_done_callback(self._timeout.candidate_call(self._limits.unit))
        is_answered = False
        try:
            while True:
                await self._wait()
                if chosen := self._step(dispatch):
                    self.chosen, is_answered = chosen, True
                    return self._calls[chosen].result()
        finally:
            self._release_others(self.chosen if is_answered else None)

    def on_caller_left(self) -> None:
        self._has_left = True
        self._changed.set()
        candidate = self.candidate
        if candidate.is_waiting and not candidate.failed_try and candidate.elapsed > self._timeout.overdue:
            self._timeout.note_hang(self._rollout, candidate.started)

    def _step(self, dispatch: Dispatch) -> Attempt | None:
        """The attempt that the caller gets, once that is settled."""
        candidate, baseline = self.candidate, self.baseline
        has_ended = self._calls[candidate].done()
        if has_ended and not self._can_help():
            return candidate
        if has_ended and not candidate.failure and self._is_out_of_reach(baseline):
            return candidate  # a malformed answer is better than none
        # After the baseline's error, a candidate that may yet answer is the caller's only hope.
        is_hopeless = has_ended or self._timeout.is_hanging(self._rollout)
        if baseline and (call := self._calls[baseline]).done() and (is_hopeless or not call.exception()):
            return baseline
        is_late = candidate.elapsed >= self._limits.timeout
        if has_ended and not baseline and (is_late or self._has_left):
            return candidate
        # LiteLLM lets a plain call run on, and bills it, after its caller has left.
        if self._has_left and (candidate.request.streamed or has_ended or self._is_due()):
            raise HTTPException(499, "the caller left before the first content")
        has_failed = has_ended or bool(candidate.failed_try)
        if is_late and has_failed and not (baseline and baseline.is_waiting and baseline.last_chunk_at):
            raise HTTPException(
                408, f"no answer came within the request's time-out of {self._limits.timeout:g} s"
            )
        if not (baseline or self._has_left) and (has_ended or candidate.request.is_repeatable):
            is_backing_off = clock.now() - candidate.backoff_since >= BACKOFF_SECONDS
            self._is_silent = not (has_ended or is_backing_off) and self._is_due()
            is_needed = has_ended or is_backing_off or self._is_silent
            self._is_suspect = not is_needed and self._is_one_of_many()
            if is_needed or self._is_suspect:
                self._ask_baseline(dispatch)
        return None

    def _can_help(self) -> bool:
        """Whether the baseline may do better than the candidate's call, which has returned or raised."""
        candidate = self.candidate
        if candidate.is_blocked:
            return False
        if self._calls[candidate].exception():
            candidate.end("provider_error")
            return candidate.request.is_repeatable or _did_not_act(candidate)
        if candidate.duration is None or candidate.failure == "abandoned":
            return False
        if not candidate.failure:
            return self.should_replace_answer()
        if not candidate.request.is_repeatable:
            return False
        if candidate.answer.is_cut_off and not self.baseline:
            sent = apply_version(candidate.request, self._failover)
            self._is_futile = self._history.would_cut_baseline(candidate, sent)
        return not self._is_futile

    def _is_out_of_reach(self, baseline: Attempt | None) -> bool:
        has_failed = bool(baseline and (baseline.failure or baseline.has_raised))
        return has_failed or self._has_left or self.candidate.elapsed >= LAST_CALL * self._callers_timeout

    def _is_due(self) -> bool:
        started, allowance = self.candidate.started, self._limits.allowance
        return self._timeout.is_due(self._rollout, started, allowance, self._callers_timeout)

    def _is_one_of_many(self) -> bool:
        """Enough to spare the caller the wait, but not to count a failure: the candidate may only be slow."""
        timeout, limits = self._timeout, self._limits
        is_overdue = self.candidate.elapsed >= timeout.overdue * limits.allowance
        return is_overdue and timeout.is_one_sided(limits.weight, limits.allowance)

    def _ask_baseline(self, dispatch: Dispatch) -> None:
        self.baseline = self._make_attempt(self._failover)
        call = self._start(self.baseline, dispatch)
        if self._is_silent and not self._timeout.is_hanging(self._rollout):
            self._is_probe = self._timeout.is_probing = True
            call.add_done_callback(self._end_probe)

    def _end_probe(self, _: object) -> None:
        self._timeout.is_probing = False

    def _start(
        self, attempt: Attempt, dispatch: Dispatch, reasoning_seconds: float = 0.0
    ) -> asyncio.Task[Any]:
        self._calls[attempt] = call = asyncio.create_task(self._call(attempt, dispatch, reasoning_seconds))
        call.add_done_callback(_retrieve_error)
        return call

    async def _call(self, attempt: Attempt, dispatch: Dispatch, reasoning_seconds: float) -> Any:
        # Without them, a client or a load balancer would drop a connection that a direct call keeps open.
        pings = PING_SECONDS if self._timeout.longest > PING_SECONDS else inf
        try:
            return await attempt.open(dispatch, reasoning_seconds, pings)
        finally:
            # A done callback comes a turn of the loop later, and LiteLLM's logging would delay the response.
            self._changed.set()

    async def _wait(self) -> None:
        """Nearly every call ends before anything can be due, and so never polls."""
        candidate = self.candidate
        soonest = min(self._timeout.overdue, CALLERS_SHARE * self._callers_timeout) - candidate.elapsed
        seconds = POLL_SECONDS if candidate.failed_try else min(max(soonest, POLL_SECONDS), SHORTEST_SECONDS)
        timer = asyncio.get_running_loop().call_later(seconds, self._changed.set)
        try:
            await self._changed.wait()
        finally:
            timer.cancel()
            self._changed.clear()

    @never_raises
    def _release_others(self, kept: Attempt | None) -> None:
        candidate, baseline = self.candidate, self.baseline
        is_pending = not self._calls[candidate].done()
        has_baseline_answered = bool(baseline and kept is baseline and not baseline.failure)
        if self._is_silent and not has_baseline_answered and candidate.first_content is None:
            self._timeout.observe_unanswered(candidate.elapsed)
        if is_pending and self._is_silent and kept:
            candidate.failure = candidate.failure or "timeout"
            self._timeout.note_hang(self._rollout, candidate.started)
        # The baseline's own calls are judged after their retries, so the candidate's must be too.
        self.is_undecided = (
            is_pending and bool(candidate.failed_try or self._is_suspect) and not candidate.failure
        )
        # If a probed call ends after all, the worker learns how long such calls can take.
        runs_on = self.is_undecided or (is_pending and self._is_probe and has_baseline_answered)
        for attempt in self._calls:
            if attempt is not kept:
                task = asyncio.create_task(self._release(attempt, runs_on=runs_on and attempt is candidate))
                _unattended.add(task)
                task.add_done_callback(_unattended.discard)

    async def _release(self, attempt: Attempt, *, runs_on: bool) -> None:
        call = self._calls[attempt]
        if runs_on:
            left = self._timeout.seconds * self._limits.allowance - attempt.elapsed
            await asyncio.wait([call], timeout=left if self._is_suspect else UNATTENDED_SECONDS)
            self._history.observe(attempt, is_candidate=True)
            if attempt.is_waiting:
                attempt.end(attempt.failed_try or "timeout")
                if self._is_suspect:
                    self._timeout.note_hang(self._rollout, attempt.started)
            self.is_undecided = False
            self.on_decided()
        if not (call.cancel() or call.cancelled() or call.exception()):
            await discard(call.result())


def _retrieve_error(call: asyncio.Task[Any]) -> None:
    """Or asyncio logs the error of a call that nobody needed."""
    if not call.cancelled():
        call.exception()


def _did_not_act(attempt: Attempt) -> bool:
    """For a failed call with tools that run at the provider. A 400 or a 429 can come after one has run."""
    harmless = {401, 403, 404}
    if is_repeatable(attempt.request.data, may_search=True):
        harmless |= {400, 413, 422, 429}
    return attempt.failure in ("rejected", "rate_limit") and attempt.provider_statuses <= harmless
