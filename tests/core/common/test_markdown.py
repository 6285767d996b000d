import pytest

from litecanary.common.markdown import escaped


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("max_tokens for ops@example.com", "max_tokens for ops@example.com"),
        ("_a_ | <b> [c]", r"\_a\_ \| \<b\> \[c\]"),
        ("ask @everyone", "ask @&#8203;everyone"),
        ("fixes #12", r"fixes \#&#8203;12"),
        ("https://www.example.com", "https:&#8203;//www.&#8203;example.com"),
    ],
)
def test_text_cannot_become_markup_a_link_or_a_mention(text, written):
    assert escaped(text) == written
