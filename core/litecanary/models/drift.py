"""What a check has seen of an alias, at several time scales. Its size does not depend on the traffic."""

from msgspec import Struct, field

BLOCK_SIZES = (32, 256, 2048, 16384)  # small blocks show a gross change soon, and large ones a slight change


class Counts(Struct, array_like=True):
    """Of some calls, how many had each measure: a fault, or a trait of the answer."""

    size: int = 0
    hits: dict[str, int] = field(default_factory=dict)

    def __add__(self, other: "Counts") -> "Counts":
        hits = dict(self.hits)
        for name, count in other.hits.items():
            hits[name] = hits.get(name, 0) + count
        return Counts(self.size + other.size, hits)

    def share(self, name: str) -> float:
        return self.hits.get(name, 0) / max(self.size, 1)


class Extremes(Struct, array_like=True):
    """The fewest and the most hits that blocks of one size have had."""

    blocks: int = 0
    hits: dict[str, tuple[int, int]] = field(default_factory=dict)

    @classmethod
    def of(cls, block: Counts) -> "Extremes":
        return cls(1, {name: (count, count) for name, count in block.hits.items()})

    def __add__(self, other: "Extremes") -> "Extremes":
        if not (self.blocks and other.blocks):
            return self if self.blocks else other
        hits = {}
        for name in self.hits | other.hits:
            (low, high), (other_low, other_high) = self.hits.get(name, (0, 0)), other.hits.get(name, (0, 0))
            hits[name] = min(low, other_low), max(high, other_high)
        return Extremes(self.blocks + other.blocks, hits)


class TimeScale(Struct, array_like=True):
    """A block joins the record one block late, so that the start of a change does not hide the rest of it."""

    filling: Counts = field(default_factory=Counts)
    newest: Counts | None = None
    this_week: Extremes = field(default_factory=Extremes)
    last_week: Extremes = field(default_factory=Extremes)
    set_aside: Extremes = field(default_factory=Extremes)  # during a departure
    is_excused: bool = False  # `filling` holds part of a departure that is over
    began_at: float = 0.0  # when `filling` got its first call


class Departure(Struct, kw_only=True):
    """A measure that has credibly left the record."""

    measure: str
    scale: int  # an index into BLOCK_SIZES
    since: float
    not_before: float = 0.0  # when the block that showed it began
    usual: float
    limit: float  # the edge of the record, with the margin
    share: float  # in the latest block beyond the limit
    calls: int  # in all such blocks
    calm_calls: int = 0  # since the last of them
    is_reported: bool = False
    is_expected: bool = False  # it is not reported, since it comes at this time every day or week


class Incident(Struct, array_like=True):
    """The times of a departure that is over."""

    not_before: int
    since: int
    ended_at: int


class Series(Struct):
    scales: list[TimeScale] = field(default_factory=lambda: [TimeScale() for _ in BLOCK_SIZES])
    latest: list[Counts] = field(default_factory=list)  # the last few of the smallest blocks
    usual: Counts = field(default_factory=Counts)  # outside departures; halved every week
    began_at: float = 0.0
    week_began_at: float = 0.0
    departure: Departure | None = None
    incidents: list[Incident] = field(default_factory=list)  # the newest

    @property
    def present(self) -> Counts:
        return sum(self.latest, self.scales[0].filling)
