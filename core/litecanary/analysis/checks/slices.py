"""A slice of traffic, held to its own margin on errors, refusals and every score."""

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

    def _comparable(self, look: CheckContext) -> list[tuple[RateCheck, Check]]:
        return [
            (part, whole)
            for part, whole in self.parts
            if part.column in look.record.supplied
            and not (isinstance(whole, SignalCheck) and whole.only_complaints(look))
        ]

    def _awaited(self, look: CheckContext) -> list[RateCheck]:
        return [part for part, whole in self._comparable(look) if not whole.excuse(look)]

    def excuse(self, look: CheckContext) -> str | None:
        return None if self._awaited(look) else "not reported"

    def _breached(self, look: CheckContext) -> tuple[RateCheck, str] | None:
        return next(((part, why) for part, _ in self._comparable(look) if (why := part.breach(look))), None)

    def _doubted(self, look: CheckContext) -> tuple[RateCheck, str] | None:
        return next(
            ((part, why) for part in reversed(self._awaited(look)) if (why := part.doubt(look))), None
        )

    def breach(self, look: CheckContext) -> str | None:
        found = self._breached(look)
        return found and f"{found[0].name} in this slice: {found[1]}"

    def doubt(self, look: CheckContext) -> str | None:
        found = self._doubted(look)
        return (
            found and f"{found[0].name} in this slice: {found[1]}" if self._awaited(look) else "not reported"
        )

    def figures(self, look: CheckContext) -> dict[str, Any]:
        def gap(part: RateCheck) -> float:
            baseline, candidate = look.read(part.stream).levels(part.loss)
            return candidate - baseline

        found = self._breached(look) or self._doubted(look)
        shown = found[0] if found else max(self._awaited(look), key=gap, default=None)
        return shown.figures(look) if shown else {}
