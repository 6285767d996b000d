"""The cost that we report, against the provider's prices and against what LiteLLM books."""

import json

import msgspec
import pytest

from litecanary.models.policy import GatewayPolicy
from tests.support.sdk_clients import APIS, ask
from tests.support.servers import eventually

SHADOWING = msgspec.convert({"shadow": {"sample_rate": 1}}, GatewayPolicy)
QUESTION = "word " * 1000
INPUT, CACHED, WRITTEN, OUTPUT = 1e-6, 1e-7, 1.25e-6, 4e-6
CASES = [
    *((api, "gpt-4o") for api in APIS),
    *((api, model) for api in ("chat", "responses", "messages") for model in ("claude-caching", "grok")),
]


def logged(stack, reply):
    def find():
        lines = map(json.loads, (stack.folder / "calls.jsonl").read_text().splitlines())
        ours = (
            line for line in lines if (line["notes"] or {}).get("litecanary_request_id") == reply.request_id
        )
        return list(ours)

    (stack.folder / "calls.jsonl").touch()
    eventually(find)
    return find()[0]


def call(stack, control, api, model, answer, stream):
    control.start(model)
    stack.provider.script({model: {"answer": answer, "output_tokens": 100}})
    reply = ask(stack, api, question=QUESTION, stream=stream)
    return control.outcome(), logged(stack, reply)["response_cost"]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("api", "model"), CASES)
def test_the_bill_has_the_cache_discount_and_the_list_cost_does_not(stack, control, api, model, stream):
    row, litellms = call(stack, control, api, model, "<cached>", stream)

    assert row.cached_tokens == 999
    assert row.cost == pytest.approx(1000 * INPUT + 100 * OUTPUT)
    assert row.billed_cost == pytest.approx(INPUT + 999 * CACHED + 100 * OUTPUT)
    assert row.billed_cost == pytest.approx(litellms)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_writing_to_the_cache_costs_more_than_the_list_price(stack, control, api, stream):
    row, litellms = call(stack, control, api, "claude-caching", "<cache write>", stream)

    assert row.billed_cost == pytest.approx(INPUT + 999 * WRITTEN + 100 * OUTPUT)
    assert row.billed_cost == pytest.approx(litellms)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("api", "model", "answer", "booked_tokens"),
    [
        *((api, "gpt-4o", "<reasoning inside>", 1000) for api in APIS),
        *((api, "grok", "<reasoning outside>", 1000) for api in ("chat", "messages")),
        # Here LiteLLM books less than the provider counted: only the reasoning, or only the answer.
        *((api, "gpt-4o", "<reasoning outside>", 900) for api in ("chat", "completions")),
        ("responses", "grok", "<reasoning outside>", 100),
    ],
)
def test_reasoning_is_paid_for_once_wherever_it_is_counted(
    stack, control, api, model, answer, booked_tokens, stream
):
    row, litellms = call(stack, control, api, model, answer, stream)

    assert row.output_tokens == 1000
    assert (row.cost, row.billed_cost) == pytest.approx([1000 * INPUT + 1000 * OUTPUT] * 2)
    assert 1000 * INPUT + booked_tokens * OUTPUT - 1e-9 <= litellms <= row.billed_cost + 1e-9


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", APIS)
def test_a_shadow_copy_reports_both_bills(stack, control, api, stream):
    control.start("gpt-4o", weight=0.0, shadow=True, background=True, policy=SHADOWING)
    stack.provider.script({"support": {"output_tokens": 100}})
    stack.provider.script({"gpt-4o": {"answer": "<cached>", "output_tokens": 100}})
    ask(stack, api, question=QUESTION, stream=stream)

    (pair,) = control.take(1, "pairs")
    assert pair.billed_cost == pytest.approx((pair.cost[0], INPUT + 999 * CACHED + 100 * OUTPUT))


def test_a_model_with_no_price_has_no_bill(stack, control):
    control.start("unpriced")
    ask(stack)

    assert control.outcome().billed_cost is None
