import json

import pytest

from litecanary.errors import InputError
from litecanary_gate.comparison.order import reading_order
from litecanary_gate.comparison.requests import collect, read_requests

MESSAGES = [{"role": "user", "content": "Where is parcel 7?"}]
SCHEMA = {"type": "object", "properties": {"token": {"type": "string"}, "api_key": {"type": "string"}}}
PARAMETERS = {
    "tools": [{"type": "function", "function": {"name": "find", "parameters": SCHEMA}}],
    "response_format": {"type": "json_schema", "json_schema": {"name": "found", "schema": SCHEMA}},
    "max_tokens": 50,
    "top_k": 3,
}
KEPT = {"messages": MESSAGES, **PARAMETERS}
BODY = {"model": "support", **KEPT, "stream": True, "stream_options": {}, "api_key": "sk-1", "user": "ann"}
LOGGED = {"call_type": "acompletion", "model_group": "support", "id": "a", "trace_id": "t"}


def read(*lines):
    return collect(enumerate(lines, 1), ["support"])


@pytest.mark.parametrize(
    "line",
    [
        BODY,
        {"id": "a", "request": BODY},
        {"custom_id": "a", "method": "POST", "url": "/v1/chat/completions", "body": BODY},
        {"custom_id": "a", "url": "/chat/completions", "body": BODY, "session": "s", "slice": "", "at": 1},
        LOGGED | {"messages": MESSAGES, "model_parameters": PARAMETERS | {"stream": True, "max_retries": 0}},
        LOGGED | {"messages": {}, "proxy_server_request": json.dumps(BODY)},
    ],
)
def test_every_format_gives_the_request_with_its_parameters_in_their_order(line):
    (request,) = read(line).requests
    assert request.path == "/v1/chat/completions" and request.content() == KEPT
    assert json.dumps(request.content()["tools"]) == json.dumps(PARAMETERS["tools"])


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (BODY | {"tools": [{"type": "mcp", "server_url": "x"}]}, "act at the provider"),
        (BODY | {"web_search_options": {}}, "act at the provider"),
        (BODY | {"extra_body": {"search_parameters": {}}}, "act at the provider"),
        ({"input": "Hi", "tools": [{"type": "code_interpreter"}]}, "act at the provider"),
        ({"input": "Hi", "conversation": "conv_1"}, "that the provider keeps"),
        ({"url": "/v1/embeddings", "body": {"input": "Hi"}}, "not for text generation"),
        (LOGGED | {"messages": [{"role": "user", "content": "redacted-by-litellm"}]}, "without their text"),
        (LOGGED | {"model_group": "sales", "messages": MESSAGES}, "other models"),
    ],
)
def test_what_cannot_be_replayed_is_left_out_and_counted(line, reason):
    found = read(BODY, line)
    assert len(found.requests) == 1 and reason in found.notes()[0]


def test_nothing_is_stored_at_the_provider():
    requests = read(BODY | {"store": True}, {"input": "Hi"}).requests
    assert [request.content()["store"] for request in requests] == [False, False]


@pytest.mark.parametrize("line", ["{", "[1]", '{"question": "Hi"}', '{"messages": "Hi"}', '{"body": 3}'])
def test_a_bad_line_gets_its_number(write, line):
    with pytest.raises(InputError, match=r"past\.jsonl: line 3: "):
        read_requests(write("past.jsonl", f"{json.dumps(BODY)}\n\n{line}\n"))


def chat(*texts, **more):
    roles = ("user", "assistant")
    return {"messages": [{"role": roles[n % 2], "content": text} for n, text in enumerate(texts)], **more}


def sizes(*lines):
    return sorted(map(len, reading_order(read(*lines).requests)))


def test_a_conversation_is_one_cluster_by_its_session_or_its_history():
    assert sizes(chat("a"), chat("a", "b", "c", "d", "e"), chat("a", "b", "c"), chat("x")) == [1, 3]
    assert sizes(*(chat(str(n), litellm_session_id="busy") for n in range(50)), chat("x")) == [1, 5]


def test_a_captured_chat_is_one_cluster_though_its_first_request_has_no_session():
    later = chat("a", "b", "c", session="1f"), chat("a", "b", "c", "d", "e", session="1f")
    assert sizes(chat("a"), *later, chat("x")) == [1, 3]


def test_a_common_opening_does_not_make_one_conversation():
    assert sizes(*(chat("example", "answer", str(n)) for n in range(9))) == [1] * 9
    assert sizes(chat("Hi"), *(chat("Hi", "Hello", str(n)) for n in range(9))) == [1] * 8 + [2]


def test_the_order_is_random_and_does_not_depend_on_the_files():
    lines = [chat(str(n)) for n in range(200)]
    forward, backward = (reading_order(read(*some).requests) for some in (lines, lines[::-1]))
    first = [int(cluster[0].content()["messages"][0]["content"]) for cluster in forward[:50]]
    assert forward == backward and 15 < sum(n < 100 for n in first) < 35
