"""Replays requests against the baseline and the candidates, until each candidate's verdict is known."""

import asyncio
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from litecanary.analysis.enforcement import slice_check_name
from litecanary.errors import InputError
from litecanary.grading.completion import Completion
from litecanary.grading.equality import same_answer
from litecanary.grading.judge import JudgeSettings
from litecanary.lifecycle.release_records import Subject
from litecanary_gate.comparison.assessment import QUALITY, Assessment
from litecanary_gate.comparison.budget import CapReached, MeteredConnection, SpendingCap
from litecanary_gate.comparison.folder import AGAIN, PERSON, RETIMED, Folder, Setup, StoredAnswer, TotalSpend
from litecanary_gate.comparison.judging import Judging
from litecanary_gate.comparison.measures import Quality
from litecanary_gate.comparison.order import MAX_PER_CLUSTER, reading_order
from litecanary_gate.comparison.pairs import CandidatePairs
from litecanary_gate.comparison.ratios import LatencyRatio
from litecanary_gate.comparison.requests import PastRequest, RequestSet
from litecanary_gate.evaluation.client import GatewayClient
from litecanary_gate.evaluation.judge import JudgeClient

# The verdict is read after this many more clusters, or this share more, so that reading stays linear.
FEWEST_BETWEEN, GROWTH = 8, 0.03
MAX_WAITING = 1_000  # with no judge, pairs that wait for a person before the replay stops
ASKED_TWICE = range(0, 400, 4)  # the clusters in which the baseline is compared with itself
LEAD = 20  # rounds of calls by which the workers may pass a slow call, whose pair the verdict waits for


class Progress(NamedTuple):
    done: int  # clusters
    total: int
    spend: TotalSpend


@dataclass(kw_only=True)
class Replay:
    gateway: GatewayClient
    folder: Folder
    setup: Setup
    requests: RequestSet
    judge: JudgeSettings | None = None
    max_spend: float
    max_calls: int
    concurrency: int = 8
    on_progress: Callable[[Progress], object] = lambda progress: None

    _judging: Judging | None = field(init=False, default=None)
    _open: dict[CandidatePairs, Assessment] = field(init=False, default_factory=dict)
    _to_retime: list[Subject] = field(init=False, default_factory=list)
    _in_flight: set[int] = field(init=False, default_factory=set)
    _unread: int = field(init=False, default=0)
    _stop: Exception | None = field(init=False, default=None)

    def run(self) -> list[CandidatePairs]:
        """The folder's setup gets a note if the cap stopped it."""
        self._budget = SpendingCap.resumed(self.folder, self.max_spend, self.max_calls)
        asyncio.run(self._run())
        if isinstance(self._stop, CapReached):
            self.folder.save(replace(self.folder.setup, notes=[*self.folder.setup.notes, str(self._stop)]))
        elif self._stop:
            raise InputError(f"{self._stop}; the finished work is kept in {self.folder.path}")
        return self._candidates

    async def _run(self) -> None:
        await self._begin()
        self._candidates = [CandidatePairs(self.folder, version) for version in self.setup.candidates]
        self._assess(self._candidates)
        # Earlier pairs may turn out to need more calls, such as tests of the judge, so this repeats.
        while self._open and not self._stop:
            calls, jobs = self._budget.calls, iter(enumerate(self._clusters))
            await asyncio.gather(*(self._work(jobs) for _ in range(self.concurrency)))
            self._assess(self._candidates)
            if self._budget.calls == calls:
                break

    async def _begin(self) -> None:
        folder, given = self.folder, self.requests.requests
        self._clusters = reading_order(given, folder.setup.order, folder.requests)
        client, versions = None, (self.setup.baseline, *self.setup.candidates)
        async with self.gateway.connect() as connection:
            await connection.check_alias(self.setup.alias)
            if self.judge:
                guardrails_of = [self.setup.alias, *(one.name for one in versions)]
                client = await JudgeClient.after_trial_call(connection, self.judge, guardrails_of)
        notes = self.requests.notes()
        if surplus := len(given) - sum(map(len, self._clusters)):
            notes.append(f"Left out: {surplus:,} from conversations of more than {MAX_PER_CLUSTER} requests.")
        if client and (own := [one.name for one in versions if one.hash == client.version_hash]):
            notes.append(f"The judge is {own[0]}'s own model, and models favour their own answers.")
        present = {request.slice for request in given}
        folder.save(
            replace(
                self.setup,
                judge=client.hash() if client else None,
                order=[[request.key for request in cluster] for cluster in self._clusters],
                slices=[name for name in self.setup.slices if name in present],
                notes=notes,
            )
        )
        self._judging = Judging(client, folder) if client else None

    def _assess(self, candidates: list[CandidatePairs]) -> None:
        assessed = {pairs: pairs.assess() for pairs in candidates}
        self._open = {pairs: found for pairs, found in assessed.items() if self._wants_more(pairs, found)}
        self._to_retime = [pairs.version for pairs in self._open if self._wants_retiming(pairs)]
        self._unread = 0
        done = max(pairs.clusters for pairs in self._candidates)
        self._read_after = max(FEWEST_BETWEEN, GROWTH * done)
        self.on_progress(Progress(done, len(self._clusters), self._budget.spend))

    def _wants_more(self, pairs: CandidatePairs, assessment: Assessment) -> bool:
        if any(not isinstance(measure, Quality) for measure in assessment.open_measures):
            return True
        has_judge = self._judging and self._judging.is_usable
        return bool(assessment.open_measures and (has_judge or len(pairs.waiting()) < MAX_WAITING))

    def _wants_retiming(self, pairs: CandidatePairs) -> bool:
        """Once the requests have run out, if only latency and missing labels stand before a verdict."""
        kinds = {type(measure) for measure in self._open[pairs].open_measures}
        is_last = kinds == {LatencyRatio} or (kinds == {LatencyRatio, Quality} and bool(pairs.waiting()))
        return is_last and pairs.clusters == len(self._clusters)

    async def _work(self, jobs: Iterator[tuple[int, list[PastRequest]]]) -> None:
        # A client for each worker: the time that httpx's pool takes for a request grows with its size.
        async with self.gateway.connect() as plain:
            connection = MeteredConnection(plain.client, plain.timeout, self._budget)
            while self._open and not self._stop and (job := next(jobs, None)):
                place, calls = job[0], self._budget.calls
                self._in_flight.add(place)
                try:
                    await self._settle(connection, *job)
                except (InputError, OSError, CapReached) as error:
                    self._stop = self._stop or error  # the other workers finish the calls that are paid for
                self._in_flight.remove(place)
                self._unread += self._budget.calls > calls
                if self._unread >= self._read_after:
                    self._assess(list(self._open))

    async def _settle(self, connection: MeteredConnection, place: int, cluster: list[PastRequest]) -> None:
        while place - min(self._in_flight) > max(LEAD * self.concurrency, place // 2):
            await asyncio.sleep(0.05)
        baseline, candidates = self.setup.baseline, list(self._open)
        versions = _in_turn([baseline, *(pairs.version for pairs in candidates)], place)
        retimed = _in_turn([baseline, *self._to_retime], place) if self._to_retime else []
        for request in cluster if candidates else ():
            answers = {version: await self._answer(connection, request, version) for version in versions}
            for version in retimed:
                await self._answer(connection, request, version, RETIMED)
            if not (own := answers[baseline]):
                continue
            if place in ASKED_TWICE and request is cluster[0]:
                await self._answer(connection, request, baseline, AGAIN)
            for pairs in candidates:
                await self._judge(connection, request, pairs, own, answers[pairs.version])

    async def _answer(
        self, connection: MeteredConnection, request: PastRequest, version: Subject, suffix: str = ""
    ) -> Completion | None:
        if kept := self.folder.answers[version.name + suffix].get(request.key):
            if request.key not in self.folder.requests:
                self.folder.add(request)
            return kept.completion
        reply = await connection.ask(self.setup.alias, version.name, request.content(), request.path)
        if reply.version_hash not in (None, version.hash):
            raise InputError(f"what is behind {version.name} changed during the run, or differs by worker")
        answer = StoredAnswer(
            key=request.key,
            version=version.name + suffix,
            at=time.time(),
            completion=reply.completion,
            error=reply.error,
            turned_away=reply.turned_away,
            cost=reply.cost,
            latency=reply.latency,
            tokens=reply.tokens,
            output_tokens=reply.output_tokens,
            spend=self._budget.spend,
        )
        self.folder.add(*([] if request.key in self.folder.requests else [request]), answer)
        return reply.completion

    async def _judge(
        self,
        connection: MeteredConnection,
        request: PastRequest,
        pairs: CandidatePairs,
        baseline: Completion,
        candidate: Completion | None,
    ) -> None:
        judging, name = self._judging, pairs.version.name
        if not (judging and judging.is_usable and candidate and pairs in self._open):
            return
        if not self._open[pairs].wanted_labels & {QUALITY, slice_check_name(request.slice)}:
            return
        by_person = self.folder.labels[PERSON, name].get(request.key)
        if not same_answer(baseline, candidate) and not (by_person and by_person.loss is not None):
            await judging.label(connection, request, name, baseline, candidate)
        labels = self.folder.labels[judging.hash, name]
        if labels and not judging.trust.is_earned and judging.is_usable:
            # From the better answer: a judge may fairly call a wrong answer no better than a known-bad one.
            label = labels.get(request.key)
            await judging.test(
                connection, request, candidate if label and (label.loss or 0) < 0 else baseline
            )


def _in_turn(versions: list[Subject], place: int) -> list[Subject]:
    """They take turns to go first, since the first call may warm a cache for the next."""
    return versions[place % len(versions) :] + versions[: place % len(versions)]
