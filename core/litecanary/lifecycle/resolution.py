"""What a name means for an alias. `start`, `pin`, records and the explicit-version header all ask here."""

from collections.abc import Callable, Iterable
from typing import Any

from msgspec.structs import replace

from litecanary.config.parameters import GENERATION, LENGTH_LIMITS, REASONING
from litecanary.models.version import ModelEntry, Version


def resolve_name(
    name: str,
    *,
    registered: Version | None,
    alias: str,
    baseline: Version,
    entry_of: Callable[[str], ModelEntry | None],
) -> Version:
    """A bare model_name changes the model alone. The alias's own name is its entry, with nothing added."""
    if is_named(baseline, name, registered):
        return baseline
    if name == alias and registered is None:
        return Version.plain(alias)
    version = registered or Version(name=name, model=name, prompt=baseline.prompt, params=baseline.params)
    own = _shapes(entry_of(version.model))
    return replace(version, defaults=_defaults(version, own, baseline, _shapes(entry_of(baseline.model))))


def is_named(version: Version, name: str, registered: Version | None) -> bool:
    """Whether `name` still refers to this version, which was resolved earlier."""
    return name == version.name and registered in (None, replace(version, defaults={}))


def agreed(settings: list[dict[str, Any]]) -> dict[str, Any]:
    """The settings that have the same value in all of an entry's deployments."""
    first, *others = settings or [{}]
    return {name: value for name, value in first.items() if all(one.get(name) == value for one in others)}


def _defaults(
    version: Version, own: list[dict[str, Any]], baseline: Version, baselines: list[dict[str, Any]]
) -> dict[str, Any]:
    own_names = {name for shape in own for name in shape}
    # A default that the version overrides is still kept, so that the next version can inherit it.
    before = {**agreed(baselines), **baseline.defaults}
    stated = [name for name in version.params if name not in before]
    taken = _with_synonyms([*own_names, *stated, *_dropped(version), *_dropped(baseline)])
    kept = {name: value for name, value in before.items() if name in GENERATION - taken and value is not None}
    return kept | dict.fromkeys(sorted(own_names & _with_synonyms(_dropped(version))))


def _dropped(version: Version) -> list[str]:
    return [name for name, value in version.params.items() if value is None]


def _with_synonyms(names: Iterable[str]) -> set[str]:
    given = set(names)
    return given.union(*(family for family in (LENGTH_LIMITS, REASONING) if given.intersection(family)))


def _shapes(entry: ModelEntry | None) -> list[dict[str, Any]]:
    return entry.known_shapes if entry else []
