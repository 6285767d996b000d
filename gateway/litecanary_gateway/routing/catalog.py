"""The models that this worker has, with nothing secret in them."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import msgspec

from litecanary.common.hashing import digest
from litecanary.config.parameters import credential_names, may_shape_answer, without_credentials
from litecanary.models.version import Catalog, Deployment, ModelEntry, ResolvedVersion, Version
from litecanary_gateway.protocols.request import Data

# Of the settings that LiteLLM keeps to itself, these change the answer. All others are the provider's.
_SHAPING = re.compile(
    r"model|model_id|api_base|base_url|api_version|custom_llm_provider|mock_response|drop_params|prompt_\w+"
    r"|additional_drop_params|use_chat_completions_api|merge_reasoning\w+|\w+_router_(config|default_model)"
)
_TEMPLATING = re.compile(
    r"[be]os_token|roles|(initial|final)_prompt_value|custom_prompt_dict|hf_model_name|litellm_system_prompt"
    r"|supports_system_message|ensure_alternating_roles|\w+_continue_message|allowed_openai_params"
)
# What ModelEntry.deployments leaves out. Stored hashes depend on it, so it must never change.
_LEFT_OUT = re.compile(
    r"key|token(?!s|izer)|secret|passw|credential|auth|header|cookie|signature|cert|cost|timeout|^(aws|azure)_",
    re.IGNORECASE,
)
_ADDRESSES = ("api_base", "base_url")
_OFF_BY_DEFAULT = ("use_", "allow_", "merge_")  # LiteLLM adds these switches to every deployment
_BOOKKEEPING = ("id", "db_model", "created_at", "created_by", "updated_at", "updated_by")


class Price(NamedTuple):
    """Dollars a token."""

    input: float
    output: float
    listed: Data  # every price that LiteLLM has for the model


@dataclass(frozen=True)
class Models:
    catalog: Catalog
    hashes: dict[str, str] = field(default_factory=dict)  # by model_name
    names: dict[str, str] = field(default_factory=dict)  # by deployment id
    prices: dict[str, Price] = field(default_factory=dict)  # by deployment id

    def is_intact(self, arm: ResolvedVersion) -> bool:
        """Whether the entry behind this version is the one that it took its place with."""
        model = arm.version.model
        return self.hashes.get(model) == arm.entry and (
            not arm.full_entry or self.catalog.models[model].full_hash == arm.full_entry
        )

    def version_hash(self, version: Version) -> str:
        return self.catalog.models[version.model].resolve(version).hash


def build_catalog(deployments: Iterable[Data], facts: Callable[[Data], Data], own: Collection[str]) -> Models:
    """`facts` gives LiteLLM's prices and dates for a deployment, and `own` names LiteLLM's own settings."""
    groups: defaultdict[str, list[tuple[Data, Data]]] = defaultdict(list)
    names, prices = {}, {}
    for deployment in deployments:
        name, deployment_id = deployment["model_name"], deployment["model_info"]["id"]
        known = facts(deployment)
        groups[name].append((deployment, known))
        names[deployment_id] = name
        if price := _price(known):
            prices[deployment_id] = price
    entries = {name: _entry(group, own) for name, group in groups.items()}
    return Models(
        Catalog(models=entries), {name: entry.hash for name, entry in entries.items()}, names, prices
    )


def _entry(group: list[tuple[Data, Data]], own: Collection[str]) -> ModelEntry:
    config = [_deployment(deployment) for deployment, _ in group]
    prices = [price for _, known in group if (price := _price(known))]
    is_priced = len(prices) == len(group)
    dates = [str(known["deprecation_date"]) for _, known in group if known.get("deprecation_date")]
    return ModelEntry(
        deployments=_distinct(_partial_shape(deployment["litellm_params"], own) for deployment, _ in group),
        shapes=_distinct(_shape(deployment.params, own) for deployment in config),
        config=config,
        mode=next((str(known["mode"]) for _, known in group if known.get("mode")), "chat"),
        input_price=max(price.input for price in prices) if is_priced else None,
        output_price=max(price.output for price in prices) if is_priced else None,
        retires=min((date for date in dates if re.fullmatch(r"\d{4}-\d\d-\d\d", date)), default=None),
    )


def _price(known: Data) -> Price | None:
    given = known.get("input_cost_per_token"), known.get("output_cost_per_token")
    input_price, output_price = (max(float(part or 0), 0.0) for part in given)
    return None if given == (None, None) else Price(input_price, output_price, known)


def _deployment(deployment: Data) -> Deployment:
    given = _as_json(
        {
            name: value
            for name, value in deployment["litellm_params"].items()
            if value is not None and not (value is False and name.startswith(_OFF_BY_DEFAULT))
        }
    )
    addresses = {
        name: _bare_address(value)
        for name, value in given.items()
        if isinstance(value, str) and name.endswith(("_base", "_url", "_endpoint", "_host"))
    }
    cut_short = {name: bare for name, bare in addresses.items() if bare.lstrip("/") != given[name]}
    info = {name: value for name, value in deployment["model_info"].items() if name not in _BOOKKEEPING}
    return Deployment(
        params=without_credentials(given | cut_short),
        info=without_credentials(_as_json({name: value for name, value in info.items() if value})),
        withheld=sorted({*credential_names(given), *cut_short}),
    )


def _shape(params: Data, own: Collection[str]) -> Data:
    return {
        name: _bare_address(str(value)) if name in _ADDRESSES else value
        for name, value in params.items()
        if may_shape_answer(name) and (_is_shaping(name, value, own) or _TEMPLATING.fullmatch(name))
    }


def _partial_shape(params: Data, own: Collection[str]) -> Data:
    shape = {
        name: _bare_address(str(value)) if name in _ADDRESSES else value
        for name, value in params.items()
        if value is not None and _is_shaping(name, value, own)
    }
    partial: Data = _leave_out(_as_json(shape))
    return partial


def _is_shaping(name: str, value: object, own: Collection[str]) -> bool:
    return name not in own or bool(value and _SHAPING.fullmatch(name))


def _leave_out(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _leave_out(inner) for name, inner in value.items() if not _LEFT_OUT.search(name)}
    return [_leave_out(inner) for inner in value] if isinstance(value, list) else value


def _distinct(shapes: Iterable[Data]) -> list[Data]:
    by_hash = {digest(shape): shape for shape in shapes}
    return [by_hash[key] for key in sorted(by_hash)]


def _as_json(data: Data) -> Data:
    plain = msgspec.to_builtins(data, str_keys=True, enc_hook=lambda value: type(value).__name__)
    return msgspec.json.decode(msgspec.json.encode(plain), type=Data)  # tuples become lists


def _bare_address(address: str) -> str:
    """With no login or query, either of which may hold a credential."""
    parts = urlsplit(address if "//" in address else f"//{address}")
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="", fragment="").geturl()
