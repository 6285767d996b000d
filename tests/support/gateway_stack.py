"""The scripted provider, the real LiteLLM proxy with the plugin, and a real Redis, all on loopback.

    with gateway_stack(tmp_path, ["support", "support-v2"]) as stack:
        stack.provider.script({"support-v2": {"error_rate": 1}})
        stack.openai.chat.completions.create(model="support", messages=[...])

A model has the same name at the provider as in LiteLLM. No controller runs: start one on `stack.redis_url`.
"""

import os
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

import anthropic
import httpx
import openai
import yaml

from litecanary.common.serialization import decode
from litecanary.config.base import overlay
from litecanary.models.fleet import Worker
from litecanary.store import Connection, keys
from litecanary_cli.demo.provider import scripted_provider
from litecanary_cli.local.litellm import litellm_proxy
from litecanary_cli.local.processes import free_port
from tests.support.servers import eventually, redis_server

ADMIN_KEY = "sk-test-admin-4f1c9a7e2b6d8035"
PRICES = {"input_cost_per_token": 1e-6, "output_cost_per_token": 4e-6}
CLOCK = "tests.support.gateway_clock.callback"
ROOT = str(Path(__file__).parents[2])


def path_with_tests():
    """A PYTHONPATH on which a child process finds these modules."""
    return os.pathsep.join(filter(None, [ROOT, os.environ.get("PYTHONPATH")]))


def deployment(name, api_base, *, provider="openai", priced=True, **params):
    """An entry of `model_list`."""
    api_base = api_base.removesuffix("/v1") if provider == "anthropic" else api_base
    call = {"model": f"{provider}/{name}", "api_base": api_base, "api_key": "provider-secret"}
    return {"model_name": name, "litellm_params": {**call, **(PRICES if priced else {}), **params}}


@contextmanager
def faulty_provider(folder):
    with (
        patch.dict(os.environ, PYTHONPATH=path_with_tests()),
        scripted_provider(seed=1, log=folder / "provider.log", module="tests.support.provider") as provider,
    ):
        yield provider


class Stack:
    def __init__(self, folder, provider, redis_url, workers, redis_process=None):
        self.folder, self.provider, self.worker_count = folder, provider, workers
        self.redis_url, self.redis, self.redis_process = redis_url, Connection(redis_url), redis_process
        self.config, self.log = folder / "litellm.yaml", folder / "litellm.log"
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.openai = openai.OpenAI(base_url=f"{self.url}/v1", api_key=ADMIN_KEY, max_retries=0, timeout=60)
        self.anthropic = anthropic.Anthropic(base_url=self.url, api_key=ADMIN_KEY, max_retries=0, timeout=60)
        authorized = {"authorization": f"Bearer {ADMIN_KEY}"}
        self.http = httpx.Client(base_url=self.url, headers=authorized, trust_env=False, timeout=60)
        self.process = None
        self.skip(0)
        self._running = ExitStack()

    def start(self, *, wait_for_reports=True, env=None):
        ours = {"LITECANARY_REDIS_URL": self.redis_url, "LITECANARY_DATA_DIR": str(self.folder / "data")}
        env = {**ours, "PYTHONPATH": path_with_tests(), **(env or {})}
        options = {"port": self.port, "workers": self.worker_count, "env": env, "log": self.log}
        self.process = self._running.enter_context(litellm_proxy(self.config, offline=True, **options))
        if wait_for_reports:
            eventually(lambda: len(self.workers()) >= self.worker_count, 120)

    def stop(self):
        """With SIGTERM."""
        self._running.close()

    def skip(self, seconds):
        """Moves every worker's clock forward, if the config has CLOCK among its callbacks."""
        with (self.folder / "skipped").open("ab") as file:
            file.write(bytes(seconds))

    def workers(self):
        return [decode(report, Worker) for report in self.redis.hash(keys.WORKERS).values()]

    def provider_requests(self):
        """The bodies that the provider has had since this was last called."""
        return self.provider.client.delete("/requests").json()


@contextmanager
def gateway_stack(
    folder, models=("support", "support-v2"), *, workers=1, config=None, redis_url=None, start=True
):
    """`models` are names, or names with options for `deployment`. `config` is laid over LiteLLM's."""
    with ExitStack() as running:
        redis = None if redis_url else running.enter_context(redis_server(folder))
        provider = running.enter_context(faulty_provider(folder))
        options = models if isinstance(models, dict) else {name: {} for name in models}
        plain = {
            "model_list": [deployment(name, provider.api_base, **own) for name, own in options.items()],
            "litellm_settings": {"callbacks": ["litecanary_gateway.plugin"]},
            "router_settings": {"num_retries": 0, "disable_cooldowns": True},
            "general_settings": {"master_key": ADMIN_KEY},
        }
        stack = Stack(folder, provider, redis_url or redis.url, workers, redis)
        stack.config.write_text(yaml.safe_dump(overlay(plain, config or {})))
        running.callback(stack.stop)
        if start:
            stack.start()
        yield stack
