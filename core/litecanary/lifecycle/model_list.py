"""The `model_list` entries that make a LiteLLM config serve a version under its alias."""

from decimal import Decimal
from typing import Any

import msgspec

from litecanary.config.parameters import LIMITS, may_shape_answer
from litecanary.lifecycle.resolution import agreed
from litecanary.models.version import Deployment, ModelEntry, Version, hash_of_shapes

_ACCESS = ("access_groups", "team_id", "team_public_model_name")  # who may call a name, in model_info


def awaited_hash(version: Version, entry: ModelEntry) -> str:
    """The hash that the alias's entry has once the change is made."""
    shapes = (_with_version(shape, version) for shape in entry.known_shapes)
    return hash_of_shapes({name: shape[name] for name in filter(may_shape_answer, shape)} for shape in shapes)


def config_change(alias: str, old: ModelEntry | None, version: Version, entry: ModelEntry) -> str:
    """One line, and then YAML. Each setting of the alias's present entries is in it, or named as left out."""
    present = deployments_of(old) if old else []
    inherited = [] if version.model == alias else present
    new = [_moved(one, version, inherited) for one in deployments_of(entry)]
    lines = [
        f"In model_list, replace {alias}'s entries with these, adding the credentials of {version.model}:"
    ]
    if left := sorted(_names(present) - _names(new)):
        lines.append(f"  # Only the old entries have: {', '.join(left)}. Add any that you still want.")
    if forced := [name for name, value in version.params.items() if value is not None]:
        lines.append(f"  # A request can then override {', '.join(forced)}.")
    if removed := [name for name, value in version.params.items() if value is None]:
        lines.append(f"  # {', '.join(removed)} will no longer be taken out of requests.")
    for deployment in new:
        lines += [f"  - model_name: {_yaml(alias)}", "    litellm_params:", *_mapping(deployment.params)]
        lines += [f"      # {name}: copy it from {version.model}" for name in deployment.withheld]
        lines += ["    model_info:", *_mapping(deployment.info)] if deployment.info else []
    return "\n".join(lines)


def _moved(deployment: Deployment, version: Version, present: list[Deployment]) -> Deployment:
    """The version's deployment, with the alias's limits, guardrails, tags and access."""
    shared, shared_info = agreed([one.params for one in present]), agreed([one.info for one in present])
    params = deployment.params | {
        name: value
        for name, value in shared.items()
        if name == "tags" or (name in LIMITS and name not in deployment.params)
    }
    if isinstance(guardrails := shared.get("guardrails"), list):
        params["guardrails"] = guardrails + [
            one for one in params.get("guardrails", []) if one not in guardrails
        ]
    info = {name: value for name, value in deployment.info.items() if not (present and name in _ACCESS)}
    info |= {name: shared_info[name] for name in _ACCESS if name in shared_info}
    return Deployment(params=_with_version(params, version), info=info, withheld=deployment.withheld)


def _with_version(params: dict[str, Any], version: Version) -> dict[str, Any]:
    merged = {**params, **version.defaults, **version.params}
    return {name: value for name, value in merged.items() if value is not None}


def deployments_of(entry: ModelEntry) -> list[Deployment]:
    return entry.config or [Deployment(params=shape) for shape in entry.deployments]


def _names(deployments: list[Deployment]) -> set[str]:
    return {
        name for one in deployments for name in (*one.params, *(f"model_info.{name}" for name in one.info))
    }


def _mapping(settings: dict[str, Any]) -> list[str]:
    return [f"      {name}: {_yaml(value)}" for name, value in settings.items()]


def _yaml(value: object) -> str:
    """JSON is YAML, but for a number such as 1e-6, which LiteLLM's YAML reader takes for text."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_yaml(name)}: {_yaml(inner)}" for name, inner in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_yaml, value)) + "]"
    return f"{Decimal(repr(value)):f}" if isinstance(value, float) else msgspec.json.encode(value).decode()
