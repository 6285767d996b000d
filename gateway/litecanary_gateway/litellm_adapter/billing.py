"""What a call costs by LiteLLM's own arithmetic: with cache prices, reasoning prices and tiers."""

from inspect import signature
from typing import Any, NamedTuple

import litellm
from litellm.types.utils import Usage

from litecanary_gateway.protocols.request import Data

# Early releases of 1.108 take prices only in an internal function, which later ones have moved.
_TAKES_PRICES = "requested_model_info_override" in signature(litellm.cost_per_token).parameters


class TokenCounts(NamedTuple):
    input: int  # with `cached` and `cache_write`
    output: int  # with `reasoning`
    cached: int = 0
    cache_write: int = 0
    reasoning: int = 0


def billed_cost(tokens: TokenCounts, deployment_id: str, listed: Data, service_tier: object = None) -> float:
    """`listed` holds the model's prices. A deployment with prices of its own is filed under its id."""
    own = litellm.model_cost.get(deployment_id) or {}
    prices: Any = listed
    if own.get("input_cost_per_token") is not None:
        # LiteLLM parses the name of each price, and most of them are empty.
        prices = {name: price for name, price in own.items() if price is not None}
    usage = Usage(
        prompt_tokens=tokens.input,
        completion_tokens=tokens.output,
        total_tokens=tokens.input + tokens.output,
        reasoning_tokens=tokens.reasoning,
        prompt_tokens_details={"cached_tokens": tokens.cached, "cache_creation_tokens": tokens.cache_write},
    )
    provider = listed.get("litellm_provider") or "openai"
    tier = service_tier if isinstance(service_tier, str) else None
    if _TAKES_PRICES:  # without them it looks the model up, perhaps over the network
        parts = litellm.cost_per_token(
            model=deployment_id,
            custom_llm_provider=provider,
            usage_object=usage,
            service_tier=tier,
            requested_model_info_override=prices,
        )
    else:
        parts = litellm.cost_calculator.generic_cost_per_token("", usage, provider, tier, model_info=prices)
    return max(float(sum(parts)), 0.0)
