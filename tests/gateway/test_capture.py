import time

import openai
import pytest

from litecanary.models.capture import Capture
from litecanary.models.version import Prompt, Version
from litecanary.store import capture, keys
from tests.support.sdk_clients import APIS, QUESTION, ask
from tests.support.servers import eventually

TOOL = {
    "type": "function",
    "function": {
        "name": "find",
        "parameters": {"type": "object", "properties": {"token": {"type": "string"}}},
    },
}


@pytest.fixture
def kept(stack):
    """Waits for this many captured requests, and returns them oldest first."""

    def read():
        return list(capture.newest_requests(stack.redis, "support", Capture()))[::-1]

    capture.erase(stack.redis, "support")
    return lambda count: eventually(lambda: len(read()) >= count and read())


def test_nothing_is_captured_by_default(stack, control, kept):
    control.start()
    ask(stack)
    time.sleep(0.5)
    assert not stack.redis.call("EXISTS", keys.capture("support"))


@pytest.mark.parametrize("api", APIS)
def test_a_request_is_captured_as_its_caller_sent_it(stack, control, kept, api):
    prompted = Version(
        name="v2", model="support-v2", prompt=Prompt("append", "Orders."), params={"top_p": 0.5}
    )
    control.start(prompted, capture=Capture())
    ask(
        stack,
        api,
        key="sk-app",
        extra_body={"temperature": 0.25},
        extra_headers={"x-litellm-session-id": "visit-1"},
    )

    (request,) = kept(1)
    assert (request.body["model"], request.body["temperature"]) == ("support", 0.25)
    assert request.body.keys() <= {"model", "temperature", "max_tokens", "messages", "input", "prompt"}
    assert QUESTION in str(request) and request.session
    assert not any(text in str(request) for text in ("Orders.", "sk-app", "visit-1"))
    # The expiry is set by the command after the write.
    eventually(lambda: 0 < stack.redis.call("PTTL", keys.capture("support")) <= 7 * 86_400_000)


def test_a_request_that_fails_on_both_versions_is_left_out_with_no_fault_logged(stack, control, kept):
    control.start(capture=Capture())
    failing = {"when": {"Fail": {"error_rate": 1}}}
    stack.provider.script({"support": failing, "support-v2": failing})
    with pytest.raises(openai.InternalServerError):
        ask(stack, question="Fail.")
    ask(stack)

    (request,) = kept(1)
    assert QUESTION in str(request)


def test_tools_stay_whole_and_credentials_stay_out(stack, control, kept):
    control.start(capture=Capture())
    control.promote()
    extra = {"vendor": {"access_token": "s3cret", "mode": "fast"}}
    ask(stack, tools=[TOOL], response_format={"type": "json_object"}, max_tokens=99, extra_body=extra)

    (request,) = kept(1)
    assert (request.body["tools"], request.body["response_format"]) == ([TOOL], {"type": "json_object"})
    assert (request.body["vendor"], request.body["max_tokens"]) == ({"mode": "fast"}, 99)
    assert "s3cret" not in str(request)


@pytest.mark.parametrize(
    ("api", "options"),
    [
        ("chat", {"extra_body": {"no-log": True}}),
        ("chat", {"extra_headers": {"x-litellm-enable-message-redaction": "true"}}),
        ("messages", {"extra_headers": {"x-litellm-enable-message-redaction": "true"}}),
        ("responses", {"tools": [{"type": "web_search"}]}),
        ("responses", {"conversation": "conv_1"}),
    ],
)
def test_what_may_not_be_logged_or_sent_again_is_not_captured(stack, control, kept, api, options):
    control.start(capture=Capture())
    ask(stack, api, **options)
    ask(stack, seed=7)

    assert [request.body.get("seed") for request in kept(1)] == [7]
