"""Wording that several messages share."""

from collections.abc import Iterable
from shlex import quote

MAX_NAMES = 8


def listed(names: Iterable[str]) -> str:
    ordered = sorted(names)
    more = f" and {len(ordered) - MAX_NAMES:,} more" if len(ordered) > MAX_NAMES else ""
    return ", ".join(ordered[:MAX_NAMES]) + more


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def no_price(role: str) -> str:
    """Why the cost check cannot pass, if only the other of "baseline" and "candidate" has a price."""
    return (
        f"the {role} has no price: set input_cost_per_token and output_cost_per_token in its LiteLLM entry, "
        "or turn the cost check off"
    )


def pin_advice(alias: str, version: str = "another version", reason: str = "...") -> str:
    return (
        f"To move all traffic to {version}: `litecanary pin {quote(alias)} VERSION --reason {quote(reason)}`"
    )
