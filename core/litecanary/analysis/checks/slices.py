"""The check on one slice of traffic, which has its own margin for every rate and score."""

from dataclasses import dataclass
from typing import Any

from litecanary.analysis.checks.base import Check, CheckContext
from litecanary.analysis.checks.feedback import SignalCheck
from litecanary.analysis.checks.rates import RateCheck
from litecanary.config.policy import Mode


@dataclass
class SliceCheck(Check):
    """Reports the measure that blocks, or else one that it waits for, or else the worst."""

    name: str
    mode: Mode
    parts: list[tuple[RateCheck, Check]]  # each with the check of the same measure on all traffic

    def _comparable(self, context: CheckContext) -> list[tuple[RateCheck, Check]]:
        return [
            (part, whole)
            for part, whole in self.parts
            if part.column in context.evidence.supplied
            and not (isinstance(whole, SignalCheck) and whole.only_complaints(context))
        ]

    def _awaited(self, context: CheckContext) -> list[RateCheck]:
        return [part for part, whole in self._comparable(context) if not whole.skip_reason(context)]

    def skip_reason(self, context: CheckContext) -> str | None:
        return None if self._awaited(context) else "not reported"

    def _blocking(self, context: CheckContext) -> tuple[RateCheck, str] | None:
        return next(
            ((part, why) for part, _ in self._comparable(context) if (why := part.block_reason(context))),
            None,
        )

    def _inconclusive(self, context: CheckContext) -> tuple[RateCheck, str] | None:
        return next(
            (
                (part, why)
                for part in reversed(self._awaited(context))
                if (why := part.inconclusive_reason(context))
            ),
            None,
        )

    def block_reason(self, context: CheckContext) -> str | None:
        found = self._blocking(context)
        return found and f"{found[0].name} in this slice: {found[1]}"

    def inconclusive_reason(self, context: CheckContext) -> str | None:
        found = self._inconclusive(context)
        return (
            found and f"{found[0].name} in this slice: {found[1]}"
            if self._awaited(context)
            else "not reported"
        )

    def statistics(self, context: CheckContext) -> dict[str, Any]:
        def gap(part: RateCheck) -> float:
            baseline, candidate = context.read(part.stream).levels(part.loss)
            return candidate - baseline

        found = self._blocking(context) or self._inconclusive(context)
        shown = found[0] if found else max(self._awaited(context), key=gap, default=None)
        return shown.statistics(context) if shown else {}
