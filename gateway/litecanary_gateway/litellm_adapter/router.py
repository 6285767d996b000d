"""Reads LiteLLM's Router. From 1.109 on it has `registry()` and `settings()`, and deprecates the rest."""

from typing import Any

import litellm
from litellm.proxy import proxy_server

from litecanary_gateway.protocols.request import Data

_HAS_REGISTRY = hasattr(litellm.Router, "registry")


def current() -> Any:
    """None until the proxy has loaded its models."""
    return proxy_server.llm_router


def deployments(router: Any) -> list[Data]:
    listed: list[Data] = router.registry().all() if _HAS_REGISTRY else router.model_list
    return listed


def model_name(router: Any, called: str, team_id: str | None) -> str:
    """The model_name that a caller means, or nothing if it is one of a team's own."""
    if team_id and _team_model(router, called, team_id):
        return ""
    aliases = router.registry().aliases() if _HAS_REGISTRY else router.model_group_alias
    target = aliases.get(called, called)
    return str(target["model"] if isinstance(target, dict) else target)


def fallbacks(router: Any, kind: str, data: Data) -> list[Any]:
    own = getattr(router.settings() if _HAS_REGISTRY else router, kind)
    return next((layer for layer in (*overrides(kind, data), own) if isinstance(layer, list)), [])


def retry_policies(router: Any, data: Data) -> Data:
    """By model_name."""
    name = "model_group_retry_policy"
    own = router.settings().as_dict()[name] if _HAS_REGISTRY else getattr(router, name)
    return next((layer for layer in (*overrides(name, data), own) if isinstance(layer, dict)), {})


def checks_regions(router: Any) -> bool:
    return bool((router.settings() if _HAS_REGISTRY else router).enable_pre_call_checks)


def overrides(setting: str, data: Data) -> tuple[Any, Any]:
    """The request's, then its key's or team's."""
    return data.get(setting), (data.get("router_settings_override") or {}).get(setting)


def _team_model(router: Any, called: str, team_id: str) -> Any:
    if _HAS_REGISTRY:
        return router.registry().resolve(called, kind="team_model", team_id=team_id)
    return router.map_team_model(called, team_id)
