"""Whether two answers are the same, so that nobody has to say which is better."""

import unicodedata
from typing import Any

import msgspec

from litecanary.grading.completion import NOT_JSON, Completion, parse_json


def same_answer(one: Completion, other: Completion) -> bool:
    """The same text but for white space, the same JSON, and the same tool calls in any order."""
    if one.has_other_output or other.has_other_output:  # audio and images are not kept, so may differ
        return False
    return one == other or _normal(one) == _normal(other)


def canonical_json(text: str) -> str | None:
    """The JSON object or list with sorted keys, and None for any other text."""
    value = parse_json(text) if text.lstrip().startswith(("{", "[")) else NOT_JSON
    try:
        return None if value is NOT_JSON else msgspec.json.encode(_numbers(value), order="sorted").decode()
    except RecursionError:
        return None


def _normal(answer: Completion) -> object:
    calls = sorted((name, _normal_text(arguments.strip() or "{}")) for name, arguments in answer.tool_calls)
    return _normal_text(answer.text), calls, answer.is_refused


def _normal_text(text: str) -> str:
    return canonical_json(text) or " ".join(unicodedata.normalize("NFC", text).split())


def _numbers(value: Any) -> Any:
    """JSON has one kind of number, so 5.0 is 5."""
    if isinstance(value, dict):
        return {name: _numbers(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return [_numbers(inner) for inner in value]
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value
