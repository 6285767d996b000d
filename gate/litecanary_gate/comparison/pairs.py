"""A candidate's pairs, read from the folder in their order as far as both versions have answered."""

from array import array
from math import nan
from typing import NamedTuple

import numpy as np

from litecanary.grading.completion import Completion
from litecanary.grading.equality import same_answer
from litecanary.grading.expectations import Body, Expectations, asked_of
from litecanary.grading.malformed import find_defect
from litecanary.grading.refusals import is_refusal
from litecanary.grading.traits import describe
from litecanary.grading.trust import JudgeTrust
from litecanary.lifecycle.release_records import Subject
from litecanary.models.version import Version
from litecanary_gate.comparison.assessment import Assessment, PairTable
from litecanary_gate.comparison.folder import PERSON, RETIMED, Folder, PairLabel, StoredAnswer
from litecanary_gate.comparison.requests import PastRequest

_READ = ("failed", "refused", "malformed", "traits", "characters")
_MEASURED = ("latency", "cost", "tokens", "output_tokens")
_COLUMNS = (*_READ, *_MEASURED)


class DifferingPair(NamedTuple):
    row: int
    request: PastRequest
    baseline: Completion
    candidate: Completion


class CandidatePairs:
    def __init__(self, folder: Folder, version: Subject) -> None:
        self.folder, self.version = folder, version
        self.clusters = 0  # that have been read
        self.differing: list[DifferingPair] = []
        self.turned_away: list[StoredAnswer] = []
        self._values, self._clusters = array("d"), array("q")
        self._keys: list[str] = []  # by row
        self._slices: dict[str, list[int]] = {name: [] for name in folder.setup.slices}
        names = folder.setup.baseline.name, version.name
        self._versions = [folder.setup.resolved.get(name) or Version.plain(name) for name in names]

    def __len__(self) -> int:
        return len(self._clusters)

    def assess(self) -> Assessment:
        self._catch_up()
        values = np.array(self._values).reshape(-1, 2, len(_COLUMNS))
        labels, rows = np.zeros(len(self)), np.arange(len(self))
        known = self.labels()
        losses = [known[key].loss if (key := pair.request.key) in known else nan for pair in self.differing]
        labels[[pair.row for pair in self.differing]] = losses
        table = PairTable(
            columns={name: values[:, :, place] for place, name in enumerate(_COLUMNS)},
            labels=labels,
            clusters=np.array(self._clusters),
            slices={name: np.isin(rows, members) for name, members in self._slices.items()},
            retimed=self._retimed(),
        )
        return Assessment(self.folder.policy, table, len(self.folder.setup.candidates))

    def labels(self) -> dict[str, PairLabel]:
        """Those that count: a person's, or else those of a judge that has earned it."""
        judged = self.labels_by(self.folder.setup.judge) if judge_trust(self.folder).is_earned else {}
        return judged | self.labels_by(PERSON)

    def labels_by(self, labeller: str | None) -> dict[str, PairLabel]:
        given = self.folder.labels[labeller or "", self.version.name]
        return {key: label for key, label in given.items() if label.loss is not None}

    def waiting(self) -> list[DifferingPair]:
        known = self.labels()
        return [pair for pair in self.differing if pair.request.key not in known]

    def _retimed(self) -> np.ndarray:
        """As far as whole clusters have been timed a second time."""
        versions = self.folder.setup.baseline, self.version
        arms = [self.folder.answers[version.name + RETIMED] for version in versions]
        seconds: list[list[float]] = []
        for row, key in enumerate(self._keys):
            if not all(key in arm for arm in arms):
                del seconds[self._clusters.index(self._clusters[row]) :]
                break
            seconds.append([(arm[key].completion and arm[key].latency) or nan for arm in arms])
        return np.array(seconds).reshape(-1, 2)

    def _catch_up(self) -> None:
        folder, order = self.folder, self.folder.setup.order
        baseline, candidate = folder.answers[folder.setup.baseline.name], folder.answers[self.version.name]
        while self.clusters < len(order):
            keys = order[self.clusters]
            if not all(key in baseline and key in candidate and key in folder.requests for key in keys):
                return
            for key in keys:
                self._add(folder.requests[key], baseline[key], candidate[key])
            self.clusters += 1

    def _add(self, request: PastRequest, baseline: StoredAnswer, candidate: StoredAnswer) -> None:
        if baseline.turned_away or candidate.turned_away:  # live, it would not reach the candidate either
            self.turned_away.append(baseline if baseline.turned_away else candidate)
            return
        one, other = baseline.completion, candidate.completion
        if one and other and not same_answer(one, other):
            self.differing.append(DifferingPair(len(self), request, one, other))
        of_one, of_other = self._expectations(request.content())
        first = self._read(of_one, one)
        second = first if one == other and of_one is of_other else self._read(of_other, other)
        for answer, read in ((baseline, first), (candidate, second)):
            measured = (getattr(answer, name) for name in _MEASURED)
            self._values.extend((*read, *(nan if value is None else value for value in measured)))
        if request.slice in self._slices:
            self._slices[request.slice].append(len(self))
        self._keys.append(request.key)
        self._clusters.append(self.clusters)

    def _expectations(self, body: Body) -> tuple[Expectations, Expectations]:
        """Of the baseline and of the candidate, which are mostly asked the same."""
        one, other = (self._asked_of(version, body) for version in self._versions)
        expected = Expectations.of(one)
        return expected, expected if one == other else Expectations.of(other)

    def _asked_of(self, version: Version, body: Body) -> Body:
        """A marker that the version's own prompt asks for is no leak."""
        prompt = {"system": [body.get("system"), version.prompt.text]} if version.prompt else {}
        return {**body, **asked_of(version, body, self._versions[1]), **prompt}

    def _read(self, expected: Expectations, answer: Completion | None) -> tuple[float, ...]:
        if answer is None:
            return 1, nan, nan, nan, nan
        patterns = self.folder.policy.checks.refusals.patterns
        refused = answer.is_refused or (not answer.tool_calls and is_refusal(answer.text, patterns))
        return 0, refused, find_defect(expected, answer) is not None, *describe(expected, answer)


def judge_trust(folder: Folder) -> JudgeTrust:
    """From its tests, and from the pairs in which a person has chosen too."""
    judge = folder.setup.judge or ""
    trust = folder.tests[judge]
    for candidate in folder.setup.candidates:
        judged = folder.labels[judge, candidate.name]
        for key, label in folder.labels[PERSON, candidate.name].items():
            if label.loss and key in judged and (loss := judged[key].loss) is not None:
                trust += JudgeTrust.of_label(label.loss < 0, label.loss * loss > 0)
    return trust
