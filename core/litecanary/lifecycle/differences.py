"""What changes for a caller when one version takes another's place."""

from typing import Any

import msgspec

from litecanary.common.hashing import digest
from litecanary.models.version import ModelEntry, Version

LONGEST_VALUE = 80
UNSET = "not set"


def describe_change(
    old: Version, old_entry: ModelEntry | None, new: Version, new_entry: ModelEntry
) -> list[str]:
    """A line for each difference, and one for what the new version keeps of the old."""
    before, after = _settings(old, old_entry), _settings(new, new_entry)
    lines = [
        f"  {name}: {before.get(name, UNSET)} -> {after.get(name, UNSET)}"
        for name in sorted(before.keys() | after.keys(), key=lambda name: (name != "model", name))
        if before.get(name) != after.get(name)
    ]
    kept = ["the system prompt"] if new.prompt and new.prompt == old.prompt else []
    kept += [
        f"{name} {after[name]}"
        for name in sorted(new.defaults.keys() | new.params.keys())
        if name in after and after[name] == before.get(name)
    ]
    heading = [f"changes from {old.name}:"] if lines else []
    return heading + lines + ([f"kept from {old.name}: {', '.join(kept)}"] if kept else [])


def entry_models(old: ModelEntry | None, new: ModelEntry) -> dict[str, list[str]]:
    """The providers' models that each version's entry names."""
    return {
        role: sorted({str(shape["model"]) for shape in entry.known_shapes if "model" in shape})
        for role, entry in (("baseline", old), ("candidate", new))
        if entry
    }


def _settings(version: Version, entry: ModelEntry | None) -> dict[str, str]:
    shapes = [{**shape, **version.defaults} for shape in entry.known_shapes] if entry else [version.defaults]
    found = {
        name: " or ".join(sorted({_text(shape.get(name)) for shape in shapes}))
        for name in {name for shape in shapes for name in shape}
    }
    for name, value in version.params.items():
        found[name] = "removed" if value is None else f"{_text(value)} (overrides the request)"
    if prompt := version.prompt:
        place = f" in place of {_text(prompt.find)}" if prompt.find else ""
        found["system prompt"] = f"{prompt.mode} {_text(prompt.text)}{place}"
    return found


def _text(value: Any) -> str:
    """A long value is cut, and its hash then shows whether it differs."""
    text = UNSET if value is None else msgspec.json.encode(value, order="sorted").decode()
    return text if len(text) <= LONGEST_VALUE else f"{text[:LONGEST_VALUE]}... ({digest(value)[:8]})"
