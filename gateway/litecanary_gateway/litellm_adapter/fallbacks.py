"""Keeps the operator's own fallbacks working for an alias that another model serves."""

from collections.abc import Callable
from typing import Any

KINDS = ("fallbacks", "context_window_fallbacks", "content_policy_fallbacks")

Fallbacks = list[Any]


def merged(
    configured: Fallbacks,
    alias: str,
    model: str,
    barred: set[str],
    chain: Callable[[Fallbacks, str], Fallbacks],
) -> Fallbacks:
    """The alias's chain and then the model's own, with no way left to reach a `barred` model."""
    if not all(map(_is_keyed, configured)):  # a caller's plain list, which holds for any model
        return _without(configured, barred)
    targets = chain(configured, alias)
    targets = targets + [target for target in chain(configured, model) if target not in targets]
    keyed = [{alias: targets}, {model: targets}, *configured] if targets else configured
    return [{name: _without(chain, barred) for name, chain in entry.items()} for entry in keyed]


def apart_from(configured: Fallbacks, models: set[str]) -> Fallbacks:
    """Without these models' chains, and without a caller's plain list, which is the chain of its model."""
    keyed = filter(_is_keyed, configured)
    kept = ({name: chain for name, chain in entry.items() if name not in models} for entry in keyed)
    return [entry for entry in kept if entry]


def _is_keyed(entry: object) -> bool:
    return isinstance(entry, dict) and all(isinstance(chain, list) for chain in entry.values())


def _without(targets: Fallbacks, barred: set[str]) -> Fallbacks:
    return [
        target
        for target in targets
        if str(target.get("model") if isinstance(target, dict) else target) not in barred
    ]
