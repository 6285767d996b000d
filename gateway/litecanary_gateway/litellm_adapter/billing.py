"""What a call costs by LiteLLM's own arithmetic: with cache prices, reasoning prices and tiers."""

from typing import Any, NamedTuple

import litellm
from litellm.types.utils import Usage

from litecanary_gateway.protocols.request import Data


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
    parts = litellm.cost_per_token(
        model=deployment_id,
        custom_llm_provider=listed.get("litellm_provider") or "openai",
        usage_object=usage,
        service_tier=service_tier if isinstance(service_tier, str) else None,
        requested_model_info_override=prices,  # or it looks the model up, perhaps over the network
    )
    return max(float(sum(parts)), 0.0)
