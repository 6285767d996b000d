import pytest

from litecanary import Policy
from litecanary.errors import InputError
from litecanary_cli.yaml_files import read_yaml


def levels(first, later, count):
    lines = [f"l{n}: &l{n} " + later.replace("*", f"*l{n - 1}") for n in range(1, count)]
    return "\n".join([f"l0: &l0 {first}", *lines])


FAULTY = {
    "nested anchors": (levels("[x, x]", "[*, *, *, *, *]", 20), "limit of 200,000 values"),
    "nested merges": (levels("{a: 1}", "{<<: [*, *, *, *, *]}", 20), "limit of 200,000 values"),
    "a long text, often": (levels("x" * 100_000, "[*, *, *, *, *]", 6), "20,000,000 characters"),
    "a chain of anchors": (levels("[x]", "[*]", 300), "100 levels"),
    "an anchor in itself": ("params: &p {x: *p}", "&p contains itself"),
    "deep brackets": ("[" * 100_000, "nest"),
    "a long list": ("stages: [" + "1," * 900_000 + "]", "limit of 200,000 values"),
    "a long number": ("a: 1" + ":1" * 500_000, "line 1: a number is longer"),
    "a wrong tag": ("a: !!bool maybe", "line 1: 'maybe' is not a valid bool"),
    "an impossible date": ("a: 1\nb: 2026-02-30", "line 2: day "),
    "an unknown anchor": ("a: *b", "undefined alias"),
    "a tab": ("checks:\n\tcost: off", "line 2: is indented with a tab"),
    "a non-breaking space": ("a: 1\nb:\xa02\nc: 3", "line 2: has a non-breaking space"),
    "one after the first key": ("a:\n  b:\xa02\n  c: 3", "line 2: has a non-breaking space"),
    "a code fence": ("```yaml\na: 1\n```", "line 1: is a Markdown code fence"),
}


@pytest.mark.parametrize(("text", "cause"), FAULTY.values(), ids=FAULTY)
def test_a_file_that_is_too_large_or_faulty_gets_its_cause(tmp_path, text, cause):
    (path := tmp_path / "policy.yaml").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_yaml(path)


def test_ordinary_anchors_and_overrides_work(tmp_path):
    (path := tmp_path / "policy.yaml").write_text(
        "shared: {a: &a {x: 1, y: 1}, b: &b {<<: *a, x: 2}}\nc: {<<: *b, y: 3}\nd: *a"
    )
    content = read_yaml(path)
    assert (content["shared"]["b"], content["c"]) == ({"x": 2, "y": 1}, {"x": 2, "y": 3})
    assert content["d"] == {"x": 1, "y": 1}


def test_settings_that_come_from_no_file_have_the_same_limits():
    shared = ["x"] * 10
    for _ in range(9):
        shared = [shared] * 10
    with pytest.raises(InputError, match="policy: holds more than the limit"):
        Policy.parse({"judge": {"model": "m", "rubric": "r", "params": {"x": shared}}})
