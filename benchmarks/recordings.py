"""Rollouts on real models' recorded answers, with no labels: `python -m benchmarks.recordings FOLDER`.

Each suite in the folder has `requests.jsonl` (`id`, `request`) and, for each model, `answers/MODEL.jsonl`
(`id`, `message`, `correct`, and `finish_reason` if it is known).
The canary never sees `correct`: it only says which row of the table a pair of models belongs to.
"""

import sys
from argparse import ArgumentParser
from collections import defaultdict
from itertools import product
from pathlib import Path
from statistics import fmean, median
from typing import Any, NamedTuple

import msgspec
import numpy as np

from litecanary import Canary, Outcomes, Policy
from litecanary.errors import InputError
from litecanary.grading.expectations import Expectations
from litecanary.grading.malformed import find_defect
from litecanary.grading.refusals import is_refusal
from litecanary.grading.traits import describe
from litecanary.models.answers import DEFECT_CODES
from litecanary.models.phase import Phase
from litecanary.planning.simulation.runner import Ending
from litecanary_gateway.protocols import ChatAnswer

RATE, BATCH, GROWTH, MAX_REQUESTS = 10, 100, 0.02, 80_000
DEFAULTS = Policy.parse({"min_stage_time": 0})
UNREAD = Policy.parse({"min_stage_time": 0, "checks": {"malformed": "off", "behaviour": "off"}})
READ = "failed", "refused", "malformed", "defect", "traits", "characters"
SAME = "the same model"
GAPS = {  # the highest gap of each row, in points
    "8 points worse or more": -8,
    "4 to 8 points worse": -4,
    "2 to 4 points worse": -2,
    "within 2 points": 2,
    "2 to 8 points better": 8,
    "over 8 points better": 100,
}


class RecordedRequest(msgspec.Struct):
    id: str | int
    request: dict[str, Any]


class RecordedAnswer(msgspec.Struct):
    id: str | int
    message: dict[str, Any]
    correct: bool
    finish_reason: str = "stop"

    def response(self) -> dict[str, Any]:
        return {"choices": [{"index": 0, "message": self.message, "finish_reason": self.finish_reason}]}


class Model(NamedTuple):
    points: float  # its share of right answers
    read: dict[str, np.ndarray]  # the columns of Outcomes that come from reading each answer


def read_lines(path: Path, kind: type) -> list:
    try:
        return msgspec.json.Decoder(kind).decode_lines(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {error}") from None


def read_answer(expected: Expectations, recorded: RecordedAnswer) -> tuple:
    answer = ChatAnswer()
    answer.read(recorded.response())
    completion = answer.completion()
    refused = answer.is_refused or is_refusal(answer.text)
    defect = DEFECT_CODES.get(find_defect(expected, completion) or "", 0)
    return bool(answer.failure()), refused, defect > 0, defect, *describe(expected, completion)


def read_suite(folder: Path) -> dict[str, Model]:
    requests = read_lines(folder / "requests.jsonl", RecordedRequest)
    expectations = [Expectations.of(line.request) for line in requests]
    models = {}
    for path in sorted(folder.glob("answers/*.jsonl")):
        answers = read_lines(path, RecordedAnswer)
        if not answers or [line.id for line in answers] != [line.id for line in requests]:
            raise InputError(f"{path}: it should answer every line of requests.jsonl, in the same order")
        columns = np.array(list(map(read_answer, expectations, answers)), dtype=float).T
        models[path.stem] = Model(
            100 * fmean(line.correct for line in answers),
            dict(zip(READ, columns, strict=True)),
        )
    return models


def replay(baseline: Model, candidate: Model, policy: Policy, seed: list[int]) -> Ending:
    """Every request takes a second and costs a cent, so only the answers can tell the arms apart."""
    random, canary, sent = np.random.default_rng(seed), Canary(policy, now=0.0), 0
    while canary.phase is Phase.RUNNING and sent < MAX_REQUESTS:
        count = max(BATCH, int(GROWTH * sent))
        drawn = random.integers(len(baseline.read["failed"]), size=count)
        arm = random.random(count) < canary.weight
        read = {
            name: np.where(arm, candidate.read[name][drawn], column[drawn])
            for name, column in baseline.read.items()
        }
        usage = {"latency": np.ones(count), "cost": np.full(count, 0.01)}
        canary.observe(Outcomes(started=(sent + np.arange(count)) / RATE, candidate=arm, **read, **usage))
        sent += count
        canary.decide(sent / RATE)
    return Ending(canary.phase, canary.requests["candidate"], sent, sent / RATE)


def rows_of(models: dict[str, Model]) -> dict[str, list[tuple[str, str]]]:
    """Every ordered pair of models, by the candidate's true gap."""
    pairs = defaultdict(list)
    for baseline, candidate in product(models, repeat=2):
        gap = models[candidate].points - models[baseline].points
        row = SAME if baseline == candidate else next(name for name, most in GAPS.items() if gap <= most)
        pairs[row].append((baseline, candidate))
    return {name: pairs[name] for name in (*GAPS, SAME) if name in pairs}


def table_line(name: str, pairs: list[tuple[Model, Model]], rollouts: int, seed: int) -> str:
    """Each pair gets equally many rollouts: at least one, and together about the number asked for."""
    seeds = product(enumerate(pairs), range(max(round(rollouts / len(pairs)), 1)))
    endings = [replay(*pair, DEFAULTS, [seed, number, turn]) for (number, pair), turn in seeds]
    unread = sum(replay(*pair, UNREAD, [seed, n]).phase is Phase.PROMOTED for n, pair in enumerate(pairs))
    ends = (Phase.PROMOTED, Phase.HELD, Phase.ROLLED_BACK, Phase.RUNNING)
    promoted = [ending.requests for ending in endings if ending.phase is Phase.PROMOTED]
    cells = [
        name,
        f"{unread} of {len(pairs)}",
        f"{len(endings):,}",
        *(f"{fmean(ending.phase is end for ending in endings):.1%}" for end in ends),
        f"{median(ending.exposure for ending in endings):,.0f}",
        f"{median(promoted):,.0f}" if promoted else "",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="a suite, or a folder of suites")
    parser.add_argument("--rollouts", type=int, default=200, help="for each row; default: %(default)s")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if not (suites := sorted(path.parent for path in options.folder.glob("**/requests.jsonl"))):
        raise InputError(f"there is no requests.jsonl under {options.folder}")
    print(
        "| Suite: the candidate is | Pairs promoted with both checks off | Rollouts | Promoted | Held "
        f"| Rolled back | Undecided | Candidate's requests | Requests to promotion |\n|---|{'--:|' * 8}"
    )
    for suite in suites:
        models = read_suite(suite)
        for row, names in rows_of(models).items():
            pairs = [(models[baseline], models[candidate]) for baseline, candidate in names]
            print(table_line(f"{suite.name}: {row}", pairs, options.rollouts, options.seed), flush=True)


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        sys.exit(str(error))
