"""No credential gets into Redis through a version's or a judge's parameters."""

import json

import pytest

from litecanary.config.manifest import Manifest
from litecanary.errors import InputError
from litecanary.store import keys

SECRETS = [
    {"api_key": "hunter2"},
    {"aws_secret_access_key": "hunter2"},
    {"extra_headers": {"x-team": "hunter2"}},
    {"user_config": {"model_list": "hunter2"}},
    {"azure_password": "hunter2"},
    {"langfuse_secret_key": "hunter2"},
    {"extra_body": {"data_sources": [{"parameters": {"authentication": {"value": "hunter2"}}}]}},
    {"tools": [{"type": "mcp", "authorization": "hunter2"}]},
]


def judged(params):
    return {"judge": {"model": "support", "rubric": "Is it right?", "params": params}}


@pytest.mark.parametrize("params", SECRETS)
def test_a_manifest_may_hold_no_credential(params):
    for content in (
        {"versions": {"a": {"model": "support", "params": params}}},
        {"aliases": {"support": {"policy": judged(params)}}},
    ):
        with pytest.raises(InputError, match="belongs to the request or the LiteLLM config") as refusal:
            Manifest.parse(content)
        assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("params", SECRETS)
def test_nor_may_a_start(real_harness, cli, params):
    policy = json.dumps(judged(params))

    assert "judge.params" in cli("start", "support", "support-v2", "--policy", policy, code=2)
    assert real_harness.store.redis.call("XLEN", keys.COMMANDS) == 0
    assert "judge.params" in real_harness.command("start", candidate="support-v2", policy=policy).message
    assert real_harness.store.states() == []


def test_names_that_only_sound_secret_are_allowed():
    schema = {"type": "object", "properties": {"password": {"type": "string"}}}
    params = {
        "max_completion_tokens": 9,
        "prompt_cache_key": "support",
        "thinking": {"type": "enabled", "budget_tokens": 2000},
        "extra_body": {"stop_token_ids": [2], "return_token_strings": True},
        "prompt_variables": {"author": "Ada", "keywords": "maths"},
        "tools": [{"type": "function", "function": {"name": "log_in", "parameters": schema}}],
    }

    assert (
        Manifest.parse({"versions": {"a": {"model": "m", "params": params}}}).versions["a"].params == params
    )
