"""A check's result, shared by the canary and the offline gate."""

from collections.abc import Iterable
from decimal import Decimal
from enum import StrEnum
from typing import Literal

from msgspec import Struct, field

UNMEASURED = "quality not measured"
_WIDEST_SHOWN = 10.0  # an interval from a decrease to over +1,000% says nothing


class Verdict(StrEnum):
    PASS = "PASS"
    BLOCK = "BLOCK"
    INCONCLUSIVE = "INCONCLUSIVE"


Scale = Literal[
    "difference",  # candidate minus baseline, on a scale of 0 to 1
    "relative",  # candidate / baseline - 1
    "level",  # the candidate's own value, from 0 to 1
    "count",
]


class CheckResult(Struct, frozen=True, kw_only=True):
    """One metric compared with its limit. `estimate`, `interval` and `limit` share a scale and a sign."""

    name: str
    verdict: Verdict
    scale: Scale = "difference"
    estimate: float | None = None
    interval: tuple[float, float] | None = None
    limit: float | None = None
    baseline: float | None = None
    candidate: float | None = None
    unit: str = "%"  # of `baseline` and `candidate`: "%" for shares, "s", "$" or "tokens"
    counts: dict[str, int] = field(default_factory=dict)  # observations of "baseline" and "candidate"
    enforced: bool = True  # false when it is only reported
    detail: str = ""
    final_limit: float | None = None  # the policy's own, which the early stages widen into `limit`
    quantile: float | None = None  # of a latency
    trait: str = ""  # of the answers, whose shares the numbers are

    @property
    def title(self) -> str:
        return f"{self.name} p{self.quantile * 100:g}" if self.quantile else self.name

    @property
    def is_widened(self) -> bool:
        return (
            self.limit is not None
            and self.final_limit is not None
            and self._scaled(self.limit) != self._scaled(self.final_limit)
        )

    @property
    def looks_worse(self) -> bool:
        """Whether the estimate is beyond the limit, proved or not."""
        if self.scale not in ("difference", "relative") or not self.estimate or not self.limit:
            return False
        return self.estimate / self.limit > 1

    def arms_text(self) -> str:
        """The candidate's value, then the baseline's."""
        shown = [_value(value, self.unit) for value in (self.candidate, self.baseline) if value is not None]
        return " vs ".join(shown) if self.candidate is not None else ""

    def estimate_text(self) -> str:
        if self.estimate is None:
            return "no data"
        text = self._scaled(self.estimate) + (" points" if self.scale == "difference" else "")
        if self.interval is None:
            return text
        low, high = self.interval
        if self.scale == "relative" and low < 0 and high > _WIDEST_SHOWN:
            return f"{text} [too little data]"
        return f"{text} [{self._scaled(low)}, {self._scaled(high)}]"

    def limit_text(self) -> str:
        if self.limit is None:
            return ""
        if self.scale == "difference":
            return f"margin {abs(self.limit) * 100:.1f}"
        return f"limit {self._scaled(self.limit)}"

    def limits_text(self) -> str:
        """Both limits, where an early stage has widened the policy's."""
        if self.final_limit is None or not self.is_widened:
            return self.limit_text()
        final = self._scaled(self.final_limit)
        return f"{self.limit_text()} now, {final.lstrip('+-') if self.scale == 'difference' else final} final"

    def line(self) -> str:
        parts = (self.name, self.arms_text(), self.estimate_text(), self.limit_text(), self.verdict)
        return "   ".join(part for part in parts if part)

    def _scaled(self, number: float) -> str:
        match self.scale:
            case "difference":
                return f"{number * 100:+z.1f}"
            case "relative":
                return f"{number:+z,.0%}"
            case "level":
                return f"{number:.1%}"
            case "count":
                return f"{number:.0f}"


def overall(checks: Iterable[CheckResult]) -> Verdict:
    """Any BLOCK blocks; otherwise any INCONCLUSIVE decides."""
    verdicts = {check.verdict for check in checks if check.enforced}
    return next((v for v in (Verdict.BLOCK, Verdict.INCONCLUSIVE) if v in verdicts), Verdict.PASS)


def _value(value: float, unit: str) -> str:
    if unit == "%":
        return f"{value:.1%}"
    if unit == "$":
        return f"${Decimal(f'{value:.3g}'):,f}"  # a cheap call would get an exponent
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"
