"""The checks that a policy asks for, and the share of the error budget that each gets."""

from litecanary.analysis.checks.base import (
    GUARDRAIL_BEYOND,
    GUARDRAIL_SHARE,
    SIGNAL_BEYOND,
    SIGNALS_SHARE,
    SLICES_SHARE,
    Check,
    CheckContext,
)
from litecanary.analysis.checks.behaviour_live import LiveBehaviourCheck
from litecanary.analysis.checks.behaviour_paired import PairedBehaviourCheck
from litecanary.analysis.checks.bill import BilledCostCheck, SessionCallsReport, SessionCostCheck
from litecanary.analysis.checks.errors import ErrorsCheck
from litecanary.analysis.checks.feedback import ComplaintsCheck, SignalCheck
from litecanary.analysis.checks.malformed import MalformedCheck
from litecanary.analysis.checks.paired import PairedCheck, PairedReport
from litecanary.analysis.checks.rates import RateCheck
from litecanary.analysis.checks.ratios import CostCheck, LatencyCheck, LengthCheck
from litecanary.analysis.checks.slices import SliceCheck
from litecanary.analysis.enforcement import LABELLED, expected_signals, slice_check_name
from litecanary.analysis.evidence import losses
from litecanary.analysis.evidence.buckets import in_slice
from litecanary.analysis.evidence.evidence import OUTCOMES
from litecanary.config.metrics import (
    BILLED_COST,
    METRICS,
    PAIRED_METRICS,
    RATES,
    SESSION_CALLS,
    SESSION_COST,
    Metric,
)
from litecanary.config.policy import JUDGE_SIGNAL, Policy
from litecanary.models.answers import BEHAVIOUR, MALFORMED

_RATIO_CHECKS = {"latency": LatencyCheck, "cost": CostCheck, "length": LengthCheck}
_RATE_CHECKS: dict[str, type[RateCheck]] = {losses.ERRORS: ErrorsCheck, MALFORMED: MalformedCheck}


def live_checks(policy: Policy) -> list[Check]:
    rates, signals = [_rate_check(policy, metric) for metric in RATES], _signal_checks(policy)
    behaviour = policy.checks.behaviour
    checks: list[Check] = [*rates, LiveBehaviourCheck(BEHAVIOUR, behaviour.mode, behaviour.margin), *signals]
    for metric in METRICS:
        if metric.kind != "rate":
            settings = policy.checks.of(metric)
            checks.append(_RATIO_CHECKS[metric.kind](metric.name, settings.mode, settings))
            checks += _bill_checks(policy) if metric.kind == "cost" else []
    checks += _slice_checks(policy, [*((c, c) for c in rates), *((c.scores, c) for c in signals)])
    return [check for check in checks if check.mode != "off"]


def _bill_checks(policy: Policy) -> list[Check]:
    mode_of, limit = policy.checks.mode_of, policy.checks.cost.max_increase
    return [
        BilledCostCheck(BILLED_COST, mode_of(BILLED_COST), limit),
        SessionCostCheck(SESSION_COST, mode_of(SESSION_COST), limit),
        SessionCallsReport(SESSION_CALLS, mode_of(SESSION_COST), limit),
    ]


def _rate_check(policy: Policy, metric: Metric) -> RateCheck:
    name, settings = metric.name, policy.checks.of(metric)
    return _RATE_CHECKS.get(name, RateCheck)(
        name, settings.mode, OUTCOMES, name, settings.margin, GUARDRAIL_SHARE, GUARDRAIL_BEYOND, metric.column
    )


def _signal_checks(policy: Policy) -> list[SignalCheck]:
    budget = (SIGNALS_SHARE - (SLICES_SHARE if policy.checks.slices.names else 0), SIGNAL_BEYOND)
    return [
        SignalCheck(
            name,
            signal.mode,
            RateCheck(name, signal.mode, name, losses.SCORE, signal.margin, *budget, "score"),
            ComplaintsCheck(name, signal.max_complaint_increase, *budget),
        )
        for name, signal in policy.signals.items()
    ]


def _slice_checks(policy: Policy, measures: list[tuple[RateCheck, Check]]) -> list[SliceCheck]:
    slices = policy.checks.slices
    measures = [(rate, whole) for rate, whole in measures if whole.mode == "enforce"]
    share = SLICES_SHARE / (max(len(slices.names), 1) * (len(RATES) + 1))  # the signals count as one

    def part(number: int, rate: RateCheck) -> RateCheck:
        row = in_slice(rate.loss, number)
        column = "slice" if rate.stream == OUTCOMES else f"slice of {rate.stream}"
        return RateCheck(rate.name, slices.mode, rate.stream, row, slices.margin, share, 2 * share, column)

    return [
        SliceCheck(
            slice_check_name(name), slices.mode, [(part(number, rate), whole) for rate, whole in measures]
        )
        for number, name in enumerate(slices.names)
    ]


def shadow_checks(policy: Policy) -> list[Check]:
    settings = policy.checks
    checks: list[Check] = [
        PairedCheck(metric.name, settings.of(metric).mode, settings.of(metric).margin)
        for metric in RATES
        if metric.paired
    ]
    checks.append(PairedBehaviourCheck(BEHAVIOUR, settings.behaviour.mode, settings.behaviour.margin))
    if policy.judge:
        checks.append(PairedCheck(JUDGE_SIGNAL, "enforce", policy.signals[JUDGE_SIGNAL].margin))
    checks += [
        PairedReport(metric.name, settings.mode_of(metric.name), 0)
        for metric in PAIRED_METRICS
        if metric.kind != "rate"
    ]
    return [check for check in checks if check.mode != "off"]


def settled_in_shadow(context: CheckContext, checks: list[Check]) -> list[str]:
    """The live checks that a passed shadow stage has proved."""
    names, signals = [check.name for check in checks if check.is_enforced(context)], context.policy.signals
    quality = context.policy.checks.quality
    if JUDGE_SIGNAL in names and signals[JUDGE_SIGNAL].margin <= quality.margin and not quality.required:
        names.append("quality")
    # Traits are counted by request, which overstates the evidence where there are sessions.
    return [name for name in names if name != BEHAVIOUR or context.evidence.pairs.sessions is None]


def awaited_signals(context: CheckContext, known: list[str]) -> set[str]:
    """The signals that promotion waits for. `known` ones have covered enough requests before."""
    requests, streams = context.evidence.streams[OUTCOMES].seen, context.evidence.streams
    awaited = set(expected_signals(context.policy, [*known, *context.settled]))
    for name in {name for name, signal in context.policy.signals.items() if signal.mode != "off"} - awaited:
        if labels := streams[name].seen:
            # Requests whose labels are still on their way do not count against the signal.
            pending = context.outcomes.buckets.newest + context.read(name).horizon > context.now
            if labels >= LABELLED * (requests - sum(context.outcomes.tally(pending)[0])):
                awaited.add(name)
    return awaited


def known_signals(context: CheckContext, known: list[str]) -> list[str]:
    """Adds the signals that are clearly in use. If their labels stop, promotion goes on waiting for them."""
    enough = max(30, LABELLED * context.evidence.streams[OUTCOMES].seen)
    return sorted(
        {*known, *(name for name in context.awaited if context.evidence.streams[name].seen >= enough)}
    )
