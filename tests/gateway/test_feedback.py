import time

from msgspec.structs import replace

from litecanary.config.policy import FEEDBACK_WINDOW
from litecanary.models.request_id import mint, read
from tests.support.manual_controller import SECRET
from tests.support.sdk_clients import ask

PATH = "/litecanary/feedback"
APP = {"authorization": "Bearer sk-app"}


def test_feedback_belongs_to_its_requests_stage(stack, control):
    route = control.start(weight=0.999999, policy={"checks": {"signals": {"solved": {}}}})
    request_id = ask(stack).request_id
    control.change(weight=1.0)
    for body in ({"score": 0.25}, {"score": True, "name": "solved"}):
        assert stack.http.post(PATH, json={"request_id": request_id, **body}, headers=APP).status_code == 200

    started = control.outcome().started
    rows = control.take(2, "feedback")
    assert [(row.name, row.score) for row in rows] == [("quality", 0.25), ("solved", 1.0)]
    assert {(row.rollout, row.weight, row.candidate, row.started, row.request_id) for row in rows} == {
        (route.rollout, 0.999999, True, started, request_id)
    }


def test_near_a_rollback_a_sound_outcome_does_not_wait_for_its_batch(stack, control):
    """Feedback never waits, so it would overtake an outcome that did."""
    control.start(weight=0.5)
    ask(stack)
    control.outcome()
    control.announce_near_rollback("support")
    control.change()  # the worker has then read the announcement too
    stack.http.post(PATH, json={"request_id": ask(stack).request_id, "score": 1})

    control.take(1, "feedback")
    assert [(len(batch.outcomes), len(batch.feedback)) for batch in control.batches[1:]] in (
        [(1, 1)],
        [(1, 0), (0, 1)],
    )


def test_feedback_on_a_rescued_request_is_no_evidence(stack, control):
    control.start()
    stack.provider.script({"support-v2": {"error_rate": 1}})
    stack.http.post(PATH, json={"request_id": ask(stack).request_id, "score": 1})

    (row,) = control.take(1, "feedback")
    assert (row.version, row.rollout) == ("support", "")


def test_bad_feedback_is_refused_with_its_cause(stack, control):
    control.start()
    real = ask(stack).request_id
    served = read(real, SECRET)
    old = mint(replace(served, started=time.time() - FEEDBACK_WINDOW - 1), SECRET)
    scores = ("NaN", "-0.1", "7", '"good"', "null", "1e999")
    causes = {f'{{"request_id": "{real}", "score": {score}}}': "score" for score in scores} | {
        f'{{"request_id": "{real}", "score": 1, "name": "judge"}}': "knows only quality",
        f'{{"request_id": "{real}", "score": 1, "nmae": "x"}}': "unknown key",
        f'{{"request_id": "{mint(served, b"invented")}", "score": 1}}': "altered",
        f'{{"request_id": "{old}", "score": 1}}': "48 hours",
        '{"request_id": "chatcmpl-123", "score": 1}': "not a request id",
        '{"score": 1}': "request_id",
    }
    for body, cause in causes.items():
        response = stack.http.post(PATH, content=body, headers={"content-type": "application/json"})
        assert response.status_code == 400, (body, response.text)
        assert cause in response.json()["error"]["message"], (body, response.text)
    assert not control.rest("feedback")


def test_feedback_needs_a_key(stack, control):
    control.start()
    body = {"request_id": ask(stack).request_id, "score": 1}

    assert stack.http.post(PATH, json=body, headers={"authorization": "Bearer sk-unknown"}).status_code == 401
    control.outcome()
