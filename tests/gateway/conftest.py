import pytest

from tests.support.gateway_stack import CLOCK, gateway_stack
from tests.support.manual_controller import Control

CACHE_PRICES = {"cache_read_input_token_cost": 1e-7, "cache_creation_input_token_cost": 1.25e-6}
MODELS = {
    "support": {},
    "support-v2": {},
    "claude": {"provider": "anthropic"},  # speaks Messages, so LiteLLM translates the other APIs
    "claude-v2": {"provider": "anthropic"},
    "chat-only": {"provider": "cerebras"},  # speaks only chat completions
    "unpriced": {"priced": False},
    "gpt-4o": CACHE_PRICES,
    "claude-caching": {"provider": "anthropic", **CACHE_PRICES},
    "grok": {"provider": "xai", **CACHE_PRICES},
    "sales": {},
    "backup": {},
    "backup-v2": {},
    "judge": {},
    "plain": {},
    "edited": {},
    "slow": {},
    "retried-by-policy": {},
    "retried-by-entry": {"num_retries": 1},
    "tuned": {"temperature": 0, "max_tokens": 300, "rpm": 6000, "priced": False},
}
GUARDRAIL = {"guardrail": "tests.support.litellm_extensions.NoPasswords", "mode": ["pre_call", "post_call"]}
CONFIG = {
    "litellm_settings": {
        "callbacks": [CLOCK, "litecanary_gateway.plugin", "tests.support.litellm_extensions.logger"],
        "cache": True,
        "cache_params": {"type": "local", "mode": "default_off"},
        "enable_post_custom_auth_checks": True,
    },
    "router_settings": {
        "fallbacks": [{"sales": ["backup"]}, {"plain": ["backup-v2"]}],
        "model_group_retry_policy": {"retried-by-policy": {"InternalServerErrorRetries": 1}},
        "model_group_alias": {"helpdesk": "support"},
    },
    "general_settings": {
        "custom_auth": "tests.support.litellm_extensions.key_check",
        "custom_auth_run_common_checks": True,
    },
    "guardrails": [{"guardrail_name": "no-passwords", "litellm_params": GUARDRAIL}],
}


@pytest.fixture(scope="package")
def shared_stack(tmp_path_factory):
    with gateway_stack(tmp_path_factory.mktemp("gateway"), MODELS, config=CONFIG) as stack:
        yield stack


@pytest.fixture
def stack(shared_stack):
    """Each model answers with its own name, until a test scripts it otherwise."""
    shared_stack.provider.script({name: {"answer": f"This is {name}."} for name in MODELS})
    shared_stack.provider_requests()
    logged = shared_stack.log.stat().st_size
    yield shared_stack
    # Or the next test would count this one's calls to the judge.
    shared_stack.http.post("/test/finish-background-calls").raise_for_status()
    assert b"litecanary: unexpected" not in shared_stack.log.read_bytes()[logged:]


@pytest.fixture
def control(stack):
    return Control(stack)
