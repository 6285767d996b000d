"""Keeping a comparison's calls within a spending cap."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from litecanary_gate.comparison.folder import Folder, TotalSpend
from litecanary_gate.evaluation.client import GatewayReply, HttpConnection
from litecanary_gate.evaluation.replies import CHAT


class CapReached(Exception):
    pass


@dataclass
class SpendingCap:
    """A call starts only if the cap has room for all in flight to cost as much as any has so far."""

    max_dollars: float
    max_calls: int
    dollars: float = 0.0
    calls: int = 0
    reserved: float = 0.0
    highest: dict[str, float] = field(default_factory=dict)  # by version
    first_call: dict[str, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock))

    @classmethod
    def resumed(cls, folder: Folder, max_dollars: float, max_calls: int) -> Self:
        costs = {
            name: [one.cost or 0.0 for one in answers.values()] for name, answers in folder.answers.items()
        }
        highest = {name: max(each) for name, each in costs.items() if each}
        return cls(max_dollars, max_calls, folder.spend.dollars, folder.spend.calls, highest=highest)

    @property
    def spend(self) -> TotalSpend:
        return TotalSpend(self.dollars, self.calls)

    def reserve(self, version: str) -> float:
        expected = self.highest.get(version, 0.0)
        if self.calls >= self.max_calls:
            raise CapReached(f"Stopped at {self.max_calls:,} calls: raise background.max_calls to go on.")
        if self.dollars + self.reserved + expected > self.max_dollars or self.dollars >= self.max_dollars:
            raise CapReached(f"Stopped at the cap of ${self.max_dollars:g}: raise --max-spend to go on.")
        self.reserved += expected
        self.calls += 1
        return expected

    def book(self, version: str, reserved: float, spent: float) -> None:
        self.reserved -= reserved
        self.dollars += spent
        self.highest[version] = max(self.highest.get(version, 0.0), spent)


@dataclass(frozen=True)
class MeteredConnection(HttpConnection):
    budget: SpendingCap

    async def ask(
        self,
        alias: str,
        version: str,
        request: Mapping[str, Any],
        path: str = CHAT,
        guardrails_of: Sequence[str] = (),
    ) -> GatewayReply:
        if version not in self.budget.highest:
            async with self.budget.first_call[version]:  # one at a time, until there is a price to go by
                if version not in self.budget.highest:
                    return await self._ask(alias, version, request, path, guardrails_of)
        return await self._ask(alias, version, request, path, guardrails_of)

    async def _ask(
        self, alias: str, version: str, request: Mapping[str, Any], path: str, guardrails_of: Sequence[str]
    ) -> GatewayReply:
        reserved = self.budget.reserve(version)
        reply = await super().ask(alias, version, request, path, guardrails_of)
        self.budget.book(version, reserved, reply.spent)
        return reply
