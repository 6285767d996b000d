"""The LiteLLM plugin. Attach it with `litellm_settings: {callbacks: [litecanary_gateway.plugin]}`."""

from typing import Any


def __getattr__(name: str) -> Any:
    # Attached when LiteLLM asks for it, so that a mere import changes nothing.
    if name != "plugin":
        raise AttributeError(f"module 'litecanary_gateway' has no attribute {name!r}")
    from litecanary_gateway.litellm_adapter.install import attach

    return attach()
