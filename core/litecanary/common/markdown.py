"""Users' text in GitHub's Markdown."""

import re

_MARKUP = re.compile(r"[\\`*\[\]<>|#&~$]|(?<![^\W_])_|_(?![^\W_])")  # an underscore inside a word is inert
# GitHub links these even when they are escaped, so a zero-width space breaks them.
_AUTOLINK = re.compile(r"(?<![A-Za-z0-9])@(?=\w)|:(?=//)|(?<=www)\.|(?<=#)(?=\d)")


def escaped(text: str) -> str:
    """It cannot become markup, a link or a mention."""
    return _AUTOLINK.sub(r"\g<0>&#8203;", _MARKUP.sub(r"\\\g<0>", text))
