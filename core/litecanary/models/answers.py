"""What is recorded about an answer's content. None of it is text."""

from collections.abc import Collection
from enum import StrEnum
from typing import NamedTuple

from litecanary.errors import InputError

MALFORMED, BEHAVIOUR = ANSWER_CHECKS = "malformed", "behaviour"


class Defect(StrEnum):
    """The ways in which an answer is malformed."""

    CUT_OFF = "cut_off"
    BAD_JSON = "bad_json"
    BAD_TOOL_CALL = "bad_tool_call"
    LEAKED_INTERNALS = "leaked_internals"
    IGNORED_PARAMETER = "ignored_parameter"


DEFECTS = tuple(defect.value for defect in Defect)
DEFECT_CODES = {defect: code for code, defect in enumerate(DEFECTS, 1)}  # in a column of Outcomes; 0 is none


class Aspect(StrEnum):
    """A group of traits. A change is declared, or accepted, for a whole aspect."""

    TOOLS = "tools"
    FORMAT = "format"
    LENGTH = "length"
    LANGUAGE = "language"
    VALUES = "values"


def read_aspects(names: Collection[object]) -> list[Aspect]:
    for name in names:
        if name not in (*Aspect, "all"):
            raise InputError(f"{str(name)[:40]!r} is not a kind of change: use {', '.join(Aspect)} or all")
    return [aspect for aspect in Aspect if aspect in names or "all" in names]


class Trait(NamedTuple):
    aspect: Aspect
    words: str  # they complete "82% of the candidate's answers ..."


TOOL_PLACES = 8  # later tools of a request share these places
VALUE_HASHES, VALUE_BUCKETS = 2, 8  # two values collide in both hashes 1 time in 64
SCRIPTS = ("Cyrillic", "Greek", "Arabic", "Hebrew", "Devanagari", "Thai", "Chinese", "Japanese", "Korean")

_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth")

# An answer's traits are sent and stored as bits in this order, so a new one goes at the end.
TRAITS = {
    "no_call": Trait(Aspect.TOOLS, "call none of the tools offered"),
    "one_call": Trait(Aspect.TOOLS, "make exactly one tool call"),
    "several_calls": Trait(Aspect.TOOLS, "make several tool calls"),
    "undeclared_argument": Trait(Aspect.TOOLS, "pass an argument that the tool does not declare"),
    **{
        f"tool_{place}": Trait(Aspect.TOOLS, f"call the {_ORDINALS[place]} tool that the request lists")
        for place in range(TOOL_PLACES)
    },
    "opens_fence": Trait(Aspect.FORMAT, "are in a code fence"),
    "opens_json": Trait(Aspect.FORMAT, "open with a JSON object"),
    "opens_bracket": Trait(Aspect.FORMAT, "open with a bracket"),
    "opens_digit": Trait(Aspect.FORMAT, "open with a digit"),
    "opens_word": Trait(Aspect.FORMAT, "open with a word"),
    "opens_symbol": Trait(Aspect.FORMAT, "open with markup or another symbol"),
    "later_fence": Trait(Aspect.FORMAT, "have a code fence after a few words"),
    # These two are relative to the baseline, so the canary sets them, from an answer's length.
    "far_shorter": Trait(Aspect.LENGTH, "are far shorter than the baseline's usual range"),
    "far_longer": Trait(Aspect.LENGTH, "are far longer than the baseline's usual range"),
    **{name: Trait(Aspect.LANGUAGE, f"are in {name} script") for name in SCRIPTS},
    "other_script": Trait(Aspect.LANGUAGE, "are in another script than Latin"),
    **{
        f"value_{number}": Trait(Aspect.VALUES, "are a particular short answer, or have particular JSON keys")
        for number in range(VALUE_HASHES * VALUE_BUCKETS)
    },
    "no_arguments": Trait(Aspect.TOOLS, "pass none of a tool's arguments"),
    "garbled": Trait(Aspect.LANGUAGE, "have garbled characters"),
}
TRAIT_BITS = {name: 1 << position for position, name in enumerate(TRAITS)}
ALL_TRAITS = sum(TRAIT_BITS.values())


class Change(NamedTuple):
    trait: str
    is_more_common: bool  # among the candidate's answers

    @property
    def aspect(self) -> Aspect:
        return TRAITS[self.trait].aspect
