"""How an alias is doing now, and what is usual for it."""

from msgspec import Struct, field

from litecanary.models.answers import BEHAVIOUR, MALFORMED, TRAITS
from litecanary.models.drift import Series

RECENT = 20  # calls that are kept of each version

ERRORS, REFUSALS = "errors", "refusals"
HEALTH_CHECKS = (ERRORS, MALFORMED, REFUSALS, BEHAVIOUR)
LENGTHS = {f"over_{length}": length for length in (30, 120, 500, 2000, 8000)}  # characters
# They complete "12% of its ...".
MEASURE_WORDS = {
    ERRORS: "calls fail",
    MALFORMED: "answers are malformed",
    REFUSALS: "answers are refusals",
    **{name: f"answers {trait.words}" for name, trait in TRAITS.items()},
    **{name: f"answers are over {length:,} characters long" for name, length in LENGTHS.items()},
}

_PROVIDER_FAILURES = ("provider_error", "timeout", "rate_limit", "broken_stream")
_PROVIDER_STATUSES = (401, 402, 403, 404, 410)


class CallResult(Struct, array_like=True, frozen=True):
    failure: str = ""  # a failure class; empty for an answer
    status_code: int = 0

    @property
    def is_providers_fault(self) -> bool:
        """Callers can cause the other failures on any model."""
        return self.failure in _PROVIDER_FAILURES or self.status_code in _PROVIDER_STATUSES

    def __str__(self) -> str:
        return f"{self.failure}, HTTP {self.status_code}" if self.status_code else self.failure


class Outage(Struct):
    """A baseline is failing nearly every call."""

    version: str
    since: float
    is_announced: bool = False


class NamedModels(Struct, array_like=True):
    """What a provider has called its model, in one deployment's answers through one API."""

    known: list[str]  # the current one last
    new: str = ""
    streak: int = 0  # answers in a row with the new name


class ModelChange(Struct):
    before: str
    after: str
    at: float
    is_announced: bool = False


class Health(Struct):
    calls: dict[str, list[CallResult]] = field(default_factory=dict)  # of the baseline and a live candidate
    outage: Outage | None = None
    version: str = ""  # the baseline that the fields below describe
    rollout: str = ""  # whose id salts the traits of its answers
    revision: int = 0  # from which outcomes are known to have that salt
    series: dict[str, Series] = field(default_factory=dict)  # by check
    heard_at: float | None = None
    models: dict[str, NamedModels] = field(default_factory=dict)  # by an outcome's `model_source`
    model_change: ModelChange | None = None
