"""Malformed and changed answers, through the real proxy."""

import json
from contextlib import suppress
from uuid import uuid4

import anthropic
import openai
import pytest

from litecanary.models.answers import TRAIT_BITS
from litecanary.models.version import Prompt, Version
from tests.support.sdk_clients import APIS, ask

ON = {"answer_checks": {"malformed": "enforce", "behaviour": "enforce"}}
SHADOW = {"weight": 0.0, "shadow": True, "policy": {"shadow": {"sample_rate": 1}}}
SOUND, FENCED = '{"city": "Oslo"}', '```json\n{"city": "Oslo"}\n```'


def schema(name):
    return {"type": "object", "properties": {name: {"type": "string"}}, "required": [name]}


def wants_json(api):
    wanted = {"type": "json_schema", "name": "place", "schema": schema("city")}
    return {
        "chat": {"response_format": {"type": "json_schema", "json_schema": wanted}},
        "responses": {"text": {"format": wanted}},
        "messages": {"extra_body": {"output_format": {"type": "json_schema", "schema": schema("city")}}},
    }[api]


def offers_tool(api, argument):
    function = {"name": "weather", "parameters": schema(argument)}
    tool = {
        "chat": {"type": "function", "function": function},
        "responses": {"type": "function", **function},
        "messages": {"name": "weather", "input_schema": schema(argument)},
    }[api]
    return {"tools": [tool]}


def script(stack, baseline, candidate):
    stack.provider.script({"support": {"answer": baseline}, "support-v2": {"answer": candidate}})


def rate(stack, control, reply):
    stack.http.post("/litecanary/feedback", json={"request_id": reply.request_id, "score": 0})
    return control.take(1, "feedback")[0]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_bad_json_is_counted_and_replaced_if_it_has_not_been_sent(stack, control, api, stream):
    control.start(**ON)
    script(stack, SOUND, FENCED)
    reply = ask(stack, api, stream=stream, **wants_json(api))

    row = control.outcome()
    assert (reply.version, reply.text) == (("support-v2", FENCED) if stream else ("support", SOUND))
    assert (row.version, row.failure, row.rescued) == ("support-v2", "", not stream)
    assert row.flags == {"malformed": True} | ({} if stream else {"shared_defect": False})
    assert (row.defect, row.request_id) == ("bad_json", reply.request_id)
    assert (row.traits & TRAIT_BITS["opens_fence"] > 0, row.characters) == (True, len(FENCED))
    assert "Oslo" not in str(control.batches)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_a_call_is_held_to_its_tools_schema(stack, control, api, stream):
    control.start(**ON)
    script(stack, "I cannot tell.", "<tool>")

    assert ask(stack, api, stream=stream, **offers_tool(api, "city")).version == "support-v2"
    sound = control.outcome()
    assert (sound.flags, sound.traits) == ({"malformed": False}, TRAIT_BITS["one_call"])
    assert (ask(stack, api, stream=stream, **offers_tool(api, "zip")).version == "support") is not stream
    assert control.outcome().defect == "bad_tool_call"


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", APIS)
def test_leaked_reasoning_is_malformed(stack, control, api, stream):
    control.start(**ON)
    script(stack, "Soon.", "It ships soon.<|im_end|>")
    ask(stack, api, stream=stream)

    assert control.outcome().defect == "leaked_internals"


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", ["chat", "responses"])
def test_two_calls_with_one_id_are_bad(stack, control, api, stream):
    control.start(**ON)
    script(stack, "<tool>", "<twin tools>")
    ask(stack, api, stream=stream, **offers_tool(api, "city"))

    assert control.outcome().defect == "bad_tool_call"


def test_a_streamed_tools_name_is_read_as_the_sdk_reads_it(stack, control):
    control.start(**ON)
    script(stack, "<tool>", "<name twice>")
    asked = {"model": "support", "messages": [{"role": "user", "content": "Is it raining?"}]}
    with stack.openai.chat.completions.stream(**asked, **offers_tool("chat", "city")) as stream:
        (call,) = stream.get_final_completion().choices[0].message.tool_calls

    assert (call.function.name, control.outcome().defect) == ("weatherweather", "bad_tool_call")


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("asked", [{"n": 3}, {"logprobs": True}])
def test_missing_choices_and_logprobs_are_malformed(stack, control, asked, stream):
    control.start(**ON)
    script(stack, "<thorough>", "<thorough>")
    assert (ask(stack, stream=stream, **asked).version, control.outcome().defect) == ("support-v2", "")

    script(stack, "<thorough>", "It ships soon.")
    assert (ask(stack, stream=stream, **asked).version == "support") is not stream
    assert control.outcome().defect == "ignored_parameter"


def test_text_past_a_stop_sequence_is_malformed_unless_the_version_takes_the_sequence_out(stack, control):
    script(stack, "Action: find", "Action: find. Observation: found")
    control.start(**ON)
    assert ask(stack, stop=["Observation:"]).version == "support"
    assert control.outcome().defect == "ignored_parameter"

    control.start(Version(name="v2", model="support-v2", params={"stop": None}), **ON)
    assert (ask(stack, stop=["Observation:"]).version, control.outcome().defect) == ("v2", "")


@pytest.mark.parametrize("kept", [{"n": 2}, wants_json("chat")])
def test_both_versions_are_held_to_what_the_candidate_keeps_from_the_baselines_entry(stack, control, kept):
    script(stack, FENCED, FENCED)
    for weight in (1.0, 0.0):
        control.start(Version(name="v2", model="support-v2", defaults=kept), weight=weight, **ON)
        ask(stack)

        assert control.outcome().flags["malformed"]


def test_a_malformed_answer_from_the_cache_is_replaced_but_not_counted_again(stack, control):
    control.start(**ON)
    script(stack, SOUND, FENCED)
    asked = {"question": str(uuid4()), "extra_body": {"cache": {"use-cache": True}}, **wants_json("chat")}
    ask(stack, **asked)
    assert control.outcome().defect == "bad_json"

    assert ask(stack, **asked).text == SOUND
    row = control.outcome()
    assert (row.left_out, row.rollout, row.flags, row.rescued) == ("cached", "", {}, True)


def test_a_tag_that_the_versions_prompt_asks_for_is_no_leak(stack, control):
    control.start(
        Version(name="v2", model="support-v2", prompt=Prompt("append", "Use <thought> tags.")), **ON
    )
    script(stack, "Soon.", "<thought>Hm.</thought> Soon.")

    assert (ask(stack).version, control.outcome().flags) == ("v2", {"malformed": False})


def test_a_replacement_that_is_malformed_too_is_reported(stack, control):
    control.start(**ON)
    script(stack, FENCED, FENCED)
    ask(stack, **wants_json("chat"))

    assert control.outcome().flags == {"malformed": True, "shared_defect": True}


def test_the_malformed_answer_is_sent_if_the_baseline_fails(stack, control):
    control.start(**ON)
    stack.provider.script({"support": {"error_rate": 1}, "support-v2": {"answer": FENCED}})
    reply = ask(stack, **wants_json("chat"))

    assert (reply.version, reply.text) == ("support-v2", FENCED)
    assert (control.outcome().defect, len(stack.provider_requests())) == ("bad_json", 2)


@pytest.mark.parametrize(("modes", "flags"), [({"malformed": "watch"}, {"malformed": True}), ({}, {})])
def test_a_check_that_is_not_enforced_replaces_nothing(stack, control, modes, flags):
    control.start(answer_checks=modes)
    script(stack, SOUND, FENCED)

    assert ask(stack, **wants_json("chat")).text == FENCED
    row = control.outcome()
    assert (row.flags, row.traits) == (flags, None)


def test_the_baseline_is_not_asked_for_a_defect_that_it_has_too(stack, control):
    stack.provider.script({name: {"answer": FENCED} for name in ("backup", "backup-v2")})
    control.start("backup-v2", alias="backup", **ON)
    versions = [ask(stack, model="backup", **wants_json("chat")).version for _ in range(14)]

    assert (versions[0], versions[-1]) == ("backup", "backup-v2")


def test_feedback_on_an_answer_that_would_be_replaced_counts_for_neither_version(stack, control):
    route = control.start(weight=1e-9, **ON)
    script(stack, FENCED, SOUND)

    assert rate(stack, control, ask(stack, **wants_json("chat"))).rollout == ""
    assert rate(stack, control, ask(stack, stream=True, **wants_json("chat"))).rollout == route.rollout
    assert rate(stack, control, ask(stack)).rollout == route.rollout


def test_a_shadow_pair_has_both_versions_findings(stack, control):
    control.start(**SHADOW, **ON)
    script(stack, SOUND, FENCED)

    assert json.loads(ask(stack, **wants_json("chat")).text)
    (pair,) = control.take(1, "pairs")
    assert (pair.flags, pair.defect) == ({"malformed": (False, True)}, "bad_json")
    assert [bool(bits & TRAIT_BITS["opens_fence"]) for bits in pair.traits] == [False, True]
    assert pair.characters == (len(SOUND), len(FENCED))


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_how_an_answer_ended_survives_translation_from_chat(stack, control, api, stream):
    control.start("chat-only", **ON)
    stack.provider.script({"chat-only": {"answer": "<long>"}})
    reply = ask(stack, api, stream=stream)

    assert control.outcome().defect == "cut_off"
    # A request to Messages always has a token limit of its own, which would cut the baseline too.
    assert reply.version == ("chat-only" if stream or api == "messages" else "support")


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("model", ["chat-only", "support-v2", "claude-v2"])
def test_an_answer_that_ended_in_an_error_is_rescued(stack, control, model, api):
    control.start(model)
    stack.provider.script({model: {"answer": "<error>"}})

    assert (ask(stack, api).version, control.outcome().failure) == ("support", "provider_error")


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("model", ["chat-only", "support-v2", "claude-v2"])
def test_a_stream_that_ended_in_an_error_is_a_failure(stack, control, model, api):
    control.start(model)
    stack.provider.script({model: {"answer": "<error>"}})

    with suppress(openai.APIError, anthropic.APIError):  # LiteLLM tells the caller in only some translations
        ask(stack, api, stream=True)

    assert control.outcome().failure in ("provider_error", "broken_stream")
