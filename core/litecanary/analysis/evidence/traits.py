"""Turns the bits that describe answers into losses: one for each trait that any answer has had."""

import numpy as np
from msgspec import Struct, field

from litecanary.models.answers import TRAIT_BITS

# A loss that is always 0. It stands for every trait that no answer has had yet, and starts that trait's own.
UNSEEN = "unseen trait"
TRAIT_LOSSES = {UNSEEN: 0, **TRAIT_BITS}
FAR = 2.0  # a length is far from the usual range if it is outside it by this factor
_USUAL = (0.05, 0.95)
_SAMPLE, _FEWEST = 600, 20


class LengthRange(Struct):
    """The lengths of the baseline's latest text answers, and the bounds as of the last `update`."""

    sample: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))
    bounds: tuple[float, float] = (0.0, np.inf)

    def add(self, characters: np.ndarray) -> None:
        self.sample = np.concatenate((self.sample, characters.compress(characters > 0)), dtype=np.float32)[
            -_SAMPLE:
        ]

    def update(self) -> None:
        if len(self.sample) >= _FEWEST:
            low, high = np.sort(self.sample)[[int(share * len(self.sample)) for share in _USUAL]].tolist()
            self.bounds = low / FAR, high * FAR

    def bits(self, traits: np.ndarray, characters: np.ndarray) -> np.ndarray:
        """Each answer's traits, with those of its length. An answer that was not described has none."""
        shorter, longer = (characters > 0) & (characters < self.bounds[0]), characters > self.bounds[1]
        of_length = shorter * TRAIT_BITS["far_shorter"] + longer * TRAIT_BITS["far_longer"]
        return np.asarray((np.fmax(traits, 0).astype(np.int64) | of_length) * (traits == traits))


def new_traits(bits: np.ndarray, kept: list[str]) -> list[str]:
    """Those of the answers' traits that have no loss yet."""
    present = int(np.bitwise_or.reduce(bits, axis=None))
    return [name for name, bit in TRAIT_BITS.items() if present & bit and name not in kept]


def trait_losses(names: list[str], bits: np.ndarray, described: np.ndarray) -> np.ndarray:
    """The axes of `bits`, after one for the traits."""
    masks = np.array([TRAIT_LOSSES[name] for name in names], np.int64).reshape(-1, *[1] * bits.ndim)
    return np.where(described, bits & masks != 0, np.nan)


class PairedTraits(Struct):
    """How many shadow pairs have each trait in the baseline, in the candidate, and in both."""

    pairs: int = 0
    counts: dict[str, list[int]] = field(default_factory=lambda: {UNSEEN: [0, 0, 0]})

    def add(self, bits: np.ndarray) -> None:
        self.pairs += len(bits)
        self.counts |= {name: [0, 0, 0] for name in new_traits(bits, list(self.counts))}
        for name, counts in self.counts.items():
            has = bits & TRAIT_LOSSES[name] != 0
            for place, rows in enumerate((has[:, 0], has[:, 1], has.all(1))):
                counts[place] += int(np.count_nonzero(rows))

    def moments(self, name: str) -> np.ndarray:
        """Of the loss (candidate - baseline + 1) / 2."""
        baseline, candidate, both = self.counts[name]
        gained, ties = candidate - both, self.pairs - (baseline + candidate - 2 * both)
        return np.array((self.pairs, gained + ties / 2, gained + ties / 4))
