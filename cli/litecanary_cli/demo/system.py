"""Redis, a controller and a gateway whose state is thrown away."""

import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from litecanary.store import Store, connect
from litecanary.store.connection import URL_VARIABLE
from litecanary_cli.local import stack
from litecanary_cli.local.processes import free_port
from litecanary_cli.local.redis_server import PrivateRedis, find_server

_HARMLESS = ("PATH", "HOME", "LANG", "LC_", "TMPDIR", "PYTHON", "LD_", "DYLD_", "OMP_")


class System(NamedTuple):
    gateway: str
    key: str
    status_page: str
    store: Store


@contextmanager
def throwaway_system(folder: Path, litellm_config: Mapping[str, Any]) -> Iterator[System]:
    config = folder / "litellm.yaml"
    config.write_text(yaml.safe_dump(litellm_config))
    with ExitStack() as exits:
        exits.enter_context(_bare_environment())
        url, key = _redis(exits, folder), f"sk-{secrets.token_hex(16)}"
        env = {URL_VARIABLE: url, "LITECANARY_DATA_DIR": str(folder)}
        controller_port = free_port()
        exits.enter_context(stack.controller(port=controller_port, env=env, log=folder / "controller.log"))
        env |= {"LITELLM_MASTER_KEY": key, "LITELLM_MODE": "PRODUCTION"}  # in this mode it reads no .env
        port = free_port()
        exits.enter_context(
            stack.gateway(config, port=port, env=env, log=folder / "gateway.log", offline=True)
        )
        store = connect(url)
        exits.callback(store.redis.close)
        if not stack.await_workers(store, 1):
            raise ChildProcessError("the gateway started, but its plugin does not report")
        yield System(f"http://127.0.0.1:{port}", key, f"http://127.0.0.1:{controller_port}", store)


def _redis(exits: ExitStack, folder: Path) -> str:
    if find_server():
        redis = PrivateRedis(folder / "redis")
        exits.enter_context(redis.running())
        return redis.url
    from litecanary_cli.demo.fake_redis import fake_redis

    return exits.enter_context(fake_redis())


@contextmanager
def _bare_environment() -> Iterator[None]:
    """The user's own variables could point our children at a real database, Redis or webhook."""
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if not name.startswith(_HARMLESS)}
    try:
        yield
    finally:
        os.environ.update(hidden)
