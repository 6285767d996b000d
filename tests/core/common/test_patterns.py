import re

import pytest

from litecanary.common.patterns import matcher
from litecanary.errors import InputError

PATTERNS = [
    r"^(\w+\s?)+ nicht helfen",
    r"\bне могу\b",
    r"désolé\b",
    r'{"a": \d{1,2}}',
    r"^a{,2}b\Z",
    r"\<b\>",
    r"[[(]x[])]",
    r"[^\]&]\u00e9",
    r"(?s)(?P<first>a).b",
]
TEXTS = ["Dafür nicht helfen", "Я не могу.", "Я не могуч", "désolé !", "désolée", '{"a": 12}', "aab", "aaab"]
TEXTS += ["<b>", "b", "[x]", "(x)", "x", "&é", "a\nb", "\ud83d <b>"]


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.filterwarnings("ignore:Possible nested set")
def test_a_pattern_means_what_it_does_in_python(pattern):
    expected = [bool(re.search(pattern, text)) for text in TEXTS]
    assert any(expected)
    assert [matcher(pattern)(text) for text in TEXTS] == expected


def test_a_pattern_that_would_backtrack_for_ever_finishes():
    assert not matcher(r"^(\w+\s?)+ nicht helfen")("Donaudampfschifffahrt " * 10_000)


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("a(?!b)", "look-around"),
        (r"(a)\1", "backreferences"),
        ("(a{999}){999}", "size limit"),
        ("(", "not a"),
    ],
)
def test_a_pattern_that_cannot_run_is_an_error(pattern, cause):
    with pytest.raises(InputError, match=cause):
        matcher(pattern)
