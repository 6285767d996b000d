"""Canary decisions as a library, with no I/O and no clock; and the client of the HTTP API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from litecanary.analysis.canary import Canary
    from litecanary.analysis.observations import Feedback, Outcomes
    from litecanary.client import Client
    from litecanary.config.policy import Policy

__all__ = ["Canary", "Client", "Feedback", "Outcomes", "Policy"]

_HOMES = {
    "Canary": "analysis.canary",
    "Client": "client",
    "Feedback": "analysis.observations",
    "Outcomes": "analysis.observations",
    "Policy": "config.policy",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that an emergency rollback does not wait for NumPy.
    if name not in _HOMES:
        raise AttributeError(f"module 'litecanary' has no attribute {name!r}")
    return getattr(import_module(f"litecanary.{_HOMES[name]}"), name)
