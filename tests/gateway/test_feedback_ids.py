"""Scores by the ids that applications already have."""

from uuid import uuid4

import pytest

from litecanary.store import keys
from tests.gateway.test_billing import logged
from tests.support.sdk_clients import APIS, ask

RED, APP = "sk-red-team", "sk-app"


def score(stack, key=None, **body):
    headers = {"authorization": f"Bearer {key}"} if key else {}
    return stack.http.post("/litecanary/feedback", json={"score": 1, **body}, headers=headers)


def ids_in(api, body, stream):
    if not stream:
        return {body.id}
    if api == "responses":
        return {body[0].response.id, body[-1].response.id}
    return {body[0].message.id} if api == "messages" else {body[0].id, body[-1].id}


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("api", "model"),
    [
        *((api, "support-v2") for api in APIS),
        ("chat", "claude"),
        ("responses", "claude"),
        ("messages", "chat-only"),
    ],
)
def test_the_responses_id_and_the_call_id_name_the_request(stack, control, api, model, stream):
    route = control.start(model)
    reply = ask(stack, api, stream=stream, key=APP)
    named = [{"response_id": one} for one in ids_in(api, reply.body, stream)]
    named.append({"call_id": reply.headers["x-litellm-call-id"]})

    for ids in named:
        assert score(stack, APP, **ids).status_code == 200, ids

    rows = control.take(len(named), "feedback")
    assert {(row.request_id, row.rollout, row.candidate) for row in rows} == {
        (reply.request_id, route.rollout, True)
    }


def test_a_sessions_score_goes_to_its_latest_answer_and_redis_sees_no_id(stack, control):
    route, session = control.start(), f"ticket-{uuid4()}"
    _, last = (ask(stack, extra_headers={"x-litellm-session-id": session}) for _ in range(2))
    assert score(stack, response_id=last.body.id).status_code == 200

    assert score(stack, session_id=session, score=0).status_code == 200

    row = control.take(2, "feedback")[1]
    assert (row.request_id, row.rollout, row.score) == (last.request_id, route.rollout, 0)
    stored = repr(stack.redis.call("HGETALL", keys.SERVED))
    assert session not in stored and last.body.id not in stored


def test_a_session_that_is_not_kept_on_one_version_is_no_evidence(stack, control):
    control.start(policy={"sticky": "none"})
    ask(stack, extra_headers={"x-litellm-session-id": (session := str(uuid4()))})

    assert score(stack, session_id=session).status_code == 200
    assert control.take(1, "feedback")[0].rollout == ""


def test_the_trace_id_that_litellm_logs_names_the_request_in_langfuses_spelling(stack, control):
    control.start()
    reply = ask(stack)

    assert score(stack, trace_id=logged(stack, reply)["trace_id"].replace("-", "")).status_code == 200
    assert control.take(1, "feedback")[0].request_id == reply.request_id


@pytest.mark.parametrize(
    ("field", "header"), [("call_id", "x-litellm-call-id"), ("session_id", "x-litellm-session-id")]
)
def test_one_team_cannot_take_or_score_anothers_id(stack, control, field, header):
    control.start()
    chosen = {field: str(uuid4())}
    ours = ask(stack, key=RED, extra_headers={header: chosen[field]})
    assert score(stack, APP, **chosen).status_code == 400

    theirs = ask(stack, key=APP, extra_headers={header: chosen[field]})

    assert [score(stack, key, **chosen).status_code for key in (APP, RED)] == [200, 200]
    assert [row.request_id for row in control.take(2, "feedback")] == [theirs.request_id, ours.request_id]
    assert "several teams" in score(stack, **chosen).text


def test_a_rescued_answers_id_is_no_evidence_and_an_admin_can_score_it(stack, control):
    control.start()
    stack.provider.script({"support-v2": {"error_rate": 1}})

    assert score(stack, request_id=ask(stack, key=APP).body.id).status_code == 200

    (row,) = control.take(1, "feedback")
    assert (row.version, row.rollout) == ("support", "")
