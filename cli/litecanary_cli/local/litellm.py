"""The stock LiteLLM proxy, as a child process."""

import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import httpx

from litecanary.errors import InputError
from litecanary_cli.local.processes import is_listening, running

# Without these, LiteLLM fetches files as it starts.
OFFLINE = dict.fromkeys(
    (
        "LITELLM_LOCAL_MODEL_COST_MAP",
        "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS",
        "LITELLM_LOCAL_AUTOROUTER_PRESETS",
        "LITELLM_LOCAL_BLOG_POSTS",
        "LITELLM_LOCAL_POLICY_TEMPLATES",
        "LITELLM_TELEMETRY_DISABLED",
    ),
    "True",
)


def require_gateway_extra() -> None:
    if not (find_spec("litellm") and find_spec("uvicorn")):
        raise InputError("the LiteLLM proxy is not installed: pip install 'litecanary[gateway]'")


@contextmanager
def litellm_proxy(
    config: Path,
    *,
    port: int,
    host: str = "127.0.0.1",
    workers: int = 1,
    env: Mapping[str, str] | None = None,
    log: Path | None = None,
    offline: bool = False,
) -> Iterator["subprocess.Popen[bytes]"]:
    """Runs the proxy for the length of the block, which is entered once it answers. `env` adds to ours."""
    require_gateway_extra()
    if is_listening(port):
        raise InputError(f"port {port} is in use")
    command = [sys.executable, "-c", "from litellm import run_server; run_server()"]
    command += ["--config", str(config), "--host", host, "--port", str(port), "--num_workers", str(workers)]
    environment = {**os.environ, **(OFFLINE if offline else {}), **(env or {})}
    address = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    health = httpx.URL(scheme="http", host=address, port=port, path="/health/liveliness")
    log_start = log.stat().st_size if log and log.exists() else 0

    def ready() -> bool:
        # With several workers, uvicorn would start a failed one again for ever.
        if workers > 1 and log and b"Application startup failed" in log.read_bytes()[log_start:]:
            raise ChildProcessError(f"LiteLLM did not start: see {log}")
        return _answers(client, health)

    with (
        httpx.Client(trust_env=False, timeout=2) as client,
        running("LiteLLM", command, ready=ready, env=environment, log=log, timeout=240) as process,
    ):
        yield process


def _answers(client: httpx.Client, url: httpx.URL) -> bool:
    try:
        return client.get(url).is_success
    except httpx.TransportError:
        return False
