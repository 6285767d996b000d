"""Whether traffic can verify a policy's margins in time, by formula."""

import math
from dataclasses import replace

from litecanary.checks.panel import LABELLED
from litecanary.durations import format_duration
from litecanary.forecast import Need, seconds_to_promotion
from litecanary.policy import JUDGE_SIGNAL, Policy

USUAL_QUALITY, USUAL_FAILURES = 0.8, 0.005
HEADROOM = 1.5  # about four in five rollouts finish within this multiple of the mean time
_MARGINS = (0.005, 0.01, 0.015, 0.02, 0.03, 0.04, 0.05, 0.06, 0.08, 0.1, 0.12, 0.15, 0.2, 0.25, 0.3)


def needs(policy: Policy, request_rate: float, label_rate: float, quality: float) -> dict[str, Need]:
    """What each check on a rate has to prove, by name."""
    found = {
        name: Need(check.margin, USUAL_FAILURES, request_rate)
        for name, check in (("errors", policy.checks.errors), ("refusals", policy.checks.refusals))
        if check.mode == "enforce"
    }
    for name, signal in policy.signals.items():
        judged = policy.judge is not None and name == JUDGE_SIGNAL
        rate = request_rate * policy.judge.sample_rate if policy.judge and judged else label_rate
        in_use = name == "quality" and label_rate >= LABELLED * request_rate
        if signal.mode == "enforce" and (signal.required or in_use):
            found[name] = Need(signal.margin, quality * (1 - quality), rate, delay=policy.feedback_delay)
    return found


def thin_traffic_warning(
    policy: Policy, request_rate: float, label_rate: float, quality: float = USUAL_QUALITY
) -> str | None:
    """Says so if a good candidate is likely to be held at `max_duration`. Rates are per second."""

    def seconds(*some: Need) -> float:
        return seconds_to_promotion(policy, request_rate, list(some))

    def fits(need: Need) -> bool:
        floor = seconds()
        return floor + HEADROOM * (seconds(need) - floor) <= policy.max_duration

    traffic = f"{request_rate * 86_400:,.0f} requests and {label_rate * 86_400:,.0f} labels a day"
    limit = f"max_duration ({format_duration(policy.max_duration)})"
    if request_rate <= 0:
        return f"With no traffic, nothing can be verified within {limit}."
    if seconds() > policy.max_duration:
        return (
            f"At {traffic}, the stages' minimum requests alone take {format_duration(seconds())}, "
            f"over {limit}: start at a higher weight, use fewer stages or allow more time."
        )
    slow = {
        name: need
        for name, need in needs(policy, request_rate, label_rate, quality).items()
        if not fits(need)
    }
    if not slow:
        return None
    name, need = max(slow.items(), key=lambda item: seconds(item[1]))
    opening = f"Traffic of {traffic} is too thin to verify the {name} margin "
    opening += f"of {_points(need.margin)} within {limit}"
    if seconds(need) == math.inf:
        return f"{opening}: {name} is required, and has no labels."
    wider = next((m for m in _MARGINS if m > need.margin and fits(replace(need, margin=m))), None)
    could = f"It could verify a margin of {_points(wider)}" if wider else "It could verify no useful margin"
    also = f" Also too tight: {', '.join(other for other in slow if other != name)}." if len(slow) > 1 else ""
    return f"{opening}: a good candidate needs about {format_duration(seconds(need))}. {could}.{also}"


def _points(margin: float) -> str:
    return f"{margin * 100:g} point{'' if margin == 0.01 else 's'}"
