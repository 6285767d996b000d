"""Failures, and what the caller sees of them."""

import asyncio
from functools import partial

import openai
import pytest
from fastapi import HTTPException

from litecanary.models.version import Prompt, Version
from litecanary_gateway.protocols.request import Api, Request
from litecanary_gateway.serving.attempt import Attempt
from litecanary_gateway.serving.history import CallHistory
from litecanary_gateway.serving.rescue import Limits, Rescue
from tests.support.sdk_clients import ask

FAILS = {"error_rate": 1}


@pytest.mark.parametrize(("status", "failure"), [(429, "rate_limit"), (400, "rejected"), (408, "timeout")])
def test_a_quick_error_is_a_failure_and_not_a_fast_answer(stack, control, status, failure):
    control.start()
    stack.provider.script({"support-v2": {**FAILS, "error_status": status}})

    assert ask(stack).version == "support"
    row = control.outcome()
    assert (row.failure, row.first_content, row.cost) == (failure, None, None)
    assert (row.status_code, row.flags["shared_failure"]) == (status, False)


@pytest.mark.parametrize("stream", [False, True])
def test_when_the_rescue_fails_too_the_error_shows_no_prompt(stack, control, stream):
    old, new = (
        Version(name=name, model=model, prompt=Prompt("replace", f"Secret orders for {name}."))
        for name, model in (("old", "support"), ("new", "support-v2"))
    )
    control.start(new, baseline=old)
    stack.provider.script({"support": FAILS, "support-v2": FAILS})
    with pytest.raises(openai.InternalServerError) as raised:
        ask(stack, stream=stream)

    response = raised.value.response
    assert "Secret" not in response.text
    row = control.outcome()
    assert (row.version, row.rescued, row.request_id) == (
        "new",
        False,
        response.headers["x-litecanary-request-id"],
    )
    assert row.flags["shared_failure"]


SEARCH, ACTION = {"type": "web_search"}, {"type": "code_interpreter", "container": {"type": "auto"}}


@pytest.mark.parametrize(("tool", "status"), [(SEARCH, 500), (ACTION, 500), (ACTION, 400), (ACTION, 429)])
def test_a_request_whose_tools_may_have_run_at_the_provider_is_never_repeated(stack, control, tool, status):
    control.start()
    stack.provider.script({"support-v2": {**FAILS, "error_status": status}})
    with pytest.raises(openai.APIStatusError) as raised:
        ask(stack, "responses", tools=[tool])

    assert raised.value.status_code == status
    assert [sent["model"] for sent in stack.provider_requests()] == ["support-v2"]
    row = control.outcome()
    assert row.failure
    assert "shared_failure" not in row.flags


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("tool", "status"), [(SEARCH, 400), (SEARCH, 429), (ACTION, 401), (ACTION, 404)])
def test_it_is_rescued_if_the_provider_turned_it_away(stack, control, tool, status, stream):
    control.start()
    stack.provider.script({"support-v2": {**FAILS, "error_status": status}})

    assert ask(stack, "responses", tools=[tool], stream=stream).version == "support"
    assert control.outcome().flags["shared_failure"] is False


@pytest.mark.parametrize(
    ("tries", "last", "is_rescued"), [([], 429, True), ([401], 429, True), ([500, 401], 401, False)]
)
def test_all_of_its_tries_decide_and_not_the_last_error(tries, last, is_rescued):
    """With no try, or after a 401, LiteLLM itself answers 429 while the entry cools down."""
    sent = []

    async def answer(attempt):
        for status in tries:
            attempt.on_try()
            attempt.on_failed_try(HTTPException(status))
        raise HTTPException(last)

    async def dispatch(data):
        sent.append(data["model"])
        return answer(first)

    request = Request(Api.RESPONSES, {"input": "Run it.", "tools": [ACTION]})
    first, old = Attempt(request, Version.plain("new")), Version.plain("old")
    rescue = Rescue(first, old, partial(Attempt, request), CallHistory(), "rollout", Limits())
    with pytest.raises(HTTPException):
        asyncio.run(rescue.run(dispatch))

    assert sent == (["new", "old"] if is_rescued else ["new"])


def test_it_keeps_the_operators_fallbacks(stack, control):
    control.start(alias="sales")
    stack.provider.script({"support-v2": FAILS})

    assert ask(stack, "responses", model="sales", tools=[SEARCH]).version == "backup"
    assert control.outcome().failure == "provider_error"


def test_a_request_that_was_blocked_for_its_content_is_never_repeated(stack, control):
    control.start()
    stack.provider.script({"support-v2": {"answer": "<policy>"}})
    with pytest.raises(openai.BadRequestError):
        ask(stack)

    assert [sent["model"] for sent in stack.provider_requests()] == ["support-v2"]
    row = control.outcome()
    assert (row.failure, row.refused) == ("", True)


def test_the_operators_fallbacks_come_after_the_rescue(stack, control):
    control.start(alias="sales")
    stack.provider.script({"support-v2": FAILS, "sales": FAILS})
    reply = ask(stack, model="sales")

    assert [sent["model"] for sent in stack.provider_requests()] == ["support-v2", "sales", "backup"]
    assert (reply.text, reply.version) == ("This is backup.", "backup")
    row = control.outcome()
    assert (row.version, row.failure, row.rescued) == ("support-v2", "provider_error", True)
    assert row.flags["shared_failure"]


@pytest.mark.parametrize("stream", [False, True])
def test_after_a_promotion_the_fallbacks_of_the_alias_and_of_the_model_both_hold(stack, control, stream):
    control.start("plain", alias="sales")
    control.promote()
    stack.provider.script({"plain": FAILS, "backup": FAILS})

    assert ask(stack, model="sales", stream=stream).text == "This is backup-v2."
    assert [sent["model"] for sent in stack.provider_requests()] == ["plain", "backup", "backup-v2"]
    row = control.outcome()
    assert (row.version, row.failure, row.rescued) == ("plain", "provider_error", True)


def test_a_reverted_version_gets_no_calls_even_as_a_fallback(stack, control):
    control.start("backup", alias="sales")
    control.roll_back()
    stack.provider.script({"sales": FAILS})
    with pytest.raises(openai.InternalServerError):
        ask(stack, model="sales")

    assert [sent["model"] for sent in stack.provider_requests()] == ["sales"]
    assert control.outcome().version == "sales"
