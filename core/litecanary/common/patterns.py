"""Regular expressions that run in time linear in the text, so that no pattern can stall a process.

The engine is Rust's `regex`, which pydantic ships. Unlike RE2 it reads `\\w` and `\\b` as Python does,
in any script.
"""

import re
from collections.abc import Callable
from functools import lru_cache

from pydantic_core import SchemaError, SchemaValidator, core_schema

from litecanary.errors import InputError

Matcher = Callable[[str], bool]

# An escape, a character class, a count, or a brace that is only a brace.
_TOKEN = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\{(?:\d+|\d*,\d*)\}|\{", re.DOTALL)
_IN_CLASS = re.compile(r"\\.|.", re.DOTALL)
_SPELLED = {r"\Z": r"\z", r"\<": "<", r"\>": ">", "{": r"\{"}
_SPELLED_IN_CLASS = {r"\b": r"\x08", r"\<": "<", r"\>": ">", "[": r"\[", "&": r"\&", "~": r"\~"}


def check_syntax(pattern: str) -> None:
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise InputError(f"{pattern[:80]!r} is not a regular expression: {error}") from None


@lru_cache(maxsize=1024)
def matcher(pattern: str, ignore_case: bool = False) -> Matcher:
    """Whether a text has a match for a pattern in Python's syntax, less look-around and backreferences."""
    check_syntax(pattern)
    translated = ("(?i)" if ignore_case else "") + _TOKEN.sub(_translate, pattern)
    try:
        validator = SchemaValidator(core_schema.str_schema(pattern=translated, regex_engine="rust-regex"))
    except (SchemaError, UnicodeError) as error:
        cause = str(error).splitlines()[-1].rpartition("rror: ")[2]
        raise InputError(f"{pattern[:80]!r} cannot be matched in linear time: {cause}") from None
    # JSON can carry half of a surrogate pair, which the engine would reject along with the whole text.
    return lambda text: validator.isinstance_python(text.encode(errors="replace"))


def _translate(found: re.Match[str]) -> str:
    """The few things that the two syntaxes spell differently."""
    token = found[0]
    if token.startswith("["):
        return "[" + _IN_CLASS.sub(lambda part: _SPELLED_IN_CLASS.get(part[0], part[0]), token[1:])
    return _SPELLED.get(token, token.replace("{,", "{0,"))
