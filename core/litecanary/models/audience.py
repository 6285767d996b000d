"""Who takes part in an alias's rollouts, and what the others stay on."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct, field

from litecanary.errors import InputError
from litecanary.models.version import ResolvedVersion

AUDIENCES = "audiences"  # the capability of a worker that can tell callers apart
KINDS = ("teams", "keys", "users", "tags")


class Callers(Struct, frozen=True, omit_defaults=True):
    """Names of callers. A caller matches if it has any of them."""

    teams: frozenset[str] = frozenset()
    keys: frozenset[str] = frozenset()
    users: frozenset[str] = frozenset()
    tags: frozenset[str] = frozenset()

    def overlaps(self, other: "Callers") -> bool:
        return any(not getattr(self, kind).isdisjoint(getattr(other, kind)) for kind in KINDS)

    def each(self) -> Iterator["Callers"]:
        for kind in KINDS:
            for name in sorted(getattr(self, kind)):
                yield Callers(**{kind: frozenset([name])})

    def __bool__(self) -> bool:
        return any(getattr(self, kind) for kind in KINDS)

    def __str__(self) -> str:
        return ", ".join(f"{kind[:-1]} {name}" for kind in KINDS for name in sorted(getattr(self, kind)))


class Caller(Struct, frozen=True):
    recorded: Callers = Callers()  # by its key's own record
    claimed: Callers = Callers()  # by its request

    def is_among(self, callers: Callers) -> bool:
        """A name from the request counts only if the key's record has no name of that kind."""
        return any(
            not getattr(callers, kind).isdisjoint(getattr(self.recorded, kind) or getattr(self.claimed, kind))
            for kind in KINDS
        )


class Rule(Struct, frozen=True):
    """Excludes these callers, or with `only`, all others."""

    callers: Callers
    only: bool = False
    rollout: str = ""  # the one whose `start` gave it; empty if `apply` did

    def covers(self, other: "Rule") -> bool:
        """Whether it is sure to exclude every caller that the other does."""
        own, others = set(self.callers.each()), set(other.callers.each())
        return self.only == other.only and (own <= others if self.only else own >= others)

    def excludes(self, caller: Caller) -> bool:
        if self.only:
            return not caller.is_among(self.callers)
        return self.callers.overlaps(caller.recorded) or self.callers.overlaps(caller.claimed)


class Exclusion(Struct, kw_only=True):
    """The rules from one change of them to the next, and what the alias served when they came into force."""

    rules: list[Rule]
    baseline: ResolvedVersion
    previous: list[ResolvedVersion] = field(default_factory=list)
    promotion: str = ""  # the rollout that had put that baseline in place, which can still be undone
    withheld: list[str] = field(default_factory=list)  # the model_names of the candidates since


class FirstAudience(Struct, frozen=True):
    """The callers who get a candidate before the others."""

    callers: Callers
    is_alone: bool  # the others have not joined yet
    weight: float  # their minimum share, once the others have joined


def exclusion_of(caller: Caller, exclusions: Sequence[Exclusion]) -> Exclusion | None:
    """The oldest exclusion since which this caller has been excluded continuously."""
    since = None
    for exclusion in reversed(exclusions):
        if not any(rule.excludes(caller) for rule in exclusion.rules):
            break
        since = exclusion
    return since


def excludes_more(rules: list[Rule], before: list[Rule]) -> bool:
    """Whether these rules may exclude a caller that those before let in."""
    return rules != before and not all(any(old.covers(rule) for old in before) for rule in rules)


def user_name(name: str) -> str:
    """An email address names the same person in any letter case."""
    return name.lower() if "@" in name else name


def refuse_secret_keys(audience: object) -> None:
    """Viewers can read policies and commands. Takes an audience as it was given, or a list of its keys."""
    if isinstance(audience, Mapping):
        for name, part in audience.items():
            if name not in KINDS or name == "keys":
                refuse_secret_keys(part)
    elif isinstance(audience, list) and any(str(key).startswith("sk-") for key in audience):
        raise InputError("name a key of an audience by its alias or its SHA-256, never by the key itself")
