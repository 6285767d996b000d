"""Labels that `compare` needs on recorded answers: `python -m benchmarks.comparison_labels SUITE`.

The suite is laid out as for `benchmarks.recordings`, and `correct` stands in for the labeller.
"""

from argparse import ArgumentParser
from itertools import cycle, islice, permutations
from pathlib import Path
from random import Random
from statistics import median
from typing import NamedTuple

import numpy as np

from benchmarks.recordings import RecordedAnswer, RecordedRequest, read_lines
from benchmarks.rows import Row
from litecanary import Policy
from litecanary.grading.completion import Completion
from litecanary.grading.equality import same_answer
from litecanary.grading.expectations import Expectations
from litecanary.grading.judge import read_both_orders
from litecanary.grading.malformed import find_defect
from litecanary.grading.refusals import is_refusal
from litecanary.grading.trust import JudgeTrust
from litecanary.models.check_result import Verdict
from litecanary_gate.comparison.assessment import QUALITY, Assessment, PairTable
from litecanary_gate.comparison.runner import FEWEST_BETWEEN, GROWTH

POLICY, MAX_PAIRS, IN_FLIGHT = Policy(), 10_000, 7
LABELS = {  # the range of the true gap in points, and the target
    "8 to 16 points worse": (-16, -8, 130),
    "within 1 point": (-1, 1, 750),
    "4 points better or more": (4, 100, 50),
}
JUDGES = {"passes everything": ["TIE"], "picks the first": ["FIRST"], "picks at random": ["FIRST", "SECOND"]}


class ModelPair(NamedTuple):
    differs: np.ndarray
    correct: np.ndarray  # request, version
    flags: dict[str, np.ndarray]

    @property
    def points(self):
        return -100 * self.losses(self.correct, self.differs).mean()

    @staticmethod
    def losses(correct, differs):
        return (correct[:, 0] - correct[:, 1]) * differs

    def replay(self, random, points=None):
        """Requests are drawn with replacement. For an exact gap, some pairs' answers change places."""
        drawn = random.integers(len(self.differs), size=MAX_PAIRS)
        swapped = random.random(MAX_PAIRS) < (0 if points is None else (1 - points / self.points) / 2)

        def arranged(values):
            return np.where(swapped[:, None], values[drawn, ::-1], values[drawn])

        columns = {name: arranged(values) for name, values in self.flags.items()}
        labels = self.losses(arranged(self.correct), self.differs[drawn])
        return Assessment(POLICY, PairTable(columns, labels)), self.differs[drawn]


def model_pairs(suite):
    asked = [Expectations.of(line.request) for line in read_lines(suite / "requests.jsonl", RecordedRequest)]
    models = []
    for path in sorted((suite / "answers").glob("*.jsonl")):
        recorded = read_lines(path, RecordedAnswer)
        answers = [Completion.from_chat(one.response()["choices"][0]) for one in recorded]
        flags = {
            "refused": [not one.tool_calls and is_refusal(one.text) for one in answers],
            "malformed": [find_defect(*both) is not None for both in zip(asked, answers, strict=True)],
        }
        models.append((answers, [one.correct for one in recorded], flags))
    for one, other in permutations(models, 2):
        differs = np.array([not same_answer(a, b) for a, b in zip(one[0], other[0], strict=True)])
        flags = {name: np.array([one[2][name], other[2][name]], float).T for name in one[2]}
        yield ModelPair(differs, np.array([one[1], other[1]], float).T, flags)


def labels_used(assessment, differs):
    """Until quality is decided, with those that a judge gives before the verdict is next read."""
    decided, read = assessment.enforced[QUALITY].decision.pairs, 0
    while read < decided:
        read += max(FEWEST_BETWEEN, int(np.ceil(GROWTH * read)))
    return int(differs[: read + IN_FLIGHT].sum()), decided


def is_ever_trusted(verdicts, random):
    trust = JudgeTrust()
    while not (trust.is_earned or trust.is_failed):
        replies = (f"Verdict: {random.choice(verdicts)}" for _ in range(2))
        trust += JudgeTrust.of_preference(read_both_orders(*replies))
    return trust.is_earned


def table(suite, runs, seed):
    pairs, random = list(model_pairs(suite)), np.random.default_rng(seed)

    def replays(chosen, count, points=None):
        return (pair.replay(random, points) for pair in islice(cycle(chosen), count))

    for name, (low, high, target) in LABELS.items():
        if chosen := [pair for pair in pairs if low <= pair.points <= high]:
            labels, read = map(
                median, zip(*(labels_used(*one) for one in replays(chosen, runs)), strict=True)
            )
            method = f"{runs:,} runs, {len(chosen)} pairs of models"
            yield Row(
                f"{name}: labels",
                f"{labels:.0f}, in {read:,.0f} pairs",
                method,
                f"≤ {target}",
                labels <= target,
            )
    worse = [pair for pair in pairs if -16 <= pair.points <= -2]
    method = f"{2 * runs:,} runs, {len(worse)} pairs of models"
    passed = np.mean(
        [one.enforced[QUALITY].verdict is Verdict.PASS for one, _ in replays(worse, 2 * runs, -2)]
    )
    yield Row("exactly at the margin: quality passed", f"{passed:.1%}", method, "≤ 5%", passed <= 0.05)
    blocked = np.mean([one.verdict is Verdict.BLOCK for one, _ in replays(worse, 2 * runs, 0)])
    yield Row("equal: blocked by any check", f"{blocked:.2%}", method, "≤ 1%", blocked <= 0.01)
    chance = Random(seed)
    for name, verdicts in JUDGES.items():
        trusted = sum(is_ever_trusted(verdicts, chance) for _ in range(runs))
        yield Row(
            f"a judge that {name}: its labels count", str(trusted), f"{runs:,} runs", "never", not trusted
        )


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    print("| What | Measured | From | Target | |\n|---|---|---|---|---|")
    for row in table(**vars(parser.parse_args())):
        print(row, flush=True)
