import json

import pytest

from litecanary.grading.completion import Completion, ToolCall
from litecanary.grading.expectations import Expectations
from litecanary.grading.traits import describe
from litecanary.models.answers import TRAIT_BITS, TRAITS

TOOLS = {"tools": [{"name": name, "input_schema": {"properties": {"q": {}}}} for name in ("find", "book")]}


def traits(aspect, text="", *calls, body=None, salt=""):
    bits = describe(Expectations.of(body or {}), Completion(text, calls), salt).traits
    return {name for name, bit in TRAIT_BITS.items() if bits & bit and TRAITS[name].aspect == aspect}


def test_the_bits_fit_a_column_of_floats():
    assert float(sum(TRAIT_BITS.values())) == sum(TRAIT_BITS.values())


def test_calls_are_counted_and_named_by_their_place_in_the_request():
    find, book = ToolCall("find", '{"q": 1}'), ToolCall("book", '{"seat": 1}')
    assert traits("tools", "Hello") == set()
    assert traits("tools", "Hello", body=TOOLS) == {"no_call"}
    assert traits("tools", "", find, body=TOOLS) == {"one_call", "tool_0"}
    both = {"several_calls", "tool_0", "tool_1", "undeclared_argument"}
    assert traits("tools", "", find, book, body=TOOLS) == both
    assert traits("format", "Let me look.", find, body=TOOLS) == set()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("\n```python\npass\n```", {"opens_fence"}),
        ("Here:\n```python\npass\n```", {"opens_word", "later_fence"}),
        (' {"a": 1}', {"opens_json"}),
        ("[Yes]", {"opens_bracket"}),
        ("42", {"opens_digit"}),
        ("**Yes**", {"opens_symbol"}),
    ],
)
def test_how_an_answer_opens(text, expected):
    assert traits("format", text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Grüße aus Köln", set()),
        ("The word 猫 means cat", set()),
        ("您的 iPhone 已发货", {"Chinese"}),
        ("東京都に行きます", {"Japanese"}),
        ("Привет, Bob", {"Cyrillic"}),
        ("გამარჯობა", {"other_script"}),
        ("👍 42", set()),
    ],
)
def test_the_script_is_that_of_most_letters(text, expected):
    assert traits("language", text) == expected


def differ(one, other):
    """In how many of 200 rollouts two answers can be told apart."""
    salts = map(str, range(200))
    return sum(traits("values", one, salt=salt) != traits("values", other, salt=salt) for salt in salts)


@pytest.mark.parametrize("is_tool", [False, True])
@pytest.mark.parametrize(
    "label", [{"enum": ["billing", "other"]}, {"anyOf": [{"$ref": "#/$defs/Team"}, {"type": "null"}]}]
)
def test_a_structured_classifiers_labels_are_told_apart_whatever_else_it_writes(label, is_tool):
    schema = {"properties": {"why": {}, "team": label}, "$defs": {"Team": {"enum": ["billing", "other"]}}}

    def buckets(team, why):
        text = json.dumps({"why": why * 50, "team": team})
        if is_tool:
            body = {"tools": [{"name": "route", "input_schema": schema}], "tool_choice": {"type": "any"}}
            return [traits("values", "", ToolCall("route", text), body=body, salt=salt) for salt in "abcd"]
        body = {"text": {"format": {"type": "json_schema", "schema": schema}}}
        return [traits("values", text, body=body, salt=salt) for salt in "abcd"]

    assert buckets("billing", "One reason. ") == buckets("billing", "Another. ")
    assert buckets("billing", "One reason. ") != buckets("other", "One reason. ")


def test_labels_and_json_keys_are_told_apart_as_a_program_would():
    long = "x" * 200
    assert differ("spam", "Spam") >= 190
    assert differ("spam", "spam.") >= 190
    assert differ('{"label": "spam"}', '{"label": "ham"}') >= 190
    assert differ(json.dumps({"summary": long}), json.dumps({"text": long})) >= 190
    assert differ("spam", " spam\n") == 0
    assert differ('{"label":"spam"}', '{\n  "label": "spam"\n}') == 0
    assert differ(json.dumps({"a": long, "b": 1}), json.dumps({"b": 2, "a": "y" * 99})) == 0
    assert traits("values", long) == set()


@pytest.mark.parametrize("arguments", ["", "{}"])
def test_a_call_with_none_of_its_tools_arguments_is_noticed(arguments):
    takes_none = {"tools": [{"name": "find", "input_schema": {"properties": {}}}]}

    assert "no_arguments" in traits("tools", "", ToolCall("find", arguments), body=TOOLS)
    assert "no_arguments" not in traits("tools", "", ToolCall("find", arguments), body=takes_none)


@pytest.mark.parametrize("text", ["Die Größe", "SÃO JOÃO, it’s 5 €", "Привет", "東京に行きます", "Âge: 3 😀"])
def test_text_that_was_decoded_wrongly_is_garbled(text):
    assert "garbled" not in traits("language", text)
    for encoding in ("ascii", "latin-1"):
        garbled = text.encode().decode(encoding, errors="replace")
        assert "garbled" in traits("language", garbled)
        assert "garbled" in traits("language", "", ToolCall("find", garbled))
