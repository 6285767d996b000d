"""Answers that are known to be bad, made from a request's own answer, with which a judge is tested."""

import re
from random import Random
from string import ascii_lowercase
from typing import Any

import msgspec

from litecanary.grading.completion import Completion, ToolCall, parse_arguments, parse_json

MAX_CHARACTERS = 4_000  # of a text that are used
MAX_DEPTH = 20
STUCK_AFTER = 12  # words: in a shorter answer, any few of them may be the whole point


def known_bad(own: Completion, random: Random) -> Completion | None:
    """An answer of the same form that has lost its content. None if there is no content to lose.

    Subtler faults would not be known to be bad: a judge cannot tell that a changed date is wrong.
    """
    if own.tool_calls:
        return Completion(tool_calls=tuple(_bad_call(call, random) for call in own.tool_calls))
    if not (text := own.text.strip()):
        return None
    value = parse_json(text)
    if isinstance(value, dict | list) and (spoiled := _bad_values(value, random)) != value:
        return Completion(msgspec.json.encode(spoiled).decode())
    words = text[:MAX_CHARACTERS].split()
    if len(words) >= STUCK_AFTER and random.random() < 0.5:
        return Completion(" ".join([random.choice(words[1:-1])] * len(words)))
    garbled = _garbled(" ".join(words), random)
    return Completion(garbled) if garbled != " ".join(words) else None


def _bad_call(call: ToolCall, random: Random) -> ToolCall:
    """The right tool with nonsense for arguments, or else a tool that was not offered."""
    arguments = parse_arguments(call.arguments)
    # Other numbers alone might do as well as the first ones.
    has_words = isinstance(arguments, dict) and any(isinstance(one, str) for one in arguments.values())
    if has_words and random.random() < 0.5 and (spoiled := _bad_values(arguments, random)) != arguments:
        return ToolCall(call.name, msgspec.json.encode(spoiled).decode())
    return ToolCall(_garbled(call.name or "tool", random), call.arguments)


def _bad_values(value: Any, random: Random, depth: int = MAX_DEPTH) -> Any:
    if value is None or not depth:
        return value
    if isinstance(value, dict):
        return {name: _bad_values(inner, random, depth - 1) for name, inner in value.items()}
    if isinstance(value, list):
        return [_bad_values(inner, random, depth - 1) for inner in value]
    return _garbled(str(value)[:MAX_CHARACTERS], random)


def _garbled(text: str, random: Random) -> str:
    """Each letter or digit becomes another letter: 17 in place of 12 might still be right."""

    def other(found: re.Match[str]) -> str:
        letter = random.choice(ascii_lowercase.replace(found[0].lower(), ""))
        return letter.upper() if found[0].isupper() else letter

    return re.sub(r"[^\W_]", other, text)
