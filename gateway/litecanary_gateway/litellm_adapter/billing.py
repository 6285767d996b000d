"""What a call costs by LiteLLM's own arithmetic: with cache prices, reasoning prices and tiers."""

import time
from functools import lru_cache, partial
from inspect import signature
from math import isclose
from operator import mul
from typing import Any

import litellm
from litellm.types.utils import Usage
from msgspec import Struct

from litecanary_gateway.protocols.request import Data

# Early releases of 1.108 take prices only in an internal function, which later ones have moved.
_TAKES_PRICES = "requested_model_info_override" in signature(litellm.cost_per_token).parameters


class TokenCounts(Struct, frozen=True):
    input: int  # with `cached` and `cache_write`
    output: int  # with `reasoning`
    cached: int = 0
    cache_write: int = 0
    reasoning: int = 0


_SMALL = 10_000  # tokens; all calls up to this size share their rates
_ONE_OF_EACH = (
    TokenCounts(1, 0),
    TokenCounts(0, 1),
    TokenCounts(1, 0, cached=1),
    TokenCounts(1, 0, cache_write=1),
    TokenCounts(0, 1, reasoning=1),
)


class _Rates:
    """One deployment's prices for each kind of token, as LiteLLM applies them.

    They hold for a minute, since some depend on the hour, and up to the size at which a higher tier begins.
    """

    def __init__(self, deployment_id: str, listed: Data, minute: float) -> None:
        self.listed, self.minute = listed, minute
        self.price = partial(priced_by_litellm, deployment_id=deployment_id, listed=listed)
        self.up_to = lru_cache(self._up_to)

    def _up_to(self, size: int, tier: str | None) -> list[float] | None:
        largest = TokenCounts(size, size, size // 2, size // 4, size // 8)
        *rates, expected = (self.price(tokens, tier=tier) for tokens in (*_ONE_OF_EACH, largest))
        return rates if isclose(sum(map(mul, _parts(largest), rates)), expected) else None


_rates: dict[str, _Rates] = {}  # by deployment id


def billed_cost(tokens: TokenCounts, deployment_id: str, listed: Data, service_tier: object = None) -> float:
    """LiteLLM takes longer to price a call than we take for the rest of its outcome, so rates are kept."""
    known, minute = _rates.get(deployment_id), time.time() // 60
    if not (known and known.listed is listed and known.minute == minute):
        known = _rates[deployment_id] = _Rates(deployment_id, listed, minute)
    tier, parts = service_tier if isinstance(service_tier, str) else None, _parts(tokens)
    rates = known.up_to(2 ** max(tokens.input, tokens.output, _SMALL).bit_length(), tier)
    return sum(map(mul, parts, rates)) if rates and min(parts) >= 0 else known.price(tokens, tier=tier)


def _parts(tokens: TokenCounts) -> tuple[int, ...]:
    """With each token counted once."""
    uncached = tokens.input - tokens.cached - tokens.cache_write
    return uncached, tokens.output - tokens.reasoning, tokens.cached, tokens.cache_write, tokens.reasoning


def priced_by_litellm(tokens: TokenCounts, deployment_id: str, listed: Data, tier: str | None) -> float:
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
