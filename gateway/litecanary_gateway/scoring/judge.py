"""The online judge: a model grades an answer that a caller was given."""

import asyncio

from litecanary.config.policy import JUDGE_SIGNAL
from litecanary.grading.completion import Completion
from litecanary.grading.expectations import Expectations
from litecanary.grading.judge import JudgeSettings, read_score
from litecanary.grading.known_bad import known_bad
from litecanary.grading.trust import JudgeTrust
from litecanary.models.scores import scored
from litecanary.models.version import Version
from litecanary_gateway.protocols.request import Api, Request
from litecanary_gateway.routing.assignment import chance
from litecanary_gateway.scoring.calls import call, record_cost
from litecanary_gateway.serving.attempt import Attempt
from litecanary_gateway.serving.handler import RequestHandler

JUDGE_SECONDS = 120.0


def can_be_judged(attempt: Attempt) -> bool:
    is_usable = not (attempt.failure or attempt.is_blocked or attempt.fallback_model)
    return is_usable and bool(attempt.answer.text or attempt.answer.tool_calls)


class OnlineJudge:
    """One rollout's judge, on one worker."""

    def __init__(self, rollout: str) -> None:
        self.rollout = rollout
        self._trust = JudgeTrust()  # only sets the pace of tests: the controller adds up all workers'

    async def label(self, handler: RequestHandler) -> None:
        score = await self.score(handler, handler.first)
        if score is not None and handler.served:
            handler.context.sync.outbox.put(scored(handler.served, handler.request_id, JUDGE_SIGNAL, score))
        await self.test(handler, handler.first, score)

    async def score(self, handler: RequestHandler, attempt: Attempt) -> float | None:
        if not handler.context.route.policy.judge:
            return None
        answer = attempt.answer.completion()._replace(text=attempt.answer.text)
        asked, score = await _ask(handler, attempt.version, answer)
        record_cost("judge", handler, asked, is_done=score is not None)
        return score

    async def test(self, handler: RequestHandler, attempt: Attempt, own_score: float | None) -> None:
        """Asks about a known-bad answer, made from one that has been scored. Its score is no label."""
        if own_score is None or not self._trust.wants_test(chance):
            return
        if (bad := known_bad(attempt.answer.completion(), chance)) is None:
            return
        asked, score = await _ask(handler, attempt.version, bad)
        result = JudgeTrust.of_scores(own_score, score)
        self._trust += result
        record_cost("judge", handler, asked, is_done=score is not None, test=result)


async def _ask(
    handler: RequestHandler, answered_by: Version, answer: Completion
) -> tuple[Attempt | None, float | None]:
    route = handler.context.route
    judge, models = route.policy.judge, (route.baseline.version.model, answered_by.model)
    assert judge
    try:
        async with asyncio.timeout(JUDGE_SECONDS):
            request = await handler.context.entry_call.masked(handler.request, *models)
    except Exception:  # a guardrail blocked the text, or could not check it
        return None, None
    # The conversation is the application's own: a version's prompt would give the version away.
    messages = JudgeSettings(judge.model, judge.rubric).messages(
        request.conversation(), answer.shown(), expected=Expectations.of(request.data)
    )
    version = Version(name=judge.model, model=judge.model, params=judge.params)
    asked = await call(handler, Request(Api.CHAT, {"messages": messages}), version, JUDGE_SECONDS)
    return asked, None if asked.failure else read_score(asked.answer.text)
