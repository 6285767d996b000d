"""Whether a judge has proved reliable enough for its scores to support a PASS."""

import math
from random import Random
from typing import Self

from msgspec import Struct
from msgspec.structs import astuple

# A judge that ignores the answer catches at most half of the known-bad ones, whatever its habits. Each
# test below is a likelihood ratio against that half, so it may be read at any time.
SOUND = 0.9  # the share that a judge worth trusting catches
TO_EARN = math.log(100_000)  # 20 catches in a row, and nearly three more for each miss
TO_FAIL = math.log(10_000)  # 6 misses in a row
DISAGREEING = 0.25  # the share of people's labels that a judge at odds with them matches
TO_DISAGREE = math.log(1_000)  # 18 disagreements in a row
RETESTED = 0.1  # of the judged answers, once the tests have decided


class JudgeTrust(Struct, frozen=True):
    """Tallies of tests with known-bad answers, and of answers that a person labelled too. They add up."""

    caught: int = 0
    missed: int = 0
    liked: int = 0  # by a person
    liked_agreed: int = 0
    disliked: int = 0
    disliked_agreed: int = 0

    @classmethod
    def of_scores(cls, own: float | None, bad: float | None) -> Self:
        """The judge's scores for an answer and for the known-bad one. Failing both shows nothing."""
        if own is None or bad is None:
            return cls()
        return cls(caught=int(own > bad), missed=int(bad > 0))

    @classmethod
    def of_preference(cls, share: float | None) -> Self:
        """An answer's share of the win against the known-bad one. A tie is a miss."""
        return cls() if share is None else cls(caught=int(share == 1), missed=int(share < 1))

    @classmethod
    def of_label(cls, is_liked: bool, agreed: bool) -> Self:
        """A person's label beside the judge's. Of a pair, `is_liked` says that the candidate was chosen."""
        if is_liked:
            return cls(liked=1, liked_agreed=int(agreed))
        return cls(disliked=1, disliked_agreed=int(agreed))

    def __add__(self, other: "JudgeTrust") -> "JudgeTrust":
        return JudgeTrust(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    def __sub__(self, other: "JudgeTrust") -> "JudgeTrust":
        return JudgeTrust(*(a - b for a, b in zip(astuple(self), astuple(other), strict=True)))

    @property
    def is_earned(self) -> bool:
        return self.objection is None

    @property
    def is_failed(self) -> bool:
        """Credibly no good, so that more tests are not worth waiting for."""
        return self._catching <= -TO_FAIL or self._disagreement is not None

    @property
    def objection(self) -> str | None:
        """Why the judge cannot support a PASS, if it cannot."""
        if self._disagreement or self._catching >= TO_EARN:
            return self._disagreement
        tests = self.caught + self.missed
        if self.is_failed:
            return f"the judge did not reject {self.missed:,} of {tests:,} answers that are known to be bad"
        return (
            "the judge has yet to show that it tells good answers from known-bad ones: "
            f"it has in {self.caught:,} of {tests:,} tests, and needs 20 in a row, or more after a miss"
        )

    def wants_test(self, random: Random) -> bool:
        """Whether to test the judge on the next answer: always until that decides, and then now and again."""
        return not (self.is_earned or self.is_failed) or random.random() < RETESTED

    @property
    def _catching(self) -> float:
        return _against_half(self.caught, self.caught + self.missed, SOUND)

    @property
    def _disagreement(self) -> str | None:
        # Counted separately: a judge that passes every answer agrees with all but the few bad labels.
        sides = ("against", self.disliked_agreed, self.disliked), ("in favour", self.liked_agreed, self.liked)
        for side, agreed, labels in sides:
            if _against_half(agreed, labels, DISAGREEING) >= TO_DISAGREE:
                return f"the judge disagrees with {labels - agreed:,} of people's {labels:,} labels {side}"
        return None


def _against_half(hits: int, tries: int, share: float) -> float:
    return hits * math.log(2 * share) + (tries - hits) * math.log(2 * (1 - share))
