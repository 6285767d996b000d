"""The models that this worker has, with nothing secret in them."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import msgspec

from litecanary.common.hashing import digest
from litecanary.models.version import Catalog, ModelEntry, ResolvedVersion
from litecanary_gateway.protocols.request import Data

# Of the settings that LiteLLM keeps to itself, these change the answer. All others are the provider's.
_SHAPING = re.compile(
    r"model|model_id|api_base|base_url|api_version|custom_llm_provider|mock_response|drop_params|prompt_\w+"
    r"|additional_drop_params|use_chat_completions_api|merge_reasoning\w+|\w+_router_(config|default_model)"
)
_NOT_SHAPING = re.compile(
    r"key|token(?!s|izer)|secret|passw|credential|auth|header|cookie|signature|cert|cost|timeout|^(aws|azure)_",
    re.IGNORECASE,
)
_ADDRESSES = ("api_base", "base_url")


class Price(NamedTuple):
    """Dollars a token."""

    input: float
    output: float


@dataclass(frozen=True)
class Models:
    catalog: Catalog
    hashes: dict[str, str] = field(default_factory=dict)  # by model_name
    names: dict[str, str] = field(default_factory=dict)  # by deployment id
    prices: dict[str, Price] = field(default_factory=dict)  # by deployment id

    def is_intact(self, arm: ResolvedVersion) -> bool:
        """Whether the entry behind this version is the one that it took its place with."""
        return self.hashes.get(arm.version.model) == arm.entry


def build_catalog(deployments: Iterable[Data], facts: Callable[[Data], Data], own: Collection[str]) -> Models:
    """`facts` gives LiteLLM's prices and dates for a deployment, and `own` names LiteLLM's own settings."""
    groups: defaultdict[str, list[tuple[Data, Data]]] = defaultdict(list)
    names, prices = {}, {}
    for deployment in deployments:
        name, deployment_id = deployment["model_name"], deployment["model_info"]["id"]
        known = facts(deployment)
        groups[name].append((_shape(deployment["litellm_params"], own), known))
        names[deployment_id] = name
        if price := _price(known):
            prices[deployment_id] = price
    entries = {name: _entry(group) for name, group in groups.items()}
    return Models(
        Catalog(models=entries), {name: entry.hash for name, entry in entries.items()}, names, prices
    )


def _entry(group: list[tuple[Data, Data]]) -> ModelEntry:
    shapes = {digest(shape): shape for shape, _ in group}  # a second key for one model is no edit
    prices = [price for _, known in group if (price := _price(known))]
    is_priced = len(prices) == len(group)
    dates = [str(known["deprecation_date"]) for _, known in group if known.get("deprecation_date")]
    return ModelEntry(
        deployments=[shapes[key] for key in sorted(shapes)],
        mode=next((str(known["mode"]) for _, known in group if known.get("mode")), "chat"),
        input_price=max(price.input for price in prices) if is_priced else None,
        output_price=max(price.output for price in prices) if is_priced else None,
        retires=min((date for date in dates if re.fullmatch(r"\d{4}-\d\d-\d\d", date)), default=None),
    )


def _price(known: Data) -> Price | None:
    given = known.get("input_cost_per_token"), known.get("output_cost_per_token")
    return None if given == (None, None) else Price(*(max(float(part or 0), 0.0) for part in given))


def _shape(params: Data, own: Collection[str]) -> Data:
    shape = {
        name: _without_credentials(str(value)) if name in _ADDRESSES else value
        for name, value in params.items()
        if value is not None and (name not in own or (value and _SHAPING.fullmatch(name)))
    }
    public: Data = _public(
        msgspec.to_builtins(shape, str_keys=True, enc_hook=lambda value: type(value).__name__)
    )
    return public


def _public(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _public(inner) for name, inner in value.items() if not _NOT_SHAPING.search(name)}
    return [_public(inner) for inner in value] if isinstance(value, list | tuple) else value


def _without_credentials(address: str) -> str:
    parts = urlsplit(address if "//" in address else f"//{address}")
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="", fragment="").geturl()
