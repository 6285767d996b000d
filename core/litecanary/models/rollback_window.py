"""The time after a promotion in which it can still be rolled back automatically."""

from msgspec import Struct, field

from litecanary.models.check_result import CheckResult
from litecanary.models.version import ResolvedVersion

# What the gateways send the previous version. It is text, so that an older worker can read a newer one's.
RESCUE = "rescue"  # failed calls, and the holdback
PROBE = "probe"  # half of the requests, to learn how it is doing
NOTHING = "nothing"


class Tally(Struct, array_like=True):
    calls: int = 0
    failed: int = 0

    @property
    def rate(self) -> float:
        return self.failed / max(self.calls, 1)

    def __str__(self) -> str:
        return f"{self.failed:,} of {self.calls:,}"


class Probe(Struct, kw_only=True):
    """Both versions' calls, since failures that nothing rescued went over the ceiling."""

    cause: CheckResult
    since: float
    ceiling: float
    chance: float  # that it may blame a version that is no worse
    revision: int | None = None  # of the first route that splits the requests
    promoted: Tally = field(default_factory=Tally)
    previous: Tally = field(default_factory=Tally)
    unsplit: Tally = field(default_factory=Tally)  # calls that only the promoted version could take


class RollbackWindow(Struct, kw_only=True):
    ends_at: float
    holdback: float = 0.0  # the previous version's share of traffic, from 0 to 1
    use: str = RESCUE
    use_since: float = 0.0
    calls: list[tuple[float, bool]] = field(default_factory=list)  # of the previous: when, and if it answered
    has_failed: bool = False  # it was found failing, and has not been found sound since
    requested_at: float = 0.0  # when the alias's latest outcome came
    verdict: str = ""  # why the promotion is to be rolled back, while that waits for the previous version
    obstacle: str = ""  # why it cannot be
    probe: Probe | None = None
    probes: int = 0  # so far


class Fallback(Struct, frozen=True):
    """What a gateway needs of the window."""

    previous: ResolvedVersion
    ends_at: float
    holdback: float = 0.0
    use: str = RESCUE
