"""What a rollout may need of a gateway worker, beyond what every release can do."""

from collections.abc import Callable

from litecanary.config.policy import Policy
from litecanary.models.audience import AUDIENCES
from litecanary.models.version import Version

KEPT_PARAMETERS = "kept parameters"

# Each name, with whether a policy needs it. A worker has those that its own release lists here. One that
# lacks a rollout's need serves the baseline, uncounted, and `status` names it.
CAPABILITIES: dict[str, Callable[[Policy], bool]] = {
    KEPT_PARAMETERS: lambda policy: False,  # a version needs it, whatever the policy
    AUDIENCES: lambda policy: False,  # exclusions outlast a rollout, so Route.published handles this
    "testing the judge": lambda policy: policy.judge is not None,
    "reading answers": lambda policy: (
        "enforce" in (policy.checks.malformed.mode, policy.checks.behaviour.mode)
    ),
}


def needs_of(policy: Policy, *versions: Version) -> list[str]:
    needs = [name for name, is_needed in CAPABILITIES.items() if is_needed(policy)]
    return [*needs, KEPT_PARAMETERS] if any(version.defaults for version in versions) else needs
