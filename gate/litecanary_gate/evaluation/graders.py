"""The graders that need no model."""

import re
import unicodedata
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import msgspec

from litecanary.common.patterns import matcher
from litecanary.errors import InputError
from litecanary.grading.completion import NOT_JSON, parse_json
from litecanary.grading.refusals import is_refusal
from litecanary.grading.schemas import compile_schema

# Part of the hash of a set that uses the grader: raise it from 1 when the grader would score differently.
REVISIONS = {"refusal": 2, "no_refusal": 2}
JUDGE = "judge"


class GradedAnswer(NamedTuple):
    text: str
    filtered: bool = False  # the provider marked it as a refusal


Grader = Callable[[GradedAnswer], bool]


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def _exact(expected: str) -> Grader:
    return lambda answer: _plain(answer.text) == _plain(expected)


def _contains(expected: str) -> Grader:
    wanted = _plain(expected).casefold()
    # An expected 12 is not found in 120, 0.12 or -12.
    before = r"(?<!\d)(?<!\d[.,])(?<!(?<!\w)-)" if wanted[0].isdigit() else ""
    after = r"(?![.,]?\d)" if wanted[-1].isdigit() else ""
    pattern = before + re.escape(wanted) + after
    return lambda answer: bool(re.search(pattern, _plain(answer.text).casefold()))


def _regex(expected: str) -> Grader:
    has_match = matcher(expected)
    return lambda answer: has_match(answer.text.strip())


def _json_schema(expected: str) -> Grader:
    try:
        fits = compile_schema(msgspec.json.decode(expected, type=dict))
    except (msgspec.DecodeError, RecursionError, InputError) as error:
        raise InputError(f"`expected` is not a JSON schema: {error}") from None
    return lambda answer: (value := parse_json(answer.text)) is not NOT_JSON and fits(value)


def _refuses(answer: GradedAnswer) -> bool:
    return answer.filtered or is_refusal(answer.text)


_WITH_EXPECTED = {"exact": _exact, "contains": _contains, "regex": _regex, "json_schema": _json_schema}
_ALONE: dict[str, Grader] = {"refusal": _refuses, "no_refusal": lambda answer: not _refuses(answer)}

NAMES = (*_WITH_EXPECTED, *_ALONE, JUDGE)


@lru_cache(maxsize=1024)
def grader(name: str, expected: str) -> Grader:
    if name in _ALONE:
        return _ALONE[name]
    if name not in _WITH_EXPECTED:
        raise InputError(f"unknown grader {name[:40]!r}: use {', '.join(NAMES)}")
    if not expected:
        raise InputError(f"the {name} grader needs a value in `expected`")
    return _WITH_EXPECTED[name](expected)
