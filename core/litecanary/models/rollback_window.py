"""The time after a promotion in which it can still be rolled back automatically."""

from msgspec import Struct, field

from litecanary.models.version import ResolvedVersion

# What the gateways send the previous version. It is text, so that an older worker can read a newer one's.
RESCUE = "rescue"  # failed calls, and the holdback
PROBE = "probe"  # half of the requests, to learn whether it can take all of them
NOTHING = "nothing"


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


class Fallback(Struct, frozen=True):
    """What a gateway needs of the window."""

    previous: ResolvedVersion
    ends_at: float
    holdback: float = 0.0
    use: str = RESCUE
