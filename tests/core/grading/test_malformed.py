import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from litecanary.grading.completion import MAX_PARSED, Completion, ToolCall
from litecanary.grading.expectations import Expectations
from litecanary.grading.malformed import find_defect
from litecanary.grading.traits import describe

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
FORMATS = {
    "chat": {"response_format": {"type": "json_schema", "json_schema": {"name": "a", "schema": CITY}}},
    "responses": {"text": {"format": {"type": "json_schema", "name": "a", "schema": CITY}}},
    "messages": {"output_config": {"format": {"type": "json_schema", "schema": CITY}}},
}
TOOLS = {
    "chat": {"tools": [{"type": "function", "function": {"name": "weather", "parameters": CITY}}]},
    "functions": {"functions": [{"name": "weather", "parameters": CITY}]},
    "responses": {"tools": [{"type": "function", "name": "weather", "parameters": CITY}]},
    "messages": {"tools": [{"name": "weather", "input_schema": CITY}]},
}
GOOD = ToolCall("weather", '{"city": "Oslo"}')


def defect(body, text="", *calls, **more):
    return find_defect(Expectations.of(body), Completion(text, calls, **more))


def with_schema(schema):
    return {"text": {"format": {"type": "json_schema", "schema": schema}}}


@pytest.mark.parametrize("api", FORMATS)
def test_json_must_be_bare_and_fit_the_requests_schema(api):
    assert defect(FORMATS[api], ' {"city": "Oslo"}\n') is None
    for text in (
        '```json\n{"city": "Oslo"}\n```',
        '{"city": 3}',
        "{}",
        "It is Oslo.",
        '{"city": "Oslo"} Ok?',
    ):
        assert defect(FORMATS[api], text) == "bad_json"
        assert defect({}, text) is None


def test_json_mode_needs_an_object_unless_the_answer_is_a_call_or_a_refusal():
    body = {"response_format": {"type": "json_object"}, **TOOLS["chat"]}
    assert [defect(body, text) for text in ('{"a": 1}', "42", "Sure!")] == [None, "bad_json", "bad_json"]
    assert defect(body, "Let me look.", GOOD) is None
    assert defect(body, "No.", is_refused=True) is None
    assert defect(body, '{"a": ', is_cut_off=True) == "cut_off"


@pytest.mark.parametrize("api", TOOLS)
def test_a_call_must_name_a_tool_and_fit_its_arguments(api):
    assert defect(TOOLS[api], "", GOOD, GOOD) is None
    assert defect(TOOLS[api], "I need no tool.") is None
    bad = [
        ("weather<|channel|>note", GOOD.arguments),
        *(("weather", a) for a in ("", '{"city": 1}', "[]", "{")),
    ]
    for call in bad:
        assert defect(TOOLS[api], "", GOOD, ToolCall(*call)) == "bad_tool_call"


@pytest.mark.parametrize(
    ("asked", "well_formed_counts"),
    [
        ({"tool_choice": "required"}, [1, 2]),
        ({"tool_choice": {"type": "any"}}, [1, 2]),
        ({"tool_choice": {"type": "function", "function": {"name": "weather"}}}, [1, 2]),
        ({"tool_choice": {"type": "tool", "name": "time"}}, []),
        ({"tool_choice": {"type": "allowed_tools", "mode": "auto", "tools": [{"name": "time"}]}}, [0]),
        ({"tool_choice": "none"}, [0]),
        ({"tool_choice": "auto"}, [0, 1, 2]),
        ({"parallel_tool_calls": False}, [0, 1]),
        ({"tool_choice": {"type": "auto", "disable_parallel_tool_use": True}}, [0, 1]),
    ],
)
def test_the_tool_choice_is_obeyed(asked, well_formed_counts):
    body = TOOLS["chat"] | asked
    assert [
        n for n in range(3) if defect(body, "weather(city='Oslo')", *[GOOD] * n) is None
    ] == well_formed_counts


def test_a_tool_that_a_server_adds_is_not_unknown():
    body = {"tools": [*TOOLS["responses"]["tools"], {"type": "mcp", "server_label": "docs"}]}
    assert defect(body, "", ToolCall("docs_search", "{}")) is None
    assert defect(body, "", ToolCall("weather<|channel|>note", GOOD.arguments)) == "bad_tool_call"


@pytest.mark.parametrize(
    "text",
    [
        "<think>Hm.</think>Oslo",
        "Hm.</think>Oslo",
        "Oslo<|im_end|>",
        "Oslo<｜end▁of▁sentence｜>",
        "[TOOL_CALLS] []",
        "Oslo</s>",
        "Oslo<eos>",
        "◁think▷Hm.◁/think▷Oslo",
        "<minimax:tool_call>",
        "<|channel>thought Hm.<channel|>Oslo",
        "```\nOslo\n```<|eot_id|>",
    ],
)
def test_internals_leak_unless_the_prompt_speaks_of_them(text):
    assert defect({"messages": [{"role": "user", "content": "Where?"}]}, text) == "leaked_internals"
    assert defect({"messages": [{"role": "assistant", "content": text}]}, text) == "leaked_internals"
    asked = [{"role": "user", "content": [{"type": "text", "text": f"Answer like this: {text}"}]}]
    assert defect({"messages": asked}, text) is None
    assert defect({}, "word " * 10**5 + text) == "leaked_internals"


def test_ordinary_markup_is_no_leak():
    assert defect({}, "<p>I think [1] that a <| b |> c, and x < y.</p> <s>Old</s>") is None


def test_a_marker_that_code_quotes_or_that_the_application_asked_for_is_no_leak():
    assert defect({}, "End a turn with `<|im_end|>`:\n```python\nOPEN = '<think>'\n```") is None
    turns = [{"role": "user", "content": "Where?"}, {"role": "assistant", "content": "<thinking>"}]
    assert defect({"messages": turns}, "Hm.</thinking>Oslo") is None
    assert defect({"messages": [*turns, turns[0]]}, "Hm.</thinking>Oslo") == "leaked_internals"
    tools = [{"name": "weather", "description": "First reason in <thinking> tags."}]
    assert defect({"tools": tools}, "<thinking>Hm.</thinking>") is None


@pytest.mark.parametrize(
    ("field", "right", "wrong"),
    [
        ({"type": "string", "pattern": r"^(?!\.)\S+@\S+$"}, "a@b", 1),
        ({"type": "STRING"}, "a", 1),
        ({"type": "string", "enum": ["a"], "nullable": True}, None, "b"),
        ({"type": "array", "items": [{"type": "string"}]}, ["a"], [1]),
        ({"type": "number", "minimum": 0, "exclusiveMinimum": True}, 1, -1),
        ({"const": {"type": "BIG"}}, {"type": "BIG"}, {"type": "big"}),
    ],
)
def test_a_schema_in_another_dialect_is_still_checked(field, right, wrong):
    body = with_schema({"type": "object", "properties": {"a": field}, "required": ["a"]})
    found = [defect(body, json.dumps(value)) for value in ({"a": right}, {"a": wrong}, {})]
    assert found == [None, "bad_json", "bad_json"]


def test_a_schema_that_is_invalid_costly_or_elsewhere_is_skipped(tmp_path):
    outside = tmp_path / "schema.json"
    outside.write_text("false")
    huge = {"type": "string", "description": "x" * 70_000}
    for schema in ({"type": "thing"}, {"$ref": outside.as_uri()}, huge):
        assert defect(with_schema(schema), "{}") is None
        assert defect(with_schema(schema), "prose") == "bad_json"


def test_schemas_that_are_exponential_for_a_naive_validator_are_checked():
    levels = {f"d{n}": {"oneOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(60)}
    nested = {"$defs": levels | {"d60": {"type": "string"}}, "$ref": "#/$defs/d0"}
    assert defect(with_schema(nested), "1") == "bad_json"
    assert defect(with_schema({"pattern": r"^(\w+\s?)+$"}), json.dumps("a" * 5000 + "!")) == "bad_json"


def test_very_long_json_is_judged_by_its_ends():
    long = json.dumps({"wrong": "x" * MAX_PARSED})
    assert defect(FORMATS["chat"], long) is None
    assert defect(FORMATS["chat"], f"```json\n{long}\n```") == "bad_json"


OF_TOOLS = ["tools", "functions", "function", "name", "parameters", "properties", "tool_choice", "weather"]
OF_TEXT = ["response_format", "json_schema", "schema", "text", "format", "messages", "content", "type"]
KEYS = st.sampled_from([*OF_TOOLS, *OF_TEXT, "allowed_tools"])
JUNK = st.recursive(
    st.none() | st.integers() | KEYS | st.sampled_from(["json_schema", "none", "\ud800"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=12,
)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.dictionaries(KEYS, JUNK, max_size=4), st.text(max_size=9) | st.just("<think>\ud800"), st.booleans())
def test_any_request_can_be_read_and_a_cut_answer_is_always_malformed(body, text, calls):
    expected, answer = Expectations.of(body), Completion(text, (ToolCall("weather", text),) * calls)
    assert find_defect(expected, answer) != "cut_off"
    assert find_defect(expected, answer._replace(is_cut_off=True)) == "cut_off"
    assert describe(expected, answer).characters == (0 if calls else len(text))


def test_calls_that_share_an_id_are_bad():
    def from_chat(*ids):
        function = {"name": "weather", "arguments": GOOD.arguments}
        calls = [{"id": call_id, "function": function} for call_id in ids]
        return find_defect(
            Expectations.of(TOOLS["chat"]), Completion.from_chat({"message": {"tool_calls": calls}})
        )

    assert [from_chat("a", "a"), from_chat("", "")] == ["bad_tool_call"] * 2
    assert [from_chat("a", "b"), from_chat(None, None)] == [None] * 2


@pytest.mark.parametrize(
    ("body", "text", "answer", "is_ignored"),
    [
        ({"n": 3}, "Yes", {"choices": 1}, True),
        ({"n": 3}, "Yes", {"choices": 3}, False),
        ({"n": 3}, "Yes", {}, False),
        ({"n": "3"}, "Yes", {"choices": 1}, False),
        ({"logprobs": True}, "Yes", {"choices": 1}, True),
        ({"logprobs": True}, "Yes", {"choices": 1, "has_logprobs": True}, False),
        ({"logprobs": True}, "Yes", {}, False),
        ({"logprobs": False}, "Yes", {"choices": 1}, False),
        ({"stop": "Observation:"}, "Action: find\nObservation: found", {}, True),
        ({"stop_sequences": ["END", "\n"]}, "Yes\nBecause", {}, True),
        ({"stop": ["Observation:"]}, "Action: find\nObservation: ", {}, False),
        ({"stop": "Q:", "echo": True}, "Q: 1 + 1? A: 2", {}, False),
        ({"stop": ["", None, {}]}, "Yes", {}, False),
    ],
)
def test_an_answer_must_honour_n_logprobs_and_stop(body, text, answer, is_ignored):
    assert defect(body, text, **answer) == ("ignored_parameter" if is_ignored else None)


def test_a_tool_call_needs_no_logprobs():
    assert defect(TOOLS["chat"] | {"logprobs": True}, "Let me look.", GOOD, choices=1) is None
