"""Whether traffic can verify a policy's margins in time, by formula."""

import math
from collections.abc import Collection
from dataclasses import replace

from litecanary.analysis.enforcement import enforced_checks, is_labelled
from litecanary.analysis.sample_size import (
    BOTH_WAYS,
    USUAL_COST_SPREAD,
    Need,
    latency_variance,
    seconds_to_promotion,
)
from litecanary.common.durations import DAY, format_duration
from litecanary.config.metrics import METRICS, Metric
from litecanary.config.policy import JUDGE_SIGNAL, Policy
from litecanary.models.answers import BEHAVIOUR

USUAL_QUALITY = 0.8
HEADROOM = 1.5  # about four in five rollouts finish within this multiple of the formula's time
SKEW = 2.0  # in simulation, rare events and costs take about this many times the formula's evidence
_MARGINS = (0.005, 0.01, 0.015, 0.02, 0.03, 0.04, 0.05, 0.06, 0.08, 0.1, 0.12, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5)
TRY_COMPARE = "Or prove the candidate on past requests first, with `litecanary compare`."
_RELATIVE = {metric.name for metric in METRICS if metric.kind != "rate"}


def needs(policy: Policy, request_rate: float, label_rate: float, quality: float) -> dict[str, Need]:
    """What each check in force has to prove, by name."""
    enforced = enforced_checks(policy, labelled=is_labelled(request_rate, label_rate))
    found = {metric.name: _usual_need(policy, metric, request_rate) for metric in METRICS}
    found[BEHAVIOUR] = Need(policy.checks.behaviour.margin, BOTH_WAYS * 0.25, request_rate)  # a share of half
    for name, signal in policy.signals.items():
        need = Need(signal.margin, quality * (1 - quality), label_rate, delay=policy.feedback_delay)
        if policy.judge and name == JUDGE_SIGNAL:
            need = replace(need, rate=request_rate, sample_rate=policy.judge.sample_rate)
        found[name] = need
    return {name: need for name, need in found.items() if name in enforced}


def _usual_need(policy: Policy, metric: Metric, request_rate: float) -> Need:
    settings = policy.checks.of(metric)
    if metric.kind == "rate":
        return Need(settings.margin, SKEW * metric.usual_rate, request_rate)
    variance = latency_variance(settings.quantile) if metric.kind == "latency" else SKEW * USUAL_COST_SPREAD
    return Need(settings.max_increase, variance, request_rate)


def thin_traffic_warning(
    policy: Policy,
    request_rate: float,
    label_rate: float,
    quality: float = USUAL_QUALITY,
    *,
    settled: Collection[str] = (),
) -> str | None:
    """Says so if a good candidate is likely to be held at `max_duration`. Rates are per second."""

    def seconds(*some: Need) -> float:
        return seconds_to_promotion(policy, request_rate, list(some))

    def fits(need: Need) -> bool:
        return seconds() + HEADROOM * (seconds(need) - seconds()) <= policy.max_duration

    traffic = f"{request_rate * DAY:,.0f} requests and {label_rate * DAY:,.0f} labels a day"
    limit = f"max_duration ({format_duration(policy.max_duration)})"
    if request_rate <= 0:
        return f"With no traffic, nothing can be verified within {limit}."
    if seconds() > policy.max_duration:
        return (
            f"Traffic of {traffic} is too thin to verify any margin within {limit}: min_stage_requests alone "
            f"takes {format_duration(seconds())}. Start at a higher weight, or allow more time."
        )
    every = needs(policy, request_rate, label_rate, quality)
    proved = {*settled, BEHAVIOUR} if "quality" in settled else settled
    every = {name: need for name, need in every.items() if name not in proved}
    slow = sorted((name for name in every if not fits(every[name])), key=lambda name: -seconds(every[name]))
    if not slow:
        return None
    name, need = slow[0], every[slow[0]]
    if seconds(need) == math.inf:
        return f"The {name} check is required, but there are no labels: the rollout would be held at {limit}."

    def advice(name: str) -> str:
        wider = (margin for margin in _MARGINS if margin > every[name].margin)
        margin = next((margin for margin in wider if fits(replace(every[name], margin=margin))), None)
        return f"{_worded(name, margin)}" if margin else f"no useful {name} margin"

    return (
        f"Traffic of {traffic} is too thin to verify {_worded(name, need.margin)} within {limit}: "
        f"a good candidate needs about {format_duration(seconds(need))}, and some far longer. "
        f"It could verify {' and '.join(map(advice, slow))}."
    )


def _worded(name: str, margin: float) -> str:
    article = "an" if name[0] in "aeiou" else "a"
    if name in _RELATIVE:
        return f"{article} {name} limit of +{margin:.0%}"
    return f"{article} {name} margin of {margin * 100:g} point{'' if margin == 0.01 else 's'}"
