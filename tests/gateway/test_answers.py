import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from litecanary.grading.completion import Completion
from litecanary_gateway.protocols import ChatAnswer, MessagesAnswer, ResponsesAnswer
from tests.support.provider import chat, messages


@given(st.lists(st.integers(0, 900), max_size=12))
def test_an_anthropic_stream_reads_the_same_wherever_it_is_cut(cuts):
    _, *events = messages({"model": "claude"}, "<cached>", "Grüße aus Köln", (50, 3))
    frames = (
        f"event: x\r\ndata: {json.dumps(event, ensure_ascii=False)}\r\n\r\n"
        for part in events
        for event in part
    )
    stream, answer = "".join(frames).encode(), MessagesAnswer()
    edges = [0, *sorted(cuts), None]
    for start, end in pairwise(edges):
        answer.read_chunk(stream[start:end])

    assert (answer.text, answer.failure()) == ("Grüße aus Köln", "")
    assert (answer.input_tokens, answer.output_tokens) == (50, 3)


def test_reasoning_begins_an_answer_but_is_not_one():
    answer = ChatAnswer()
    answer.read(
        {"choices": [{"message": {"content": " ", "reasoning_content": "Hmm."}, "finish_reason": "length"}]}
    )

    assert (answer.has_begun, answer.failure()) == (True, "empty")


def test_a_count_that_could_spoil_a_batch_is_left_out():
    answer = ChatAnswer()
    answer.read({"choices": [], "usage": {"prompt_tokens": -5, "completion_tokens": 10**30}})

    assert (answer.input_tokens, answer.output_tokens) == (0, 0)


def read(reader, whole=None, chunks=()):
    answer = reader()
    if whole:
        answer.read(whole)
    for chunk in chunks:
        answer.read_chunk(chunk)
    return answer


def test_every_message_of_a_response_is_read_and_the_last_is_the_answer():
    texts = ["Let me check.", '{"city": "Oslo"}']
    output = [{"type": "message", "content": [{"text": text}]} for text in texts]
    whole = {"status": "completed", "output": output}
    deltas = [
        {"type": "response.output_text.delta", "output_index": place, "delta": letter}
        for place, text in enumerate(texts)
        for letter in text
    ]
    events = [*deltas, {"type": "response.completed", "response": whole}]

    for answer in (read(ResponsesAnswer, whole), read(ResponsesAnswer, chunks=events)):
        assert (answer.text, answer.completion().text) == ("\n".join(texts), texts[1])


def chat_ending(reason, native=None):
    native = {"provider_specific_fields": {"native_finish_reason": native}} if native else {}
    return {"choices": [{"message": {"content": "Half an"}, "finish_reason": reason, **native}]}


@pytest.mark.parametrize(
    "whole", [chat_ending("error"), chat_ending("stop", "error"), chat_ending("stop", "ERROR")]
)
def test_an_answer_that_ended_in_an_error_is_a_failure(whole):
    assert read(ChatAnswer, whole).failure() == "provider_error"


@pytest.mark.parametrize(
    ("reader", "whole", "is_cut_off"),
    [
        (ChatAnswer, chat_ending("length"), True),
        (ChatAnswer, chat_ending("stop", "model_context_window_exceeded"), True),
        (ChatAnswer, chat_ending("stop", "end_turn"), False),
        (ResponsesAnswer, {"status": "incomplete"}, True),
        (
            ResponsesAnswer,
            {"status": "incomplete", "incomplete_details": {"reason": "content_filter"}},
            False,
        ),
        (MessagesAnswer, {"stop_reason": "max_tokens"}, True),
        (MessagesAnswer, {"stop_reason": "stop_sequence"}, False),
    ],
)
def test_an_answer_that_ended_at_a_limit_is_cut_off(reader, whole, is_cut_off):
    assert read(reader, whole).completion().is_cut_off is is_cut_off


def test_each_api_gives_the_parts_of_its_usage():
    def openai(read, written):
        return {
            read: 100,
            written: 50,
            f"{read}_details": {"cached_tokens": 70, "cache_write_tokens": 20},
            f"{written}_details": {"reasoning_tokens": 30},
            "total_tokens": 180,
        }

    first = {"input_tokens": 10, "cache_read_input_tokens": 70, "cache_creation_input_tokens": 20}
    last = {"output_tokens": 50, "output_tokens_details": {"thinking_tokens": 30}}
    events = [
        {"type": "message_start", "message": {"usage": first}},
        {"type": "message_delta", "usage": last},
    ]
    for answer, total in (
        (read(ChatAnswer, {"usage": openai("prompt_tokens", "completion_tokens")}), 180),
        (read(ResponsesAnswer, {"usage": openai("input_tokens", "output_tokens")}), 180),
        (read(MessagesAnswer, chunks=events), 0),
    ):
        assert (answer.input_tokens, answer.cached_tokens, answer.cache_write_tokens) == (100, 70, 20)
        assert (answer.output_tokens, answer.reasoning_tokens, answer.total_tokens) == (50, 30, total)


@pytest.mark.parametrize("fault", ["", "<tool>", "<bad tool>", "<refusal>"])
def test_plain_chat_json_is_seen_as_the_gateway_sees_it(fault):
    whole, *parts = chat({"model": "m"}, fault, "" if fault else "Two words", (5, 3))
    streamed = read(ChatAnswer, chunks=[event for part in parts for event in part])

    assert Completion.from_chat(whole["choices"][0], 1) == read(ChatAnswer, whole).completion()
    assert streamed.completion() == read(ChatAnswer, whole).completion()
