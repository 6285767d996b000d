"""Which checks promotion waits for."""

from collections.abc import Collection

from litecanary.config.metrics import METRICS
from litecanary.config.policy import Policy
from litecanary.models.answers import BEHAVIOUR, Aspect

LABELLED = 0.01  # promotion waits for a signal that covers this share of requests


def is_labelled(request_rate: float, label_rate: float) -> bool:
    return label_rate > 0 and label_rate >= LABELLED * request_rate


def known_at_start(labelled: bool) -> list[str]:
    """The signals that are known to be in use before a rollout has seen a label."""
    return ["quality"] if labelled else []


def expected_signals(policy: Policy, known: Collection[str]) -> list[str]:
    """The signals whose labels are expected, whether or not any has come yet."""
    return [
        name
        for name, signal in policy.signals.items()
        if signal.mode != "off" and (signal.required or name in known)
    ]


def slice_check_name(name: str) -> str:
    return f"slice {name}"


def enforced_checks(policy: Policy, *, labelled: bool) -> list[str]:
    """The checks in force when a rollout starts: metrics, slices, and the signals or else `behaviour`."""
    slices, signals = policy.checks.slices, expected_signals(policy, known_at_start(labelled))
    modes = {
        **{metric.name: policy.checks.of(metric).mode for metric in METRICS},
        **{slice_check_name(name): slices.mode for name in slices.names},
        **{name: policy.signals[name].mode for name in signals},
    }
    is_decided = any(modes[name] == "enforce" for name in signals)
    if not is_decided and policy.checks.behaviour.expected != list(Aspect):
        modes[BEHAVIOUR] = policy.checks.behaviour.mode
    return [name for name, mode in modes.items() if mode == "enforce"]
