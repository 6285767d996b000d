"""Every API, streamed or not, through the real proxy."""

from contextlib import suppress

import anthropic
import httpx
import openai
import pytest

from litecanary.models.request_id import read
from litecanary.models.version import Prompt, Version
from tests.support.manual_controller import SECRET
from tests.support.provider import strings
from tests.support.sdk_clients import APIS, ask, piece, send

every_api = pytest.mark.parametrize("api", APIS)
both_ways = pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])
# An API, and a model that speaks it or that LiteLLM translates it for.
PATHS = [(api, "support-v2") for api in APIS]
PATHS += [("messages", "claude"), ("chat", "claude"), ("responses", "chat-only"), ("messages", "chat-only")]
every_path = pytest.mark.parametrize(("api", "model"), PATHS)
ERRORS = (openai.APIError, anthropic.APIError, httpx.HTTPError)


@every_path
@both_ways
def test_the_candidate_answers_under_the_alias(stack, control, api, model, stream):
    route = control.start(model)
    reply = ask(stack, api, stream=stream)

    assert (reply.text, reply.version) == (f"This is {model}.", model)
    assert stream or reply.body.model == "support"
    row = control.outcome()
    assert (row.version, row.candidate, row.rollout, row.revision) == (
        model,
        True,
        route.rollout,
        route.revision,
    )
    assert (row.failure, row.refused, row.rescued, row.client_left) == ("", False, False, False)
    assert 0 < row.first_content <= row.latency
    if (api, stream) != ("completions", True):  # there LiteLLM passes on no usage unless it is asked for
        assert (row.input_tokens, row.output_tokens) == (4, 3)
    assert row.cost == pytest.approx(row.input_tokens * 1e-6 + row.output_tokens * 4e-6)
    served = read(reply.request_id, SECRET)
    assert (served.version, served.rollout, served.started) == (model, route.rollout, row.started)
    assert served.evidence


@every_api
@both_ways
def test_a_bundle_brings_its_prompt_and_parameters(stack, control, api, stream):
    prompt, params = Prompt("prepend", "Be brief."), {"top_p": 0.5, "temperature": None, "max_tokens": 77}
    model = "claude" if api == "messages" else "support"
    control.start(Version(name="brief", model=model, prompt=prompt, params=params))
    reply = ask(stack, api, stream=stream, system="Be kind.", extra_body={"temperature": 0.9})

    (sent,) = stack.provider_requests()
    assert reply.version == "brief"
    text = " ".join(strings([sent.get(name) for name in ("system", "instructions", "messages", "prompt")]))
    assert text.startswith("Be brief.\n\nWhere" if api == "completions" else "Be brief.\n\nBe kind.")
    assert (sent["top_p"], sent.get("temperature")) == (0.5, None)
    assert sent["max_output_tokens" if api == "responses" else "max_tokens"] == 77
    assert "Be brief" not in str(reply.body)
    control.outcome()


@every_api
@both_ways
@pytest.mark.parametrize(
    ("script", "failure"),
    [({"error_rate": 1}, "provider_error"), ({"answer": "<empty>"}, "empty")],
    ids=["500", "empty"],
)
def test_the_baseline_rescues_a_failed_candidate(stack, control, api, stream, script, failure):
    control.start(Version(name="v2", model="support-v2", prompt=Prompt("replace", "Secret orders.")))
    stack.provider.script({"support-v2": script})
    reply = ask(stack, api, stream=stream, key="sk-app")

    assert (reply.text, reply.version) == ("This is support.", "support")
    assert stream or reply.body.model == "support"
    assert "Secret orders" not in str(stack.provider_requests()[-1])
    row = control.outcome()
    assert (row.version, row.candidate, row.failure, row.rescued, row.cost) == (
        "v2",
        True,
        failure,
        True,
        None,
    )
    assert row.request_id == reply.request_id
    assert not read(reply.request_id, SECRET).evidence


@every_path
def test_a_stream_that_dies_before_its_content_is_rescued(stack, control, api, model):
    control.start(model)
    stack.provider.script({model: {"answer": "<dies>"}})

    assert ask(stack, api, stream=True).text == "This is support."
    row = control.outcome()
    assert row.failure
    assert row.rescued


@every_path
@pytest.mark.parametrize("fault", ["<drops>", "<stops>"])
def test_a_stream_that_the_provider_cuts_is_a_failure(stack, control, api, model, fault):
    control.start(model)
    stack.provider.script({model: {"answer": fault}})
    with suppress(*ERRORS):
        ask(stack, api, stream=True)

    row = control.outcome()
    assert row.failure in ("broken_stream", "provider_error")
    assert (row.rescued, row.client_left) == (False, False)
    assert [sent["model"] for sent in stack.provider_requests()] == [model]


@every_api
def test_a_stream_that_the_client_cuts_is_no_failure(stack, control, api):
    control.start()
    stack.provider.script({"support-v2": {"answer": "<stalls>"}})
    with send(stack, api, stream=True).parse() as events:
        next(event for event in events if piece(api, event))

    row = control.outcome()
    assert (row.failure, row.client_left, row.cost) == ("", True, None)


@both_ways
@pytest.mark.parametrize("weight", [1.0, 1e-12], ids=["candidate", "baseline"])
def test_a_caller_who_gives_up_waiting_is_a_failure_in_either_arm(stack, control, stream, weight):
    control.start(weight=weight)
    stack.provider.script({model: {"delay": 2} for model in ("support", "support-v2")})
    with pytest.raises(openai.APITimeoutError):
        ask(stack, stream=stream, timeout=0.4)

    row = control.outcome()
    assert (row.failure, row.candidate, row.rescued) == ("abandoned", weight == 1, False)
    assert row.latency < 2


@pytest.mark.parametrize(("api", "model"), [path for path in PATHS if path[0] != "completions"])
@both_ways
def test_a_refusal_signal_is_a_refusal_and_not_an_empty_answer(stack, control, api, model, stream):
    control.start(model)
    stack.provider.script({model: {"answer": "<refusal>"}})
    reply = ask(stack, api, stream=stream)

    row = control.outcome()
    assert (row.failure, row.refused, reply.version) == ("", True, model)
    assert row.request_id == reply.request_id


@pytest.mark.parametrize(("api", "model"), [("chat", "support-v2"), ("responses", "support-v2"), PATHS[4]])
@both_ways
def test_tool_calls_must_be_json(stack, control, api, model, stream):
    control.start(model)
    stack.provider.script({model: {"answer": "<tool>"}})
    assert ask(stack, api, stream=stream).version == model
    assert control.outcome().failure == ""

    if (api, stream) != ("messages", False):  # where the arguments are an object
        stack.provider.script({model: {"answer": "<bad tool>"}})
        assert ask(stack, api, stream=stream).version == (model if stream else "support")
        assert control.outcome().failure == "bad_tool_call"


@pytest.mark.parametrize(("api", "model"), [("chat", "support-v2"), ("responses", "support-v2"), PATHS[4]])
def test_cost_leaves_out_the_providers_cache_discount(stack, control, api, model):
    control.start(model)
    stack.provider.script({model: {"answer": "<cached>", "output_tokens": 10}})
    ask(stack, api, question="word " * 1000)

    assert control.outcome().cost == pytest.approx(1000 * 1e-6 + 10 * 4e-6)
