"""A person's blind choices between the answers that differ."""

import secrets
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np

from litecanary.analysis.enforcement import slice_check_name
from litecanary.analysis.paired_differences import Differences
from litecanary.errors import InputError
from litecanary_gate.comparison.assessment import QUALITY, Assessment
from litecanary_gate.comparison.folder import PERSON, Folder, PairLabel
from litecanary_gate.comparison.measures import Quality
from litecanary_gate.comparison.pages import TEMPLATES, ShownPair
from litecanary_gate.comparison.pairs import CandidatePairs, DifferingPair, judge_trust

CHOICES = {"left": 1.0, "tie": 0.0, "right": -1.0}  # the candidate's loss, when its answer is on the right
REACH = 0.3  # of the drawing of the interval, to each side of zero
STEPS = 12  # earlier intervals that are drawn


class _Question(NamedTuple):
    pairs: CandidatePairs
    pair: DifferingPair


@dataclass
class Review:
    folder: Folder

    def __post_init__(self) -> None:
        self.candidates = [CandidatePairs(self.folder, version) for version in self.folder.setup.candidates]
        self._secret = secrets.token_bytes(16)  # hides which answer is on which side
        self._asked: dict[str, _Question] = {}
        self._given = [  # so that the last choices can be taken back, also after a restart
            (pairs, key) for pairs in self.candidates for key in pairs.labels_by(PERSON)
        ]

    def page(self, is_checking: bool = False) -> str:
        """`is_checking` goes on after enough is done, as to check the judge."""
        assessed = {pairs: pairs.assess() for pairs in self.candidates}
        needed = next(filter(None, (_needed(pairs, found) for pairs, found in assessed.items())), None)
        spare = next(filter(None, map(_unlabelled, self.candidates)), None)
        question = needed or (spare if is_checking else None)
        current = question.pairs if question else self._given[-1][0] if self._given else self.candidates[0]
        token = self._token(question) if question else ""
        if question:
            self._asked[token] = question
        trust = judge_trust(self.folder)
        return TEMPLATES.get_template("review.html").render(
            alias=self.folder.setup.alias,
            name=current.version.name,
            token=token,
            pair=ShownPair.of(question.pair, self._is_swapped(token)) if question else None,
            is_enough=not needed and not any(found.wanted_labels for found in assessed.values()),
            is_needed=bool(needed),
            has_spare=bool(spare),
            labelled=len(self._given),
            waiting=len(current.waiting()),
            objection=trust.objection if trust.is_failed else None,
            verdicts={pairs.version.name: found.verdict for pairs, found in assessed.items()},
            **_drawing(assessed[current]),
        )

    def choose(self, token: str, choice: str) -> None:
        if choice not in CHOICES:
            raise InputError("the choice should be left, right or tie")
        if question := self._asked.pop(token, None):  # not twice, as from a second tab or a double click
            loss = CHOICES[choice] * (-1 if self._is_swapped(token) else 1)
            self._label(question.pairs, question.pair.request.key, loss + 0.0)
            self._given.append((question.pairs, question.pair.request.key))

    def undo(self) -> None:
        if self._given:
            self._label(*self._given.pop(), None)

    def _label(self, pairs: CandidatePairs, key: str, loss: float | None) -> None:
        self.folder.add(PairLabel(key=key, version=pairs.version.name, by=PERSON, loss=loss))

    def _token(self, question: _Question) -> str:
        named = f"{question.pairs.version.name} {question.pair.request.key}".encode()
        return blake2b(named, key=self._secret, digest_size=12).hexdigest()

    def _is_swapped(self, token: str) -> bool:
        return blake2b(token.encode(), key=self._secret).digest()[0] % 2 == 1


def _needed(pairs: CandidatePairs, assessment: Assessment) -> _Question | None:
    """The first pair, in the random order, for whose label a check waits."""
    wanted = assessment.wanted_labels
    waiting = (pair for pair in pairs.waiting() if wanted & {QUALITY, slice_check_name(pair.request.slice)})
    return next((_Question(pairs, pair) for pair in waiting), None)


def _unlabelled(pairs: CandidatePairs) -> _Question | None:
    done = pairs.labels_by(PERSON)
    return next((_Question(pairs, pair) for pair in pairs.differing if pair.request.key not in done), None)


def _drawing(assessment: Assessment) -> dict[str, Any]:
    """The interval now, under those that came before it, on a scale from 0 to 100."""
    quality = assessment.enforced.get(QUALITY)
    if not isinstance(quality, Quality):
        return {"quality": None}

    def place(gain: float) -> float:
        return round(50 + 50 * float(np.clip(gain / REACH, -1, 1)), 2)

    check, (lowest, highest) = quality.result(), quality.differences
    counts = np.linspace(0, quality.read, STEPS + 1).astype(int)[1:-1]
    earlier = [quality.test.interval(Differences(lowest[:count], highest[:count])) for count in counts]
    intervals = [*((-high, -low) for low, high in earlier), check.interval or (-1.0, 1.0)]
    return {
        "quality": check,
        "bars": [(place(low), place(high)) for low, high in intervals],
        "margin": place(-quality.test.margin),
        "estimate": place(check.estimate or 0.0),
        "reach": round(REACH * 100),
    }
