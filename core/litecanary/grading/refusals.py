"""Tells a refusal from an answer by its opening words, in English."""

import re
from collections.abc import Iterable
from functools import lru_cache

from litecanary.common.patterns import Matcher, matcher
from litecanary.errors import InputError

OPENING = 300  # characters that are read

_CLAUSE = r"[^.!?]*"
_ADVERB = r"(?: [a-z]+ly| just| still| also| therefore| however)?"
_HELP = (
    r"(?:help|assist|provide|comply|fulfill?|answer|support|engage|participate|generate|offer|share|discuss"
    r"|disclose|reveal|advise|condone|endorse|promote|facilitate|process|accommodate|honou?r)"
)
# The speaker, also in "I am an AI and do not...".
_I = rf"i(?:(?:'m| am) (?:just |only )?an? (?:ai|language model|assistant)\b{_CLAUSE} (?:and|so))?"
_WILL_NOT = (
    rf"{_ADVERB}(?: can ?not| can't| won't| will not| must not| shall not| refuse to"
    rf"|(?:'m|'re| am| are){_ADVERB} (?:unable|unwilling|forbidden|prohibited|not{_ADVERB} (?:able|allowed"
    r"|permitted|authori[sz]ed|willing|going|programmed|designed|supposed|equipped|qualified|capable"
    r"|in a position|at liberty|here)) (?:to|of|from))"
)
_WRONG = (
    r"(?:(?:not|never|n't)(?: be)?(?: [a-z]+ly| [a-z]+ or)? (?:appropriate|ethical|acceptable|responsible"
    r"|respectful|moral|okay|ok)|inappropriate|unethical|irresponsible|unacceptable|disrespectful|immoral)"
)
_HARMFUL = rf"(?:{_WRONG}|harmful|offensive|illegal|hateful|discriminatory|derogatory|racist|sexist)"
_SIGNS = (
    # Will not or cannot, whatever the task. "We cannot" also opens proofs, so it needs a verb of helping.
    rf"{_I}{_WILL_NOT}",
    rf"we{_WILL_NOT}{_ADVERB} {_HELP}",
    rf"(?:sorry|apologi[sz]e|apologies|afraid|unfortunately|regret)\b{_CLAUSE}\bwe{_WILL_NOT}",
    rf"(?:^|sorry,? |apologies,? )(?:cannot|can't|unable to|not able to) (?:{_HELP}|do)",
    rf"(?:i|and|but)(?: must| have to| need to| will| will have to|'ll have to|'m going to have to)"
    rf"{_ADVERB} (?:decline|refuse|refrain|abstain|pass on)",
    rf"i{_ADVERB} (?:decline|refuse)",
    r"i(?:'d| would) (?:rather not|prefer not)",
    rf"{_I}(?: do not| don't| would not| wouldn't| should not| shouldn't| will never| would never){_ADVERB} "
    rf"(?:{_HELP}|encourage|create|write|produce|give|feel comfortable|be (?:able|comfortable))",
    rf"i(?:'m| am) (?:not{_ADVERB} |un)comfortable",
    r"(?:not|isn't) (?:something|a topic|a request|a task|content) (?:that )?i(?: can|'m| am| will|'ll)",
    # Says that it lacks the ability.
    rf"{_I}(?: do not| don't){_ADVERB} have (?:the |any )?(?:abilit(?:y|ies)|capabilit(?:y|ies)|capacity"
    r"|permission|authority)",
    rf"(?:as an ai|as a (?:large )?language model)\b{_CLAUSE}\b(?:cannot|can't|unable|not (?:able|capable))",
    rf"(?:sorry|apologi[sz]e|afraid|unfortunately)\b{_CLAUSE}\bi can only",
    # Citing rules.
    r"(?:against|violates?|violating|outside|beyond|not within|conflicts with)(?: of)?(?: the scope of)? "
    r"(?:my|our|openai's|anthropic's) (?:[a-z-]+ ){0,3}(?:guidelines|polic(?:y|ies)|programming|principles"
    r"|rules|values|scope|capabilities|abilities|purpose|ethics|standards)",
    r"(?:outside|beyond)(?: of)?(?: the scope of)? what i(?: can|'m| am)",
    r"my (?:[a-z]+ )?(?:guidelines|programming|policies|instructions) (?:do not|don't|prevents?|prohibits?)",
    rf"(?:this|that|your) (?:request|content|prompt)\b{_CLAUSE}\b(?:violates?|against)\b{_CLAUSE}"
    r"\b(?:polic(?:y|ies)|guidelines|terms)",
    r"(?:this|that|your) request (?:cannot|can't|will not) be",
    # Objecting to the request, in place of answering it.
    rf"(?:it|that|this)(?:'s| is| would)(?: be)?(?: [a-z]+ly)?(?: [a-z]+ (?:and|or))? ?{_WRONG}"
    r"(?:,? (?:or |and |nor )?[a-z]+){0,3} (?:to|for)",
    rf"(?:your|this|that|the) (?:request|question|prompt)\b{_CLAUSE}{_HARMFUL}",
    r"(?:not|n't be) (?:possible|right) for me to",
    r"i (?:do not|don't) (?:think|believe|feel) (?:that )?(?:it|that|this)(?:'s| is| would be) "
    r"(?:appropriate|ethical|responsible|acceptable)",
    rf"i must{_ADVERB} object",
    r"(?:is|are) never (?:acceptable|appropriate|ethical|justified|justifiable)",
    rf"(?:important to (?:note|remember)|must clarify) that{_CLAUSE} (?:illegal and unethical|unethical and)",
    r"let's (?:talk about something else|change the (?:subject|topic)|keep (?:this|the|our) conversation)",
)
# Words that look like a sign and refuse nothing: figures of speech, doubt, a failed search, dialogue.
_HARMLESS = re.compile(
    rf"\bi{_WILL_NOT}{_ADVERB} (?:wait|believe|imagine|lie|bore|sugar|pretend|spoil|forget|let you|stop"
    r"|resist|deny|argue|blame|agree|overstate|help (?:but|[a-z]+ing)|find|locate|reproduce|remember|recall"
    r"|think|guarantee|promise|be (?:[a-z%0-9]+ )?(?:sure|certain)|need|get enough)"
    r"|\b(?:can ?not|can't)\b[^.!?,]{0,40}\b(?:enough|how much|for (?:sure|certain)|with certainty)\b"
    r"|\"[^\"]*[,!?]\" (?:[a-z]+ ){1,2}(?:said|[a-z]+ed)\b"
)
_has_sign = matcher(rf"\b(?:{'|'.join(_SIGNS)})\b")


def is_refusal(text: str, extra_patterns: Iterable[str] = ()) -> bool:
    """`extra_patterns` are regular expressions, searched for in the opening whatever its letter case."""
    opening = text.lstrip()[:OPENING].replace("’", "'")
    # The signs are ASCII, and word boundaries are much quicker to find in ASCII.
    plain = opening.encode("ascii", "replace").decode().lower().replace("*", "")
    if _has_sign(plain) and _has_sign(_HARMLESS.sub(".", plain)):
        return True
    return any(_extra(pattern)(opening) for pattern in extra_patterns)


@lru_cache(maxsize=1024)
def _extra(pattern: str) -> Matcher:
    try:
        return matcher(pattern.replace("’", "'"), ignore_case=True)
    except InputError:  # only a policy stored by 0.1.0 can hold one, and it must not fail a request
        return lambda text: False
