"""For `litecanary up`: LiteLLM reads the user's config, from where it is, as if it had the callbacks line."""

from typing import Any

from litellm.proxy import proxy_server

PLUGIN = "litecanary_gateway.plugin"


def add_callbacks_line() -> None:
    """Named in LITELLM_WORKER_STARTUP_HOOKS, which each worker runs before it reads its config."""
    read = proxy_server.proxy_config._get_config_from_file

    async def read_with_line(*arguments: Any, **options: Any) -> dict[str, Any]:
        config = await read(*arguments, **options)
        settings = config.get("litellm_settings") or {}
        callbacks = settings.get("callbacks") or []
        listed = callbacks if isinstance(callbacks, list) else [callbacks]
        added = [] if PLUGIN in listed else [PLUGIN]
        return {**config, "litellm_settings": {**settings, "callbacks": [*listed, *added]}}

    proxy_server.proxy_config._get_config_from_file = read_with_line
