"""Tells whether an answer breaks what its own request asked for."""

import re

from litecanary.grading.completion import (
    MAX_CALLS,
    MAX_PARSED,
    NOT_JSON,
    Completion,
    parse_arguments,
    parse_json,
)
from litecanary.grading.expectations import Expectations
from litecanary.grading.schemas import misses_schema
from litecanary.models.answers import Defect

EDGE = 4000  # characters at each end of the text that are searched for leaks

# Each group is the part that a prompt would hold if it asked for the marker, or was about it.
_LEAK = re.compile(
    r"</?((?:\w{2,12}:)?(?:think|thinking|thought|reasoning|tool_calls?|tool_response|function_calls?)>)"
    r"|<([|｜][\w▁]{2,40}[|｜]?>|\w{2,40}\|>|(?:start|end)_(?:of_turn|function_call)>|function=|invoke name=)"
    r"|<((?:bos|eos|pad|unused\d{1,4}|arg_key|arg_value)>)"
    r"|\[/?((?:INST|THINK|TOOL_CALLS|TOOL_RESULTS)\])"
    r"|◁/?(think▷)"
)
_CODE = re.compile(r"```.*?```|`[^`\n]+`", re.DOTALL)
_TOOL_NAME = re.compile(r"[\w.:/-]+")


def find_defect(expected: Expectations, answer: Completion) -> Defect | None:
    """The first class of defect that applies, or None for a well-formed answer or a refusal."""
    if answer.is_refused:
        return None
    if answer.is_cut_off:
        return Defect.CUT_OFF
    if _has_bad_call(expected, answer):
        return Defect.BAD_TOOL_CALL
    if _leaks(expected, answer.text):
        return Defect.LEAKED_INTERNALS
    if expected.wants_json and not answer.tool_calls and _is_bad_json(expected, answer):
        return Defect.BAD_JSON
    if _ignores_parameter(expected, answer):
        return Defect.IGNORED_PARAMETER
    return None


def _has_bad_call(expected: Expectations, answer: Completion) -> bool:
    if not answer.tool_calls:
        return expected.needs_call and not answer.has_other_output
    if answer.repeats_call_id or (answer.tool_calls[1:] and not expected.allows_several_calls):
        return True
    room = MAX_PARSED
    for name, arguments in answer.tool_calls[:MAX_CALLS]:
        if name not in expected.tools and (expected.lists_all_tools or not _TOOL_NAME.fullmatch(name[:EDGE])):
            return True
        if expected.allowed_tools is not None and name not in expected.allowed_tools:
            return True
        if (room := room - len(arguments)) >= 0:
            value = parse_arguments(arguments)
            if not isinstance(value, dict) or misses_schema(value, len(arguments), expected.tools.get(name)):
                return True
    return False


def _is_bad_json(expected: Expectations, answer: Completion) -> bool:
    text = answer.text
    if not text:
        return not answer.has_other_output
    if len(text) > MAX_PARSED:
        return not (
            text[:EDGE].lstrip().startswith(("{", "[")) and text[-EDGE:].rstrip().endswith(("}", "]"))
        )
    value = parse_json(text)
    if expected.schema is None:
        return not isinstance(value, dict | list)
    return value is NOT_JSON or misses_schema(value, len(text), expected.schema)


def _ignores_parameter(expected: Expectations, answer: Completion) -> bool:
    """LiteLLM's `drop_params` takes out what a model does not support, and tells nobody."""
    needs_logprobs = expected.wants_logprobs and answer.text and not answer.tool_calls
    if answer.choices and (answer.choices < expected.choices or (needs_logprobs and not answer.has_logprobs)):
        return True
    # Some servers end the text with the stop sequence itself.
    return any(answer.text[:MAX_PARSED].partition(stop)[2].strip() for stop in expected.stops)


def _leaks(expected: Expectations, text: str) -> bool:
    edges = text if len(text) <= 2 * EDGE else f"{text[:EDGE]} {text[-EDGE:]}"
    if not ("<" in edges or "[" in edges or "◁" in edges):
        return False
    prose = _CODE.sub(" ", edges)  # code only quotes a marker
    markers = dict.fromkeys("".join(groups) for groups in _LEAK.findall(prose))
    if "</s>" in prose and "<s>" not in prose:  # with both, it is HTML
        markers["</s>"] = None
    return not all(map(expected.mentions, list(markers)[:4]))
