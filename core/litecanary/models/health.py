"""How an alias's latest calls ended."""

from msgspec import Struct, field

RECENT = 20  # calls that each list below holds


class CallResult(Struct, array_like=True, frozen=True):
    failure: str = ""  # a failure class; empty for an answer
    status_code: int = 0

    def __str__(self) -> str:
        return f"{self.failure}, HTTP {self.status_code}" if self.status_code else self.failure


class Outage(Struct):
    """A baseline is failing nearly every call."""

    version: str
    since: float
    is_announced: bool = False


class Health(Struct):
    calls: dict[str, list[CallResult]] = field(default_factory=dict)  # of the baseline and a live candidate
    outage: Outage | None = None
