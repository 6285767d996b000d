import pytest

from litecanary.grading.completion import Completion, ToolCall
from litecanary.grading.equality import same_answer


def calls(*given):
    return Completion(tool_calls=tuple(ToolCall(*call) for call in given))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (Completion("It is  here.\n"), Completion("It is here.")),
        (Completion('{"a": 1.0, "b": [2]}'), Completion('{"b":[2],\n"a":1}')),
        (calls(("f", '{"x": 1}'), ("g", "")), calls(("g", "{}"), ("f", '{ "x":1 }'))),
    ],
)
def test_answers_that_differ_only_in_layout_are_the_same(one, other):
    assert same_answer(one, other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (Completion("Yes"), Completion("yes")),
        (Completion("now here"), Completion("nowhere")),
        (Completion('{"a": "x  y"}'), Completion('{"a": "x y"}')),
        (Completion('{"a": 1}'), Completion('{"a": true}')),
        (Completion("[1, 2]"), Completion("[2, 1]")),
        (Completion('{"a": 1}'), Completion('```json\n{"a": 1}\n```')),
        (calls(("f", "{}")), calls(("f", "{}"), ("f", "{}"))),
        (calls(("f", '{"x": 1}')), calls(("f", '{"x": "1"}'))),
        (Completion(has_other_output=True), Completion(has_other_output=True)),
    ],
)
def test_any_other_difference_needs_a_label(one, other):
    assert not same_answer(one, other)
