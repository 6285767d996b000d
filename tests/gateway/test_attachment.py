"""Starting LiteLLM with the plugin. Each test loads LiteLLM anew."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from litecanary_cli.local.litellm import OFFLINE
from tests.support.gateway_stack import ADMIN_KEY, ROOT, Stack, gateway_stack
from tests.support.manual_controller import Control
from tests.support.sdk_clients import ask

pytestmark = pytest.mark.slow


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


def test_a_litellm_that_has_moved_what_we_need_is_refused_by_name(tmp_path):
    moved = "from litellm.proxy import proxy_server; del proxy_server.proxy_shutdown_event"
    result = python(f"{moved}; from litecanary_gateway import plugin", tmp_path)

    assert "litecanary cannot attach to LiteLLM" in result.stderr
    assert "proxy_shutdown_event" in result.stderr.splitlines()[-1]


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
