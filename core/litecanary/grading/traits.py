"""What an answer looks like, in the respects that the code which reads it is likely to depend on."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from hashlib import blake2b
from typing import Any, NamedTuple

import msgspec

from litecanary.grading.completion import (
    MAX_CALLS,
    MAX_PARSED,
    NOT_JSON,
    Completion,
    parse_arguments,
    parse_json,
)
from litecanary.grading.expectations import Expectations
from litecanary.models.answers import SCRIPTS, TOOL_PLACES, TRAIT_BITS, VALUE_BUCKETS, VALUE_HASHES

SHORT = 32  # characters: an answer up to this long is taken for a label
PREAMBLE = 160  # characters, as in "Sure! Here is the code that you asked for:"
SEARCHED = 4000  # characters, for garbled ones
OPENING = 200  # characters that decide the script

# By the first word of a letter's name in Unicode.
_SCRIPTS = {name.upper(): name for name in SCRIPTS} | {
    "CJK": "Chinese",
    "HIRAGANA": "Japanese",
    "KATAKANA": "Japanese",
    "HANGUL": "Korean",
    "LATIN": "",
}
_OPENINGS = {"{": "opens_json", "[": "opens_bracket", "(": "opens_bracket"}
# The replacement character, UTF-8 that was read as Latin-1 or Windows-1252, and a tokenizer's spaces.
_GARBLED = re.compile("[\ufffd\x80-\x9f]|[ÃÐ][\xa0-\xbf]|â€|[a-z][Ġ▁]")


class Description(NamedTuple):
    traits: int  # a bit for each of `litecanary.models.answers.TRAITS`
    characters: int  # of a text answer; 0 for one that calls a tool


def describe(expected: Expectations, answer: Completion, salt: str = "") -> Description:
    """Answers can be compared if they were described with the same salt."""
    # Applications act on a tool call, and seldom read the words that come with it.
    text = "" if answer.tool_calls else answer.text
    names = {*_of_calls(expected, answer), *_of_text(text), _garbled(answer)}
    names.update(_of_value(_choices(expected, answer) or _value(text[:MAX_PARSED].strip()), salt))
    return Description(sum(TRAIT_BITS[name] for name in names if name), len(text))


def _of_calls(expected: Expectations, answer: Completion) -> Iterator[str]:
    calls = answer.tool_calls
    if not calls:
        yield "no_call" if expected.tools and not answer.has_other_output else ""
        return
    yield "several_calls" if calls[1:] else "one_call"
    offered, room = list(expected.tools), MAX_PARSED
    for name, arguments in calls[:MAX_CALLS]:
        if name not in expected.tools:
            continue
        if offered[1:]:
            yield f"tool_{offered.index(name) % TOOL_PLACES}"
        schema = expected.tools[name]
        declared = schema.get("properties") if isinstance(schema, dict) else None
        if (room := room - len(arguments)) >= 0 and isinstance(declared, dict):
            given = parse_arguments(arguments)
            if isinstance(given, dict) and given.keys() - declared and not schema.get("additionalProperties"):
                yield "undeclared_argument"
            yield "no_arguments" if declared and given == {} else ""


def _of_text(whole: str) -> Iterator[str]:
    if not (text := whole[:MAX_PARSED].strip()):
        return
    if text.startswith("```"):
        yield "opens_fence"
    else:
        first = text[0]
        plain = "opens_word" if first.isalpha() else "opens_digit" if first.isdigit() else "opens_symbol"
        yield _OPENINGS.get(first, plain)
        yield "later_fence" if "```" in text[:PREAMBLE] else ""
    yield _script(text[:OPENING])


def _garbled(answer: Completion) -> str:
    texts = (answer.text, *(call.arguments for call in answer.tool_calls[:MAX_CALLS]))
    is_garbled = any(not text.isascii() and _GARBLED.search(text, 0, SEARCHED) for text in texts)
    return "garbled" if is_garbled else ""


def _of_value(value: str, salt: str) -> Iterator[str]:
    if value:
        digest = blake2b(f"{salt}\0{value}".encode(errors="replace"), digest_size=VALUE_HASHES).digest()
        for number, byte in enumerate(digest):
            yield f"value_{number * VALUE_BUCKETS + byte % VALUE_BUCKETS}"


def _script(text: str) -> str:
    """The script of most letters, unless it is Latin."""
    if text.isascii():
        return ""
    letters: Counter[str] = Counter()
    for letter, count in Counter(filter(str.isalpha, text)).items():
        script = _SCRIPTS.get(unicodedata.name(letter, "").partition(" ")[0], "other_script")
        # One of these does the work of several Latin letters.
        letters[script] += count * (3 if script in ("Chinese", "Japanese", "Korean") else 1)
    if letters["Japanese"]:  # it is written with Chinese characters too
        letters["Japanese"] += letters.pop("Chinese", 0)
    return max(letters, key=letters.__getitem__, default="")


def _choices(expected: Expectations, answer: Completion) -> str:
    """What a classifier with structured output, or with one forced tool, chose from its schema's options."""
    if not answer.tool_calls:
        text, schema = answer.text, expected.schema
    elif expected.needs_call and len(expected.allowed_tools or expected.tools) == 1:
        text, schema = answer.tool_calls[0].arguments, expected.tools.get(answer.tool_calls[0].name)
    else:
        return ""
    if not (isinstance(schema, dict) and len(text) <= MAX_PARSED):
        return ""
    given, declared = parse_json(text), schema.get("properties")
    if not (isinstance(given, dict) and isinstance(declared, dict)):
        return ""
    chosen = {name: value for name, value in given.items() if _has_options(declared.get(name), schema)}
    return msgspec.json.encode([sorted(given), chosen], order="sorted").decode() if chosen else ""


def _has_options(field: Any, schema: dict[str, Any], depth: int = 3) -> bool:
    """An enum or a boolean, also where it is optional, in a list, or defined apart."""
    if not (depth and isinstance(field, dict)):
        return False
    if "enum" in field or field.get("type") == "boolean":
        return True
    defined, variants = schema.get("$defs") or schema.get("definitions"), field.get("anyOf")
    inner = [field.get("items"), *(variants[:2] if isinstance(variants, list) else ())]
    if isinstance(defined, dict) and isinstance(reference := field.get("$ref"), str):
        inner.append(defined.get(reference.rpartition("/")[2]))
    return any(_has_options(one, schema, depth - 1) for one in inner)


def _value(text: str) -> str:
    """What a program would match on: a label exactly as it is written, or the keys of a JSON object."""
    parsed = parse_json(text) if text.startswith(("{", "[")) else NOT_JSON
    if parsed is not NOT_JSON and len(text) <= 4 * SHORT:
        text = msgspec.json.encode(parsed, order="sorted").decode()
    if len(text) <= SHORT:
        return text
    return "\0".join(sorted(parsed)) if isinstance(parsed, dict) else ""
