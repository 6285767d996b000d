import json
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from litecanary_gateway.protocols import ChatAnswer, MessagesAnswer
from tests.support.provider import messages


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
