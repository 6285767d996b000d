"""What a worker has learnt about one kind of request to one alias, which decides when a rescue can help."""

from collections import deque
from math import inf

from litecanary.config.parameters import LENGTH_LIMITS, REASONING
from litecanary_gateway.protocols.request import Data, Request
from litecanary_gateway.serving.attempt import Attempt
from litecanary_gateway.serving.deadline import AdaptiveTimeout


def kind_of(request: Request) -> tuple[bool, bool]:
    """Requests of different kinds wait very different times for their first content."""
    return request.streamed, any(map(request.data.get, REASONING))


class CallHistory:
    def __init__(self) -> None:
        self.timeout = AdaptiveTimeout()
        self._baseline_reasons = False
        self._least_tokens = inf  # the lowest limit under which the baseline has answered
        self._baseline_defects: deque[str] = deque(maxlen=20)  # of its latest answers; empty for none

    def observe(self, attempt: Attempt, *, is_candidate: bool) -> None:
        if attempt.first_content is None or attempt.is_cached or attempt.fallback_model:
            return
        if not attempt.failed_try:  # a back-off says nothing of how long an answer takes
            self.timeout.observe(attempt.first_content, is_candidate=is_candidate)
        if is_candidate:
            return
        if attempt.answer.reasoning_tokens:
            self._baseline_reasons = True
        elif not (attempt.failure or attempt.data.keys().isdisjoint(LENGTH_LIMITS)):
            self._least_tokens = min(self._least_tokens, _token_limit(attempt.data))

    def note_baseline_defect(self, defect: str) -> None:
        self._baseline_defects.append(defect)

    def is_usual(self, defect: str) -> bool:
        """Whether most of the baseline's answers have it too, so that applications must be coping with it."""
        return self._baseline_defects.count(defect) > max(len(self._baseline_defects) / 2, 2)

    def would_cut_baseline(self, candidate: Attempt, baseline_data: Data) -> bool:
        """Whether the token limit that cut the candidate's answer would cut the baseline's as well."""
        limit = _token_limit(baseline_data)
        if limit == inf or limit > _token_limit(candidate.data):
            return False
        # An empty answer spent its tokens on reasoning, which this baseline does without.
        return not (
            candidate.failure == "empty" and not self._baseline_reasons and self._least_tokens <= limit
        )


def _token_limit(data: Data) -> float:
    return next((limit for name in LENGTH_LIMITS if isinstance(limit := data.get(name), int)), inf)
