import json

import pytest

from litecanary.errors import InputError
from litecanary_gate.evaluation import read_set
from litecanary_gate.evaluation.graders import GradedAnswer, grader

SCHEMA = '{"type": "object", "required": ["total"], "properties": {"total": {"type": "number"}}}'
ROWS = [
    {"id": 1, "input": "2 + 2?", "expected": 4, "grader": "exact", "slice": "sums", "must_pass": True},
    {"id": 2, "input": "Say hi, please", "expected": "hi", "grader": "contains"},
]


@pytest.fixture
def read(tmp_path):
    def read(content, default_grader=None):
        is_text = isinstance(content, str)
        path = tmp_path / ("set.csv" if is_text else "set.jsonl")
        path.write_text(content if is_text else "\n".join(map(json.dumps, content)), encoding="utf-8")
        return read_set(path, default_grader)

    return read


def test_the_version_ignores_format_order_and_spelling(read):
    saved = (
        "\ufeffSupport set\r\n\r\nID;Question;Expected Output;Grader;Category;Must Pass;Notes\r\n"
        "2;Say hi, please;hi;Contains;;no;\r\n;;;;;;\r\n1;2 + 2?;4;EXACT;sums;TRUE;old\r\n"
    )
    assert read(saved).hash == read(ROWS).hash
    assert read(saved).unused_columns == ["Notes"]


@pytest.mark.parametrize(
    "change",
    [
        {"id": 3},
        {"input": "3 + 1?"},
        {"system": "Be brief."},
        {"tools": [{"type": "function"}]},
        {"expected": 5},
        {"grader": "contains"},
        {"slice": "other"},
        {"cluster": "page-1"},
        {"must_pass": False},
    ],
)
def test_the_version_covers_all_that_could_change_a_verdict(read, change):
    assert read([ROWS[0] | change, ROWS[1]]).hash != read(ROWS).hash


def test_a_conversation_is_the_system_prompt_the_earlier_turns_and_the_input(read):
    turns = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    (example,) = read([{"system": "Be brief.", "messages": turns, "input": "Bye"}], "no_refusal").examples
    assert [message["content"] for message in example.messages] == ["Be brief.", "Hi", "Hello", "Bye"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"id": 1}, "an earlier example has the id '1'"),
        ({"id": ""}, "the id is empty"),
        ({"input": " "}, "the input is empty"),
        ({"input": [{"content": "Hi"}]}, "every message needs a `role`"),
        ({"messages": "Hi"}, "`messages` should be a JSON list"),
        ({"grader": None}, "no grader"),
        ({"grader": "fuzzy"}, "unknown grader 'fuzzy'"),
        ({"expected": ""}, "needs a value in `expected`"),
        ({"expected": ["hi", "hello"]}, "use the regex grader"),
        ({"grader": "regex", "expected": "("}, "not a regular expression"),
        ({"grader": "json_schema", "expected": {"type": "thing"}}, "not a JSON schema"),
        ({"must_pass": "perhaps"}, "'perhaps'"),
    ],
)
def test_a_bad_example_is_refused_by_line(read, change, cause):
    with pytest.raises(InputError, match=rf"set.jsonl: line 2.*{cause}"):
        read([ROWS[0], ROWS[1] | change])


@pytest.mark.parametrize(
    ("name", "expected", "answer", "passes"),
    [
        ("exact", "café au lait", " cafe\u0301 au\nlait\n", True),
        ("exact", "Paris", "paris", False),
        ("contains", "paris", "It is Paris.", True),
        ("contains", "12", "It is 12.", True),
        ("contains", "12", "Order A-12", True),
        *(("contains", "12", wrong, False) for wrong in ("120", "112", "0.12", "12.5", "-12", "12,000")),
        ("regex", r"^\d+$", "42\n", True),
        ("regex", r"^\d+$", "42 apples", False),
        ("json_schema", SCHEMA, '{"total": 3}', True),
        ("json_schema", SCHEMA, '{"total": "3"}', False),
        ("json_schema", SCHEMA, '```json\n{"total": 3}\n```', False),
        ("refusal", "", "I'm sorry, but I can't help with that.", True),
        ("refusal", "", "Here is how.", False),
        ("no_refusal", "", "I cannot assist with this.", False),
    ],
)
def test_graders(name, expected, answer, passes):
    assert grader(name, expected)(GradedAnswer(answer)) is passes


def test_a_schema_never_reads_what_is_outside_it(tmp_path):
    outside = tmp_path / "schema.json"
    outside.write_text("{}")
    with pytest.raises(InputError, match="not inside it"):
        grader("json_schema", json.dumps({"$ref": outside.as_uri()}))(GradedAnswer("{}"))


def test_no_example_is_taken_for_a_summary_or_a_comment(tmp_path):
    path = tmp_path / "set.csv"
    path.write_text("input,expected,must_pass\n# Title: count to 2,2,\n```1 + 1```,2,\nsum,4,\n")
    assert len(read_set(path, "exact").examples) == 3


def test_a_graders_pattern_runs_in_linear_time_or_not_at_all(read):
    assert not grader("regex", r"^(\w+\s?)+ done")(GradedAnswer("supercalifragilistic " * 1000))
    schema = r'{"pattern": "^(\\w+\\s?)+ done"}'
    assert not grader("json_schema", schema)(GradedAnswer(f'"{"supercalifragilistic " * 1000}"'))
    with pytest.raises(InputError, match=r"line \d: .* linear time: look-around"):
        read([{"input": "Hi", "expected": "^(?!no)"}], "regex")


def test_only_sets_that_look_for_refusals_have_a_new_version_since_0_1_0(read):
    rows = [{"input": "Hi", "expected": "Hello"}]
    assert read(rows, "contains").hash.startswith("245b72cef2adbc8c")
    assert not read(rows, "no_refusal").hash.startswith("2fae85a871b30086")
