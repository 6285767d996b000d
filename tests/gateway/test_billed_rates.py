"""Kept rates must give what LiteLLM gives for each call."""

from random import Random

import litellm
import pytest

from litecanary_gateway.litellm_adapter import billing
from litecanary_gateway.litellm_adapter.billing import TokenCounts, billed_cost, priced_by_litellm

FLAT = {"input_cost_per_token": 1e-6, "output_cost_per_token": 4e-6, "cache_read_input_token_cost": 1e-7}


def tokens_of(random):
    asked, said = (int(2 ** random.uniform(0, bits)) for bits in (20, 16))
    cached = random.choice([0, random.randint(0, asked)])
    written = random.choice([0, random.randint(0, asked - cached)])
    return TokenCounts(asked, said, cached, written, random.choice([0, random.randint(0, said)]))


def test_every_kind_of_price_in_litellms_list_gives_its_result():
    priced = (one for one in litellm.model_cost.values() if one.get("mode") == "chat")
    kinds = {frozenset(name for name in one if "cost" in name or "pricing" in name): one for one in priced}
    random = Random(0)
    assert len(kinds) > 50
    for listed in kinds.values():
        for _ in range(12):
            tokens, tier = tokens_of(random), random.choice([None, None, "priority", "flex"])
            expected = priced_by_litellm(tokens, "deployment", listed, tier)
            assert billed_cost(tokens, "deployment", listed, tier) == pytest.approx(expected), listed


def test_litellm_is_asked_again_only_for_a_new_minute_or_new_prices(monkeypatch):
    asked, now = [], [0.0]

    def counted(tokens, **more):
        asked.append(tokens)
        return priced_by_litellm(tokens, **more)

    monkeypatch.setattr(billing, "priced_by_litellm", counted)
    monkeypatch.setattr(billing.time, "time", lambda: now[0])
    billed_cost(TokenCounts(100, 10), "counted", FLAT)
    asked.clear()
    assert billed_cost(TokenCounts(1000, 50, cached=900), "counted", FLAT) == pytest.approx(390e-6)
    assert not asked

    now[0] = 60.0
    billed_cost(TokenCounts(100, 10), "counted", FLAT)
    assert asked
    cheaper = FLAT | {"output_cost_per_token": 1e-6}
    assert billed_cost(TokenCounts(100, 10), "counted", cheaper) == pytest.approx(110e-6)
