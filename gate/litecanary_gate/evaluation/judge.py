"""The LLM judge, as `eval` calls it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from pydantic import Field, JsonValue, field_validator

from litecanary.common.hashing import digest
from litecanary.config.base import Settings
from litecanary.config.parameters import check_parameters
from litecanary.errors import InputError
from litecanary.grading.expectations import Expectations
from litecanary.grading.judge import JudgeSettings, read_both_orders, read_score
from litecanary.grading.trust import JudgeTrust
from litecanary_gate.evaluation.client import GatewayReply, HttpConnection
from litecanary_gate.evaluation.dataset import Example
from litecanary_gate.text import brief


class JudgeFile(Settings):
    model: str = Field(min_length=1)
    rubric: str = Field(min_length=1, max_length=20_000)
    params: dict[str, JsonValue] = {}

    @field_validator("params")
    @classmethod
    def _leave_the_request_alone(cls, params: dict[str, Any]) -> dict[str, Any]:
        check_parameters(params)
        return params

    def settings(self) -> JudgeSettings:
        return JudgeSettings(self.model, self.rubric, self.params)


class Grade(NamedTuple):
    score: float | None
    note: str | None = None  # the judge's reason, or why there is no score


@dataclass(frozen=True)
class JudgeClient:
    settings: JudgeSettings
    version_hash: str | None  # of the LiteLLM entry behind the judge's name
    model: str | None
    guardrails_of: Sequence[str] = ()  # an alias and its versions, where the text is their users'

    @classmethod
    async def after_trial_call(
        cls, connection: HttpConnection, settings: JudgeSettings, guardrails_of: Sequence[str] = ()
    ) -> Self:
        """One trial call, so that a judge which does not work is found before the answers are paid for."""
        trial = settings.messages([{"role": "user", "content": "Hi"}], "Hello")
        reply = await _ask(connection, settings, trial, guardrails_of)
        if reply.error:
            raise InputError(f"the judge {settings.model} failed a trial call ({reply.error})")
        return cls(settings, reply.version_hash, reply.model, guardrails_of)

    def hash(self, rivals: Sequence[str] = ()) -> str:
        """Pairwise scores mean something only against the same rival, so the rivals' hashes are covered."""
        return digest([self.settings.hash, self.version_hash, sorted(rivals)])

    async def score(self, connection: HttpConnection, example: Example, answer: str) -> Grade:
        messages = self.settings.messages(
            example.messages, answer, example.expected or None, expected=_offered(example)
        )
        said, note = await self.ask(connection, messages)
        return Grade(read_score(said), note)

    async def compare(
        self, connection: HttpConnection, example: Example, one: str, other: str
    ) -> list[Grade]:
        """Each answer's share of the win, asked in both orders."""
        if one == other:
            return [Grade(0.5, "the answers are the same")] * 2
        reference = example.expected or None
        (forward, note), (backward, other_note) = [
            await self.ask(
                connection,
                self.settings.pair_messages(example.messages, *order, reference, expected=_offered(example)),
            )
            for order in ((one, other), (other, one))
        ]
        share = read_both_orders(forward, backward)
        return [Grade(share, note), Grade(None if share is None else 1 - share, other_note)]

    async def test(
        self, connection: HttpConnection, example: Example, own: str, bad: str, *, pairwise: bool
    ) -> JudgeTrust:
        """With a known-bad answer. The real one is graded anew, so that one lucky verdict counts once."""
        if pairwise:
            return JudgeTrust.of_preference((await self.compare(connection, example, own, bad))[0].score)
        grades = [await self.score(connection, example, answer) for answer in (own, bad)]
        return JudgeTrust.of_scores(grades[0].score, grades[1].score)

    async def ask(self, connection: HttpConnection, messages: list[dict[str, str]]) -> tuple[str | None, str]:
        reply = await _ask(connection, self.settings, messages, self.guardrails_of)
        if reply.version_hash not in (None, self.version_hash):
            raise InputError(
                f"the LiteLLM entry behind the judge {self.settings.model} changed during the run"
            )
        said = reply.answer.text if reply.answer else None
        return (
            said,
            f"the judge failed: {reply.error}" if said is None else f"the judge said: {brief(said, 500)}",
        )


def _offered(example: Example) -> Expectations:
    return Expectations.of({"tools": example.tools})


async def _ask(
    connection: HttpConnection,
    settings: JudgeSettings,
    messages: list[dict[str, str]],
    guardrails_of: Sequence[str],
) -> GatewayReply:
    # Named as a version, so that a judge which is also an alias is neither split nor counted as traffic.
    request = {**settings.params, "messages": messages}
    return await connection.ask(settings.model, settings.model, request, guardrails_of=guardrails_of)
