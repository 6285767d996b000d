"""Lets a conversation go on when its version changes, and remembers which version it is with."""

from __future__ import annotations

import re
from collections.abc import Awaitable
from typing import TYPE_CHECKING, Any

from fastapi import HTTPException

from litecanary.grading.requests import is_repeatable
from litecanary.models.conversation import Origin
from litecanary.models.left_out import LeftOut
from litecanary.models.route import Route
from litecanary.models.version import Version
from litecanary_gateway.protocols import history
from litecanary_gateway.protocols.request import Data, Request
from litecanary_gateway.routing.assignment import Assignment
from litecanary_gateway.routing.conversations import (
    UNITS,
    Conversation,
    Conversations,
    response_key,
    text_key,
)

if TYPE_CHECKING:  # these load LiteLLM
    from litecanary_gateway.serving.attempt import Attempt, Dispatch

_REJECTED = (400, 404, 422)
# How providers ask for their own reasoning in a history.
_OWN_REASONING = re.compile(r"signature|thinking.? block|reasoning.? ?(content|item)|own reasoning", re.I)


def lacks_own_reasoning(error: Exception | None) -> bool:
    return _is_rejection(error) and bool(_OWN_REASONING.search(str(error)))


def _is_rejection(error: Exception | None) -> bool:
    return getattr(error, "status_code", None) in _REJECTED


class Turn:
    """One request of a conversation."""

    def __init__(
        self,
        request: Request,
        route: Route,
        conversation: Conversation,
        assignment: Assignment,
        conversations: Conversations,
    ) -> None:
        self._request, self._route, self._assignment = request, route, assignment
        self._conversation, self._conversations = conversation, conversations
        origin = conversation.origin
        self._foreign_turns = origin.foreign_turns if origin else 0
        self._must_stay = bool(origin and origin.must_stay)
        self._calls = 0

    def begin(self) -> None:
        """The next turn may reach another worker before the news of this one's answer does."""
        conversation, version = self._conversation, self._assignment.version
        is_new = not (conversation.origin or conversation.is_bound or conversation.is_template)
        if is_new and conversation.may_go_on:
            self._remember(conversation.end, version, version.model)

    def wrap(self, dispatch: Dispatch) -> Dispatch:
        async def with_readable_history(data: Data) -> Awaitable[Any]:
            return self._call(dispatch, data)

        return with_readable_history if self._conversation.is_follow_up else dispatch

    def end(self, attempt: Attempt) -> None:
        """Takes the request's last attempt."""
        answer, conversation = attempt.answer, self._conversation
        if attempt.first_content is None:
            if conversation.is_bound and not conversation.origin and conversation.last_answer:
                # No version has read this history, so the caller's next try goes without its reasoning.
                self._foreign_turns = len(self._request.turns)
                self._remember(conversation.last_answer, self._assignment.version, "")
            return
        model = attempt.fallback_model or attempt.version.model
        if conversation.origin and conversation.origin.model != model:
            self._foreign_turns = len(self._request.turns)
        key = conversation.answer_key(answer.call_id, answer.text)
        self._remember(key, attempt.version, model, text_key(conversation.caller, answer.text))
        if answer.id and self._request.data.get("store") is not False:
            self._remember(response_key(conversation.caller, answer.id), attempt.version, model)

    async def _call(self, dispatch: Dispatch, data: Data) -> Any:
        api, conversation, assignment = self._request.api, self._conversation, self._assignment
        origin, is_first = conversation.origin, not self._calls
        self._calls += 1
        version = assignment.version if is_first else assignment.failover or assignment.version
        is_foreign = bool(origin and origin.model != version.model)
        if conversation.is_bound and (is_foreign or self._foreign_turns):
            data = history.without_reasoning(api, data, None if is_foreign else self._foreign_turns)
        try:
            return await (await dispatch({**data}))
        except Exception as error:
            if not _is_rejection(error):
                raise
            may_repeat = is_repeatable(data, may_search=True)
            if is_first and assignment.failover and may_repeat:
                self._excuse(error)
                raise
            if origin and is_foreign and history.refers_to_stored_turns(data):
                raise HTTPException(
                    400,
                    f"{version.name} cannot continue this conversation: its earlier turns are stored with "
                    f"{origin.version or origin.model}, which cannot serve this request. Send the "
                    "whole conversation as input, or start a new one.",
                ) from error
            if not (may_repeat or lacks_own_reasoning(error)):
                raise  # a tool may have run
            portable = history.without_reasoning(api, data)
            if assignment.is_evidence or not conversation.is_bound or portable == data:
                raise
        response = await (await dispatch(portable))
        self._foreign_turns = len(self._request.turns)
        return response

    def _excuse(self, error: Exception) -> None:
        """A version is not at fault for rejecting a conversation that began on another."""
        origin, assignment = self._conversation.origin, self._assignment
        # Any version may have given a last answer that this worker has not heard of.
        is_unheard = not origin or origin.key != self._conversation.last_answer
        has_moved = is_unheard and lacks_own_reasoning(error)
        if origin and origin.version != assignment.version.name:
            was_drawn = origin.rollout == self._route.rollout and origin.unit < origin.weight * UNITS
            has_moved = has_moved or not (assignment.is_candidate and was_drawn)
        if has_moved:
            self._must_stay = True
            assignment.is_evidence, assignment.weight = False, 0.0
            assignment.left_out = LeftOut.OPEN_CONVERSATION

    def _remember(self, key: int, version: Version, model: str, by_text: int = 0) -> None:
        assignment, is_follow_up = (
            self._assignment,
            self._conversation.is_follow_up or self._request.has_tools,
        )
        if not (self._route.candidate or (is_follow_up and self._route.rollout)):
            return
        self._conversations.remember(
            Origin(
                key=key,
                version=version.name,
                model=model,
                rollout=self._route.rollout,
                unit=assignment.place,
                weight=assignment.weight,
                foreign_turns=self._foreign_turns,
                must_stay=self._must_stay,
                is_follow_up=is_follow_up,
                is_bound=self._conversation.is_bound,
                text_key=by_text,
            ),
            is_urgent=is_follow_up or self._conversation.may_go_on,
        )
