"""Which entries a caller may use. LiteLLM checks that for the alias, and knows nothing of its versions."""

import inspect
from collections import defaultdict
from collections.abc import Iterable, Mapping
from copy import copy
from datetime import UTC, datetime
from functools import lru_cache
from importlib import import_module
from importlib.util import find_spec
from itertools import filterfalse
from operator import attrgetter
from typing import Any

import litellm
from litellm.proxy import proxy_server
from litellm.proxy.auth import auth_checks
from litellm.router_strategy.tag_based_routing import get_deployments_for_tag
from litellm.types.router import CredentialLiteLLMParams

from litecanary.config.parameters import credential_names
from litecanary.models.left_out import LeftOut
from litecanary.models.route import Route
from litecanary.models.version import Version
from litecanary_gateway.litellm_adapter import internals, router
from litecanary_gateway.protocols.request import Data, Request, mappings

# An Azure SDK sends `api_version` with every call, and it is neither a secret nor an address.
_ACCOUNT_SETTINGS = frozenset(CredentialLiteLLMParams.model_fields) - {"api_version"} | {
    *("base_url", "user_config", "organization", "project", "litellm_credential_name", "custom_llm_provider"),
    *("deployment_url", "sagemaker_base_url", "s3_endpoint_url", "workspace_id", "anthropic_workspace_id"),
}
_ACCOUNT_PREFIXES = ("aws_", "oci_", "vertex_", "watsonx_")
_ACCOUNT_HEADERS = ("openai-organization", "openai-project", "x-goog-user-project", "host")
_HEADER_FIELDS = frozenset({"headers", "extra_headers", "default_headers", "extra_query", "default_query"})
_TOOL_SECRETS = _HEADER_FIELDS | {"authorization", "authorization_token"}
_PROXY_PREFIXES = ("_", "litellm_", "user_api_key", "secret_fields", "extra_headers", "provider_specific_")
_MODEL = attrgetter("model")
_TEAM = "user_api_key_team_id"
_TAG_NOTES = ("tags", "inherited_tags", "user_agent")
_TAG_PARAMETERS = inspect.signature(get_deployments_for_tag).parameters
_TAGS_TAKE_POOL = "request_deployments" in _TAG_PARAMETERS
# Newer releases deprecate giving that function the Router itself.
_tag_context = import_module("litellm.router_api").RoutingContext if "ctx" in _TAG_PARAMETERS else None
# Each holds a function `filter_...` of the deployments and the team. Newer releases have moved them.
_RESERVATIONS = {
    "access_windows": "filter_reserved_deployments",
    "ptu_shares": "filter_ptu_shared_deployments",
}
_UNCOUNTED_BUDGETS = (
    *("budget_limits", "model_max_budget", "team_model_max_budget", "user_model_max_budget"),
    *("end_user_model_max_budget", "team_member_model_max_budget", "team_member_spend"),
)

_is_free = getattr(auth_checks, "is_model_cost_zero", None) or auth_checks._is_model_cost_zero


class CallerLimits:
    """Read when the request arrives: routing it adds the tags of the deployment that was chosen."""

    def __init__(self, request: Request) -> None:
        data, notes = request.data, request.data.get(request.metadata_key) or {}
        self.team: str | None = notes.get(_TEAM)
        self.region: str | None = data.get("allowed_model_region")
        self.tag_notes = {name: copy(notes[name]) for name in _TAG_NOTES if name in notes}
        self._filters_tags = (data.get("router_settings_override") or {}).get("enable_tag_filtering")

    def as_arguments(self, metadata_key: str) -> Data:
        """For another call, without the team."""
        given = {"allowed_model_region": self.region, "enable_tag_filtering": self._filters_tags}
        notes = {name: copy(value) for name, value in self.tag_notes.items()}
        return {name: value for name, value in given.items() if value} | {metadata_key: notes}

    def with_team(self, data: Data, metadata_key: str) -> Data:
        """Lets a call with no key reach the team's deployments. `uncharged` takes the team out again."""
        return data | {metadata_key: data[metadata_key] | {_TEAM: self.team}} if self.team else data


def uncharged(notes: Data) -> Data:
    """The notes of a call whose deployment has been chosen. LiteLLM books its cost to any team in them."""
    if _TEAM not in notes or "user_api_key" in notes:
        return notes
    return {name: value for name, value in notes.items() if name != _TEAM}


class Entries:
    """The deployments of the LiteLLM config, by model_name."""

    def __init__(self, deployments: Iterable[Data] = ()) -> None:
        self._groups: defaultdict[str, list[Data]] = defaultdict(list)
        for deployment in deployments:
            self._groups[deployment["model_name"]].append(deployment)
        self.guardrails = {model: _guardrails(group) for model, group in self._groups.items()}
        self._open_to_all = {
            model for model, group in self._groups.items() if not any(map(_is_limited, group))
        }
        self.with_prompt = frozenset(
            model
            for model, group in self._groups.items()
            if all(one["litellm_params"].get("prompt_id") for one in group)
        )

    def of(self, model: str) -> list[Data]:
        return self._groups.get(model, [])

    async def barred(
        self, request: Request, key: Any, route: Route, versions: list[Version]
    ) -> dict[str, LeftOut]:
        """The versions that this caller may not have, by name."""
        alias = route.alias
        if not route.candidate and route.baseline.version.model == alias:
            return {}
        tied, models = tie(request), set(map(_MODEL, versions))
        is_limited = tied or _narrows_deployments(request) or not models <= self._open_to_all
        if not (is_limited or _is_free(alias, router.current())):
            return {}
        limits, reasons = CallerLimits(request), dict[str, LeftOut]()
        for model in models:
            if tied and model != alias:
                reasons[model] = tied
            elif not await self.open_to(limits, model):
                reasons[model] = LeftOut.NOT_ALLOWED
            elif model != alias and await _would_pass_budget(key, limits, alias, model):
                reasons[model] = LeftOut.OVER_BUDGET
        barred = {version.name: reasons[version.model] for version in versions if version.model in reasons}
        # Even on the same entry: another account's errors and limits say nothing of a version.
        return barred | ({route.candidate.name: tied} if tied and route.candidate else {})

    async def open_to(self, limits: CallerLimits, model: str) -> list[Data]:
        """The deployments that the caller's team, region and tags leave, healthy or not."""
        group = self.of(model)
        kept = [one for one in group if _is_open_to_team(one, limits.team)]
        if limits.region and router.checks_regions(router.current()):
            kept = [one for one in kept if one["litellm_params"].get("region_name") == limits.region]
        if not (limits.tag_notes.get("tags") or any(one["litellm_params"].get("tag_regex") for one in kept)):
            return kept
        pool = {"request_deployments": group} if _TAGS_TAKE_POOL else {}
        try:
            arguments = limits.as_arguments("metadata")
            context = _tag_context(router.current()) if _tag_context else router.current()
            return list(await get_deployments_for_tag(context, model, kept, arguments, **pool))
        except (ValueError, litellm.BadRequestError):
            return []


def _narrows_deployments(request: Request) -> bool:
    notes = request.data.get(request.metadata_key) or {}
    return bool(request.data.get("allowed_model_region") or notes.get("tags"))


def tie(request: Request) -> LeftOut | None:
    """Why only the entry that the caller named can serve this request."""
    if _brings_credentials(request.data):
        return LeftOut.OWN_CREDENTIALS
    return LeftOut.PROVIDER_STATE if request.data.get("conversation") else None


def _brings_credentials(data: Data) -> bool:
    """A secret, an account or an address, whether the caller sent it or LiteLLM added its team's."""
    for params in mappings([data, data.get("extra_body")]):
        for name in filter(_is_account_setting, params):
            if params[name] and isinstance(params[name], str | dict):
                return True
    holders = [data]  # of headers, and of query parameters, which carry the same secrets
    for name in ("tools", "mcp_servers"):
        for tool in filterfalse(_TOOL_SECRETS.isdisjoint, mappings(data[name])) if name in data else ():
            if tool.get("authorization") or tool.get("authorization_token"):
                return True
            holders.append(tool)
    if scoped := data.get("provider_specific_header"):
        holders += mappings(list(scoped) if isinstance(scoped, list | tuple) else [scoped])
    for holder in holders:
        for name in _HEADER_FIELDS.intersection(holder):
            if isinstance(headers := holder[name], Mapping) and any(map(_is_account_header, headers)):
                return True
    return False


@lru_cache(maxsize=1024)
def _is_account_setting(name: str) -> bool:
    if name in _ACCOUNT_SETTINGS or name.startswith(_ACCOUNT_PREFIXES):
        return True
    # LiteLLM keeps its other settings to itself, such as the keys of a team's logging service.
    is_sent = not (name in internals.OWN_SETTINGS or name.startswith(_PROXY_PREFIXES))
    return is_sent and any(credential_names({name: ""}))


@lru_cache(maxsize=1024)
def _is_account_header(name: str) -> bool:
    name = name.lower()
    if name.startswith("x-litellm-") or "idempotency" in name:
        return False
    return name in _ACCOUNT_HEADERS or any(credential_names({name.replace("-", "_"): ""}))


def _guardrails(group: list[Data]) -> set[str]:
    """Any of the deployments may answer, so LiteLLM too runs the guardrails of all."""
    given = (deployment["litellm_params"].get("guardrails") or [] for deployment in group)
    listed = (name for names in given for name in ([names] if isinstance(names, str) else names))
    return {name for name in listed if isinstance(name, str)}


def _is_limited(deployment: Data) -> bool:
    """Whether some callers may be unable to use it, even with no region and no tags."""
    info = deployment["model_info"]
    is_reserved = info.get("team_id") is not None or any(map(info.get, _RESERVATIONS))
    return bool(is_reserved or deployment["litellm_params"].get("tag_regex"))


def _is_open_to_team(deployment: Data, team: str | None) -> bool:
    info = deployment["model_info"]
    if info.get("team_id") not in (None, team):
        return False
    for setting, function in _RESERVATIONS.items():
        if info.get(setting):
            homes = (f"litellm.{folder}.{setting}" for folder in ("litellm_core_utils", "router_utils"))
            keep = getattr(import_module(next(filter(find_spec, homes))), function)
            when = {"now": datetime.now(UTC)} if setting == "access_windows" else {}
            if not keep([deployment], team, **when).deployments:
                return False
    return True


async def _would_pass_budget(key: Any, limits: CallerLimits, alias: str, model: str) -> bool:
    """LiteLLM checks no budget for a free alias."""
    if not _is_free(alias, router.current()) or _is_free(model, router.current()):
        return False
    if litellm.max_budget or any(
        getattr(key, name, None) not in (None, {}, []) for name in _UNCOUNTED_BUDGETS
    ):
        return True  # only LiteLLM's own check can read these, so the caller stays where it pays nothing
    budgets = (
        (f"key:{key.token}", key.spend, key.max_budget),
        (f"user:{key.user_id}", key.user_spend, key.user_max_budget),
        (f"team:{key.team_id}", key.team_spend, key.team_max_budget),
        (f"org:{key.org_id}", 0.0, key.organization_max_budget),
        (f"end_user:{key.end_user_id}", 0.0, key.end_user_max_budget),
    )
    for counter, recorded, limit in budgets:
        if limit is not None:
            spent = await proxy_server.get_current_spend(
                f"spend:{counter}", recorded or 0.0, max_budget=limit
            )
            if spent >= limit:
                return True
    try:
        await _check_stored_budgets(key, limits.tag_notes.get("tags") or [])
    except Exception:  # over budget, or the database cannot tell
        return True
    return False


async def _check_stored_budgets(key: Any, tags: list[str]) -> None:
    """LiteLLM's own checks of the budgets that a key does not carry. Each raises if its budget is spent."""
    stores = proxy_server.prisma_client, proxy_server.user_api_key_cache
    alerts = proxy_server.proxy_logging_obj
    await auth_checks.tag_max_budget_check_for_tags(tags, *stores, alerts, key)
    await auth_checks._model_access_group_max_budget_check(key.matched_model_access_groups or (), *stores)
    if key.project_id and proxy_server.prisma_client:
        project = await auth_checks.get_project_object(key.project_id, *stores)
        await auth_checks._project_max_budget_check(project, key, alerts)
