"""Open conversations at a step, a promotion and a rollback, through the real proxy."""

import uuid

import openai
import pytest

from litecanary.models.version import Prompt, Version
from litecanary.store import keys
from tests.support.sdk_clients import ask
from tests.support.servers import eventually

NEVER = 1e-12  # a weight
APIS = {
    "chat": ("support", "support-v2"),
    "responses": ("support", "support-v2"),
    "messages": ("claude", "claude-v2"),
}


class Chat:
    """Sends back each answer whole, as the SDKs' examples do."""

    def __init__(self, stack, api):
        self._stack, self._api = stack, api
        self.history = []

    def turn(self):
        asked = [*self.history, {"role": "user", "content": str(uuid.uuid4())}]
        path = "chat/completions" if self._api == "chat" else self._api
        body = {"input": asked} if self._api == "responses" else {"messages": asked, "max_tokens": 99}
        response = self._stack.http.post(f"/v1/{path}", json={"model": APIS[self._api][0], **body})
        assert response.status_code == 200, response.text
        answer = response.json()
        if self._api == "chat":
            self.history = [*asked, answer["choices"][0]["message"]]
        else:
            self.history = asked + (
                answer.get("output") or [{"role": "assistant", "content": answer["content"]}]
            )
        return response.headers["x-litecanary-version"]


def start(stack, control, api, weight, baseline="<signed>"):
    old, new = APIS[api]
    stack.provider.script({old: {"answer": baseline}, new: {"answer": "<strict>"}})
    control.start(new, weight, alias=old)
    return old, new


def promote(control):
    route = control.route
    control.change(baseline=route.candidate, candidate=None, weight=0.0, previous=[route.baseline])


@pytest.mark.parametrize("api", APIS)
def test_a_conversation_with_reasoning_ends_where_it_began(stack, control, api):
    old, new = start(stack, control, api, NEVER)
    early, late = Chat(stack, api), Chat(stack, api)
    served = [early.turn()]
    control.change(weight=1.0)
    served += [early.turn(), late.turn(), late.turn()]
    promote(control)
    served += [early.turn(), late.turn()]

    assert served == [old, old, new, new, old, new]
    assert [sent["model"] for sent in stack.provider_requests()] == served
    rows = control.take(6)
    assert [bool(row.rollout) for row in rows] == [True, False, True, True, False, False]
    assert [row.left_out for row in rows] == ["", "open_conversation", "", "", "open_conversation", ""]


@pytest.mark.parametrize("began", ["in the rollout", "before it"])
def test_a_candidate_is_not_blamed_for_rejecting_a_history_that_a_step_brought_it(stack, control, began):
    old, _ = start(stack, control, "chat", NEVER, baseline="No reasoning here.")
    chat = Chat(stack, "chat")
    if began == "before it":
        chat.history = [
            {"role": "user", "content": str(uuid.uuid4())},
            {"role": "assistant", "content": "Yes."},
        ]
    else:
        chat.turn()
        control.outcome()
    control.change(weight=1.0)

    assert [chat.turn(), chat.turn()] == [old, old]
    assert [(row.rollout, row.candidate) for row in control.take(2)] == [("", True), ("", False)]


def test_a_candidate_is_not_blamed_for_a_turn_that_its_worker_has_not_heard_of(stack, control):
    old, new = start(stack, control, "chat", 1.0)
    chat = Chat(stack, "chat")
    assert chat.turn() == new
    elsewhere = {"role": "assistant", "content": "Yes.", "reasoning_content": f"signed by {old}"}
    chat.history += [{"role": "user", "content": "And?"}, elsewhere]

    assert chat.turn() == old
    assert [row.left_out for row in control.take(2)] == ["", "open_conversation"]


def test_a_candidate_that_rejects_its_own_conversations_or_a_few_shot_prompt_is_blamed(stack, control):
    route = control.start()
    chat = Chat(stack, "chat")
    chat.turn()
    stack.provider.script({"support-v2": {"error_rate": 1, "error_status": 400}})
    chat.turn()
    chat.turn()
    ask(stack, messages=[{"role": role, "content": "Text"} for role in ("user", "assistant", "user")])

    assert [(row.rollout, row.failure) for row in control.take(4)[1:]] == [(route.rollout, "rejected")] * 3


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("cause", ["rollback", "rescue", "unknown history"])
def test_a_conversation_goes_on_at_the_baseline_without_the_candidates_reasoning(stack, control, api, cause):
    old, new = start(stack, control, api, 1.0)
    chat = Chat(stack, api)
    assert chat.turn() == new
    if cause == "rescue":
        stack.provider.script({new: {"error_rate": 1}})
    else:
        control.roll_back()
    if cause == "unknown history":
        chat.history[0]["content"] = str(uuid.uuid4())
    assert chat.turn() == old
    stack.provider_requests()

    assert chat.turn() == old
    (sent,) = map(str, stack.provider_requests())
    assert (sent.count("signed by"), f"signed by {old} " in sent, sent.count("Here is the answer.")) == (
        1,
        True,
        2,
    )
    control.take(3)


def test_a_stored_conversation_that_cannot_go_on_is_told_why(stack, control):
    control.start()
    opened = ask(stack, "responses").body.id
    control.roll_back()
    stack.provider.script({"support": {"error_rate": 1, "error_status": 400}})

    with pytest.raises(openai.BadRequestError, match=r"stored with support-v2.*start a new one"):
        ask(stack, "responses", previous_response_id=opened)
    control.take(2)


@pytest.mark.parametrize("stream", [False, True])
def test_a_stored_conversation_keeps_its_prompt_when_both_versions_share_a_model(stack, control, stream):
    control.start(Version(name="terse", model="support", prompt=Prompt("append", "Be terse.")))
    body = ask(stack, "responses", stream=stream).body
    control.change(weight=0.5)

    opened = body[0].response.id if stream else body.id
    assert ask(stack, "responses", previous_response_id=opened).version == "terse"
    control.take(2)


@pytest.mark.parametrize("cause", ["no_controller", "no_match", "provider_state"])
def test_a_conversation_that_is_stored_with_the_candidate_stays_there_outside_the_trial(
    stack, control, cause
):
    control.start(Version(name="v2", model="support-v2", prompt=Prompt("edit", "terse", find="brief")))
    options = {"system": "Be brief."}
    opened = ask(stack, "responses", **options).body.id
    control.outcome()
    if cause == "no_controller":
        control.beat(0.001)
        eventually(lambda: ask(stack, **options).version == "support")
        control.rest()
    options = {"no_match": {}, "provider_state": {**options, "background": True}}.get(cause, options)

    assert ask(stack, "responses", previous_response_id=opened, **options).version == "v2"
    row = control.outcome()
    assert (row.left_out, row.rollout) == (cause, "")


def test_a_rejected_history_is_not_sent_again_if_a_tool_may_have_acted(stack, control):
    control.start(weight=0.0)
    stack.provider.script({"support": {"error_rate": 1, "error_status": 400}})
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "signed"}
    history = [{"role": "user", "content": "Run it."}, thought, {"role": "user", "content": "Go on."}]
    tool = {"type": "code_interpreter", "container": {"type": "auto"}}

    with pytest.raises(openai.BadRequestError):
        stack.openai.responses.create(model="support", input=history, tools=[tool])

    assert len(stack.provider_requests()) == 1
    control.outcome()


def test_a_few_shot_prompt_gets_the_set_share(stack, control):
    control.start(weight=0.5)
    examples = [{"role": "user", "content": "Refund?"}, {"role": "assistant", "content": "billing"}]
    asked = ([*examples, {"role": "user", "content": f"Ticket {number}"}] for number in range(40))

    assert {ask(stack, messages=messages).version for messages in asked} == {"support", "support-v2"}
    assert len([row for row in control.take(40) if row.rollout]) == 40


@pytest.mark.slow
def test_a_restarted_worker_learns_from_redis_where_each_conversation_is(stack, control):
    _, new = start(stack, control, "chat", 1.0)
    chat = Chat(stack, "chat")
    chat.turn()
    control.outcome()
    eventually(lambda: stack.redis.newest(keys.SESSIONS))
    stack.stop()
    stack.start()
    control.beat()
    control.change(weight=0.5)

    assert chat.turn() == new
    assert chat.history[0]["content"] not in str(stack.redis.newest(keys.SESSIONS, 100))
    control.outcome()
