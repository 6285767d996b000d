"""What a rollout may need of a gateway worker, beyond what every release can do."""

from collections.abc import Callable

from litecanary.config.policy import Policy

# Each name, with whether a policy needs it. A worker has those that its own release lists here. One that
# lacks a rollout's need serves the baseline, uncounted, and `status` names it.
CAPABILITIES: dict[str, Callable[[Policy], bool]] = {}


def needs_of(policy: Policy) -> list[str]:
    return [name for name, is_needed in CAPABILITIES.items() if is_needed(policy)]
