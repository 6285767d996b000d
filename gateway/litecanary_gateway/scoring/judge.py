"""The online judge: a model grades an answer that a caller was given."""

from litecanary.config.policy import JUDGE_SIGNAL
from litecanary.grading.judge import JudgeSettings, read_score
from litecanary.models.version import Version
from litecanary_gateway.protocols.request import Api, Request
from litecanary_gateway.scoring.calls import call, record_cost
from litecanary_gateway.scoring.feedback import scored
from litecanary_gateway.serving.attempt import Attempt
from litecanary_gateway.serving.handler import RequestHandler

JUDGE_SECONDS = 120.0


def can_be_judged(attempt: Attempt) -> bool:
    is_usable = not (attempt.failure or attempt.is_blocked or attempt.fallback_model)
    return is_usable and bool(attempt.answer.text or attempt.answer.tool_calls)


async def judge_answer(handler: RequestHandler) -> None:
    score = await ask_judge(handler, handler.first)
    if score is not None and handler.served:
        handler.context.sync.outbox.put(scored(handler.served, handler.request_id, JUDGE_SIGNAL, score))


async def ask_judge(handler: RequestHandler, attempt: Attempt) -> float | None:
    judge = handler.context.routing.policy.judge
    if judge is None:
        return None
    answer = "\n".join(filter(None, [attempt.answer.text, attempt.answer.tool_calls]))
    # The conversation is the application's own: a version's prompt would give the version away.
    messages = JudgeSettings(judge.model, judge.rubric).messages(handler.request.conversation(), answer)
    version = Version(name=judge.model, model=judge.model, params=judge.params)
    asked = await call(handler, Request(Api.CHAT, {"messages": messages}), version, JUDGE_SECONDS)
    score = None if asked.failure else read_score(asked.answer.text)
    record_cost("judge", handler, asked, is_done=score is not None)
    return score
