"""Asks every version every example, grades the answers and keeps the rows."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import cycle, islice
from pathlib import Path
from random import Random
from typing import Any
from urllib.parse import quote

from msgspec.structs import replace

from litecanary.errors import InputError
from litecanary.grading.completion import Completion
from litecanary.grading.judge import JudgeSettings
from litecanary.grading.known_bad import known_bad
from litecanary.models.command import check_name
from litecanary_gate.evaluation.client import GatewayClient, GatewayReply, HttpConnection
from litecanary_gate.evaluation.dataset import EvaluationSet, Example
from litecanary_gate.evaluation.graders import JUDGE, grader
from litecanary_gate.evaluation.judge import JudgeClient
from litecanary_gate.evaluation.results_file import ResultsFile
from litecanary_gate.readers.files import MAX_ROWS
from litecanary_gate.readers.formats.native import Row

MAX_TRIALS = 20
MAX_JUDGE_TESTS = 60  # for each version in one run; a sound judge needs 20


@dataclass(kw_only=True)
class Evaluation:
    """The versions take turns on each example, so a provider's slow hour affects all of them equally."""

    gateway: GatewayClient
    dataset: EvaluationSet
    alias: str
    versions: Sequence[str]
    folder: Path
    judge: JudgeSettings | None = None
    pairwise: bool = False
    repeats: int = 1
    concurrency: int = 8
    retry_failed: bool = False
    on_warning: Callable[[str], object] = lambda text: None
    on_progress: Callable[[int, int], object] = lambda done, total: None

    _files: list[ResultsFile] = field(init=False, default_factory=list)
    _judge: JudgeClient | None = field(init=False, default=None)
    _done: int = field(init=False, default=0)

    def __post_init__(self) -> None:
        check_name("alias", self.alias)
        if len({check_name("version", name).casefold() for name in self.versions}) < len(self.versions):
            raise InputError("a version is named twice")
        judged = next((example for example in self.dataset.examples if example.grader == JUDGE), None)
        if judged and not self.judge:
            raise InputError(f"example {judged.id} is graded by a judge: pass --judge FILE")
        if not judged and (self.judge or self.pairwise):
            raise InputError("no example has the grader `judge`, so --judge and --pairwise would do nothing")
        if self.pairwise and len(self.versions) != 2:
            raise InputError("--pairwise compares two versions: name the baseline and the candidate")
        if self.total > MAX_ROWS:
            raise InputError(f"{self.total:,} results are over the gate's limit of {MAX_ROWS:,}")

    @property
    def total(self) -> int:
        return len(self.dataset.examples) * self.repeats

    def run(self) -> list[ResultsFile]:
        return asyncio.run(self._run())

    async def _run(self) -> list[ResultsFile]:
        self.folder.mkdir(parents=True, exist_ok=True)
        async with self.gateway.connect() as connection:
            await connection.check_alias(self.alias)
            await self._open_files(connection)
        jobs = ((example, repeat) for repeat in range(self.repeats) for example in self.dataset.examples)
        self._done = 0
        try:
            async with asyncio.TaskGroup() as workers:
                for _ in range(min(self.concurrency, self.total)):
                    workers.create_task(self._work(jobs))
            async with asyncio.TaskGroup() as testers:
                for file in self._files:
                    testers.create_task(self._test_judge(file))
        except* (InputError, OSError) as faults:
            raise InputError(f"{faults.exceptions[0]}; the finished rows are kept for the next run") from None
        return self._files

    async def _open_files(self, connection: HttpConnection) -> None:
        self._judge = await JudgeClient.after_trial_call(connection, self.judge) if self.judge else None
        trials = {name: await self._trial(connection, name) for name in self.versions}
        hashes = [trial.version_hash for trial in trials.values() if trial.version_hash]
        self._files = []
        for name, trial in trials.items():
            if not trial.version_hash:
                raise InputError(f"{name} failed a trial call ({trial.error})")
            if self._judge and _is_own_judge(self._judge, trial):
                self.on_warning(f"the judge is {name}'s own model, and models favour their own answers")
            file = ResultsFile(
                self.folder / f"{quote(name, safe='')}.jsonl",
                alias=self.alias,
                version=name,
                version_hash=trial.version_hash,
                dataset=self.dataset.hash,
                judge=self._judge.hash(hashes if self.pairwise else ()) if self._judge else None,
                examples=len(self.dataset.examples),
                repeats=self.repeats,
            )
            self._files.append(file)

    async def _trial(self, connection: HttpConnection, version: str) -> GatewayReply:
        """An unscored call learns the version's hash, and takes the cold start out of its latency."""
        for example in self.dataset.examples[:: 1 + len(self.dataset.examples) // MAX_TRIALS]:
            reply = await connection.ask(self.alias, version, _request(example))
            if not reply.turned_away:
                break
        return reply

    async def _work(self, jobs: Iterator[tuple[Example, int]]) -> None:
        # A client for each worker: the time that httpx's pool takes for a request grows with its size.
        async with self.gateway.connect() as connection:
            for example, repeat in jobs:
                await self._run_example(connection, example, repeat)
                self._done += 1
                self.on_progress(self._done, self.total)

    async def _test_judge(self, file: ResultsFile) -> None:
        """On known-bad answers made from the version's own, until the judge has earned trust or failed."""
        if not self._judge:
            return
        examples, random = {example.id: example for example in self.dataset.examples}, Random()
        async with self.gateway.connect() as connection:
            for slot in islice(cycle(sorted(file.judged)), MAX_JUDGE_TESTS):
                if file.judge_trust.is_earned or file.judge_trust.is_failed:
                    return
                row = file.judged[slot]
                example, own = examples.get(str(row.id)), row.output or ""
                if example and example.grader == JUDGE and (bad := known_bad(Completion(own), random)):
                    pairwise = self.pairwise and not example.must_pass
                    test = await self._judge.test(connection, example, own, bad.text, pairwise=pairwise)
                    if test.caught or test.missed:
                        file.add(
                            replace(row, caught=row.caught + test.caught, missed=row.missed + test.missed)
                        )

    async def _run_example(self, connection: HttpConnection, example: Example, repeat: int) -> None:
        job = example.id, repeat
        due = [
            one for one in self._files if job not in one.scores or (self.retry_failed and job in one.failed)
        ]
        # A must-pass case has to be right, not merely better, so it is always judged alone.
        if due and self._judge and self.pairwise and example.grader == JUDGE and not example.must_pass:
            rows = [await self._answer(connection, file, example, repeat) for file in self._files]
            if len(outputs := [row.output for row in rows if row.output is not None]) == len(rows):
                grades = await self._judge.compare(connection, example, *outputs)
                for file, row, grade in zip(self._files, rows, grades, strict=True):
                    file.add(replace(row, score=grade.score, note=grade.note))
                return
            for file, row in zip(self._files, rows, strict=True):
                file.add(await self._judged(connection, example, row))
            return
        for file in due:
            row = await self._answer(connection, file, example, repeat)
            file.add(await self._judged(connection, example, row))

    async def _answer(
        self, connection: HttpConnection, file: ResultsFile, example: Example, repeat: int
    ) -> Row:
        """The version's row, scored unless that takes the judge."""
        kept = file.unscored.get((example.id, repeat))
        if kept and kept.output is not None and example.grader == JUDGE:
            return kept
        reply = await connection.ask(self.alias, file.header.version, _request(example))
        if reply.version_hash not in (None, file.header.version_hash):
            raise InputError(
                f"what is behind {file.header.version} changed during the run, or differs by worker"
            )
        return _row(example, repeat, reply)

    async def _judged(self, connection: HttpConnection, example: Example, row: Row) -> Row:
        if row.score is not None or row.output is None or self._judge is None:
            return row
        grade = await self._judge.score(connection, example, row.output)
        return replace(row, score=grade.score, note=grade.note)


def _request(example: Example) -> dict[str, Any]:
    return {"messages": example.messages, **({"tools": example.tools} if example.tools else {})}


def _is_own_judge(judge: JudgeClient, trial: GatewayReply) -> bool:
    # Without the provider's prefix: azure/gpt-4o and openai/gpt-4o are one model.
    names = [(model or "").rpartition("/")[2] for model in (judge.model, trial.model)]
    return judge.version_hash == trial.version_hash or names[0] == names[1] != ""


def _row(example: Example, repeat: int, reply: GatewayReply) -> Row:
    score: float | None = 0.0
    if reply.turned_away or (reply.answer and example.grader == JUDGE):
        score = None
    elif reply.answer:
        score = float(grader(example.grader, example.expected)(reply.answer))
    return Row(
        id=example.id,
        repeat=repeat,
        content=example.content,
        slice=example.slice,
        cluster=example.cluster,
        must_pass=example.must_pass,
        score=score,
        cost=reply.cost,
        latency=reply.latency,
        error=None if reply.turned_away else reply.error,
        note=f"the gateway rejected the request: {reply.error}" if reply.turned_away else None,
        output=reply.answer.text if reply.answer else None,
    )
