"""Starting LiteLLM with the plugin. Each test loads LiteLLM anew."""

import os
import subprocess
import sys
from importlib.metadata import files
from pathlib import Path

import pytest

from litecanary_cli.local.litellm import OFFLINE
from tests.support.gateway_stack import ADMIN_KEY, ROOT, Stack, gateway_stack
from tests.support.manual_controller import Control
from tests.support.sdk_clients import ask

pytestmark = pytest.mark.slow

HAS_REGISTRY = any(file.name == "router_api.py" for file in files("litellm"))


def python(code, folder, **more):
    env = {**os.environ, **OFFLINE, **more, "LITECANARY_DATA_DIR": str(folder)}
    return subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True)


def test_the_plugin_loads_without_scipy(tmp_path):
    code = "import sys; sys.modules.update(scipy=None); from litecanary_gateway import plugin"
    result = python(code, tmp_path)

    assert result.returncode == 0, result.stderr


def test_collecting_a_stream_while_a_context_variable_is_set_does_not_crash_the_worker(tmp_path):
    code = """
import contextvars, gc, types
from litecanary_gateway import plugin
from litellm import CustomStreamWrapper

ours, theirs = contextvars.ContextVar("ours"), contextvars.ContextVar("theirs")
logging = types.SimpleNamespace(_restore_correlation_context_if_unclaimed=lambda: theirs.set([]))
for other in [contextvars.ContextVar("other") for _ in range(8)]:
    other.set([])
gc.freeze()
gc.set_threshold(3)
for number in range(100_000):
    stream = CustomStreamWrapper.__new__(CustomStreamWrapper)
    stream.logging_obj, stream.cycle = logging, stream
    del stream
    ours.set([number])
    [[] for _ in range(number % 4)]  # moves the moment of the next collection
"""

    assert python(code, tmp_path, PYTHONMALLOC="debug").returncode == 0


@pytest.mark.parametrize(
    "internal",
    [
        "proxy.proxy_server.proxy_shutdown_event",
        "utils.function_setup",
        "integrations.custom_logger.CustomLogger.async_pre_call_deployment_hook",
        "router_api.RouterRegistry.resolve" if HAS_REGISTRY else "Router.map_team_model",
    ],
)
def test_a_litellm_that_has_moved_what_we_need_is_refused_by_name(tmp_path, internal):
    moved = f"import litellm.proxy.proxy_server; del litellm.{internal}"
    result = python(f"{moved}; from litecanary_gateway import plugin", tmp_path)

    assert "litecanary cannot attach to LiteLLM" in result.stderr
    assert internal.rpartition(".")[2] in result.stderr.splitlines()[-1]


@pytest.mark.skipif(not HAS_REGISTRY, reason="this LiteLLM has deprecated no Router member")
def test_the_router_is_read_without_its_deprecated_members(tmp_path):
    code = """
import litellm.proxy.proxy_server
from litellm.router_deprecated import DEPRECATED_ROUTER_MEMBER_USES as uses
from litecanary_gateway import plugin
from litecanary_gateway.litellm_adapter import router

own = litellm.Router(
    model_list=[{"model_name": "support", "litellm_params": {"model": "openai/a", "api_key": "-"}}],
    model_group_alias={"helpdesk": "support"},
    fallbacks=[{"support": ["backup"]}],
)
uses.clear()
assert [entry["model_name"] for entry in router.deployments(own)] == ["support"]
assert router.model_name(own, "helpdesk", "team") == "support"
assert router.fallbacks(own, "fallbacks", {}) == [{"support": ["backup"]}]
assert router.retry_policies(own, {}) == {}
assert not uses, uses
"""
    result = python(code, tmp_path)

    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(("url", "cause"), [("", "no Redis"), ("htp://me:hunter2@here", "not a Redis URL")])
def test_without_a_usable_redis_url_the_config_is_served(tmp_path, url, cause):
    with gateway_stack(tmp_path, start=False) as stack:
        stack.start(wait_for_reports=False, env={"LITECANARY_REDIS_URL": url})

        assert ask(stack).text == "Happy to help."
        assert stack.http.post("/litecanary/feedback", json={}).status_code == 503
        assert cause in stack.log.read_text()
        assert "hunter2" not in stack.log.read_text()


def test_the_example_config_starts_and_has_litellms_prices(tmp_path, redis_url):
    stack = Stack(tmp_path, None, redis_url, workers=1)
    stack.config = Path(ROOT, "config/litellm.yaml")
    try:
        stack.start(env={"LITELLM_MASTER_KEY": ADMIN_KEY, "OPENAI_API_KEY": "-", "ANTHROPIC_API_KEY": "-"})
        models = Control(stack).catalog().models
    finally:
        stack.stop()

    assert models["support"].deployments == [{"model": "openai/gpt-4.1-mini"}]
    assert all(0 < entry.input_price < entry.output_price for entry in models.values())
