"""A judge's labels on pairs, and its tests with answers that are known to be bad."""

from dataclasses import dataclass, field
from random import Random

from litecanary.grading.completion import Completion
from litecanary.grading.expectations import Expectations
from litecanary.grading.judge import read_both_orders
from litecanary.grading.known_bad import known_bad
from litecanary.grading.trust import JudgeTrust
from litecanary_gate.comparison.budget import MeteredConnection
from litecanary_gate.comparison.folder import Folder, JudgeTest, PairLabel
from litecanary_gate.comparison.pairs import judge_trust
from litecanary_gate.comparison.requests import PastRequest
from litecanary_gate.evaluation.judge import JudgeClient

MAX_UNREADABLE = 20  # replies with no verdict, beyond those with one, after which the judge is not asked


@dataclass
class Judging:
    client: JudgeClient
    folder: Folder
    unreadable: int = 0
    _tried: set[tuple[str, str]] = field(default_factory=set)  # in this run: the next tries a failure again

    def __post_init__(self) -> None:
        self.hash = self.client.hash()
        self.trust = judge_trust(self.folder)

    @property
    def is_usable(self) -> bool:
        return not self.trust.is_failed and self.unreadable < MAX_UNREADABLE

    async def label(
        self, connection: MeteredConnection, request: PastRequest, version: str, *answers: Completion
    ) -> None:
        """Given the baseline's answer and the candidate's."""
        kept = self.folder.labels[self.hash, version].get(request.key)
        if (kept and kept.loss is not None) or (version, request.key) in self._tried:
            return
        self._tried.add((version, request.key))
        share, note = await self._prefer(connection, request, *answers)
        loss = None if share is None else 2 * share - 1
        spend = connection.budget.spend
        self.folder.add(
            PairLabel(key=request.key, version=version, by=self.hash, loss=loss, note=note, spend=spend)
        )
        if loss is not None and self.trust.is_earned and self.trust.wants_test(Random(request.key)):
            await self.test(connection, request, answers[loss < 0])

    async def test(self, connection: MeteredConnection, request: PastRequest, own: Completion) -> None:
        if (self.hash, request.key) in self.folder.tested or ("", request.key) in self._tried:
            return
        self._tried.add(("", request.key))
        if (bad := known_bad(own, Random(request.key))) is None:
            return
        share, _ = await self._prefer(connection, request, own, bad)
        if share is not None:
            outcome = JudgeTrust.of_preference(share)
            self.folder.add(
                JudgeTest(key=request.key, by=self.hash, outcome=outcome, spend=connection.budget.spend)
            )
            self.trust = judge_trust(self.folder)

    async def _prefer(
        self, connection: MeteredConnection, request: PastRequest, *answers: Completion
    ) -> tuple[float | None, str]:
        """The first answer's share of the win, asked in both orders."""
        conversation, expected = request.conversation(), Expectations.of(request.content())
        one, other = (answer.shown() for answer in answers)
        (forward, note), (backward, _) = [
            await self.client.ask(
                connection, self.client.settings.pair_messages(conversation, *order, expected=expected)
            )
            for order in ((one, other), (other, one))
        ]
        share = read_both_orders(forward, backward)
        self.unreadable += 1 if share is None else -1
        return share, note
