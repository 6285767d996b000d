"""A slice of traffic, held to its own margin on errors, refusals and every score."""

from dataclasses import dataclass
from typing import Any

from litecanary.checks.base import Check, Look
from litecanary.checks.feedback import SignalCheck
from litecanary.checks.rates import RateCheck
from litecanary.policy import Mode


@dataclass
class SliceCheck(Check):
    """Reports the measure that blocks, or else one that it waits for, or else the worst."""

    name: str
    mode: Mode
    parts: list[tuple[RateCheck, Check]]  # each with the check of the same measure on all traffic

    def _comparable(self, look: Look) -> list[tuple[RateCheck, Check]]:
        return [
            (part, whole)
            for part, whole in self.parts
            if part.column in look.record.supplied
            and not (isinstance(whole, SignalCheck) and whole.only_complaints(look))
        ]

    def _awaited(self, look: Look) -> list[RateCheck]:
        return [part for part, whole in self._comparable(look) if not whole.excuse(look)]

    def excuse(self, look: Look) -> str | None:
        return None if self._awaited(look) else "not reported"

    def _breached(self, look: Look) -> tuple[RateCheck, str] | None:
        return next(((part, why) for part, _ in self._comparable(look) if (why := part.breach(look))), None)

    def _doubted(self, look: Look) -> tuple[RateCheck, str] | None:
        return next(
            ((part, why) for part in reversed(self._awaited(look)) if (why := part.doubt(look))), None
        )

    def breach(self, look: Look) -> str | None:
        found = self._breached(look)
        return found and f"{found[0].name} in this slice: {found[1]}"

    def doubt(self, look: Look) -> str | None:
        found = self._doubted(look)
        return (
            found and f"{found[0].name} in this slice: {found[1]}" if self._awaited(look) else "not reported"
        )

    def figures(self, look: Look) -> dict[str, Any]:
        def gap(part: RateCheck) -> float:
            baseline, candidate = look.read(part.stream).levels(part.loss)
            return candidate - baseline

        found = self._breached(look) or self._doubted(look)
        shown = found[0] if found else max(self._awaited(look), key=gap, default=None)
        return shown.figures(look) if shown else {}
