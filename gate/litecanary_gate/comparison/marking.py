"""Two answers as people read them, with the differences marked."""

import re
from difflib import SequenceMatcher
from typing import NamedTuple

import msgspec

from litecanary.grading.completion import Completion
from litecanary.grading.equality import canonical_json

MAX_CHARACTERS = 50_000  # of a text that are shown
MAX_WORDS = 1_000  # that are aligned, which takes quadratic time; the differing rest is marked whole

_WORD = re.compile(r"[\u3000-\u9fff]\s*|\w+\s*|[^\w\s]\s*|\s+")


class Span(NamedTuple):
    text: str
    differs: bool


def readable(answer: Completion) -> str:
    """JSON is laid out one way, so that layout neither shows as a difference nor tells the versions apart."""
    calls = sorted(f"{call.name} {_laid_out(call.arguments)}" for call in answer.tool_calls)
    flags = (("refused", answer.is_refused), ("cut off", answer.is_cut_off))
    marks = [f"[{words}]" for words, is_so in (*flags, ("other output", answer.has_other_output)) if is_so]
    return "\n".join(filter(None, [_laid_out(answer.text), *calls, *marks]))


def clipped(text: str, most: int = MAX_CHARACTERS) -> str:
    if len(text) <= most:
        return text
    return f"{text[: most // 2]}\n[{len(text) - most:,} characters left out]\n{text[-most // 2 :]}"


def marked(one: str, other: str) -> tuple[list[Span], list[Span]]:
    sides = [_WORD.findall(clipped(text)) for text in (one, other)]
    left, right = ([word.strip() for word in side] for side in sides)
    start = _common(left, right)
    end = _common(left[start:][::-1], right[start:][::-1])
    first, second = (side[start : len(side) - end][:MAX_WORDS] for side in (left, right))
    found = SequenceMatcher(None, first, second).get_matching_blocks()
    blocks = [(0, 0, start), *((start + a, start + b, size) for a, b, size in found if size)]
    blocks.append((len(left) - end, len(right) - end, end))
    return _spans(sides[0], [(a, n) for a, _, n in blocks]), _spans(sides[1], [(b, n) for _, b, n in blocks])


def _laid_out(text: str) -> str:
    canonical = canonical_json(text)
    return text if canonical is None else msgspec.json.format(canonical)


def _common(left: list[str], right: list[str]) -> int:
    unequal = (place for place, (a, b) in enumerate(zip(left, right, strict=False)) if a != b)
    return next(unequal, min(len(left), len(right)))


def _spans(words: list[str], shared: list[tuple[int, int]]) -> list[Span]:
    spans, done = [], 0
    for start, size in shared:
        differing = "".join(words[done:start])
        marked_part = differing.rstrip()
        same = differing[len(marked_part) :] + "".join(words[start : start + size])
        spans += [Span(marked_part, True), Span(same, False)]
        done = start + size
    return [span for span in spans if span.text]
