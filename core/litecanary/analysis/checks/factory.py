"""The checks that a policy asks for, and the share of the error budget that each gets."""

from litecanary.analysis.checks.base import (
    GUARD_BEYOND,
    GUARD_SHARE,
    SIGNAL_BEYOND,
    SIGNALS_SHARE,
    SLICES_SHARE,
    Check,
    CheckContext,
)
from litecanary.analysis.checks.feedback import ComplaintsCheck, SignalCheck
from litecanary.analysis.checks.paired import PairedCheck, PairedReport
from litecanary.analysis.checks.rates import ErrorsCheck, RateCheck
from litecanary.analysis.checks.ratios import CostCheck, LatencyCheck, LengthCheck
from litecanary.analysis.checks.slices import SliceCheck
from litecanary.analysis.evidence import losses
from litecanary.analysis.evidence.evidence import OUTCOMES, Evidence
from litecanary.config.policy import JUDGE_SIGNAL, Policy

LABELLED = 0.01  # promotion waits for a signal that covers this share of requests


def is_labelled(request_rate: float, label_rate: float) -> bool:
    return label_rate > 0 and label_rate >= LABELLED * request_rate


def live_checks(policy: Policy, record: Evidence) -> list[Check]:
    settings = policy.checks
    errors, refusals, guard = settings.errors, settings.refusals, (GUARD_SHARE, GUARD_BEYOND)
    rates = [
        ErrorsCheck(
            "errors", errors.mode, OUTCOMES, losses.ERRORS, errors.margin, *guard, "failed", errors.ceiling
        ),
        RateCheck("refusals", refusals.mode, OUTCOMES, losses.REFUSALS, refusals.margin, *guard, "refused"),
    ]
    signals = _signal_checks(policy)
    checks: list[Check] = [
        *rates,
        *signals,
        LatencyCheck("latency", settings.latency.mode, losses.LATENCY, settings.latency),
        CostCheck("cost", settings.cost.mode, losses.COST, settings.cost.max_increase),
        LatencyCheck(
            "first_content", settings.first_content.mode, losses.FIRST_CONTENT, settings.first_content
        ),
        LengthCheck("output_length", settings.output_length.mode, losses.LENGTH, settings.output_length),
        *_slice_checks(policy, record, [*((c, c) for c in rates), *((c.scores, c) for c in signals)]),
    ]
    return [check for check in checks if check.mode != "off"]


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


def _slice_checks(
    policy: Policy, record: Evidence, measures: list[tuple[RateCheck, Check]]
) -> list[SliceCheck]:
    slices = policy.checks.slices
    measures = [(rate, whole) for rate, whole in measures if whole.mode == "enforce"]
    share = SLICES_SHARE / (max(len(slices.names), 1) * 3)  # errors, refusals and the signals

    def part(number: int, rate: RateCheck) -> RateCheck:
        row = record.ledgers[rate.stream].cells.slice_row(number, rate.loss)
        column = "slice" if rate.stream == OUTCOMES else f"slice of {rate.stream}"
        return RateCheck(rate.name, slices.mode, rate.stream, row, slices.margin, share, 2 * share, column)

    return [
        SliceCheck(f"slice {name}", slices.mode, [(part(number, rate), whole) for rate, whole in measures])
        for number, name in enumerate(slices.names)
    ]


def shadow_checks(policy: Policy) -> list[Check]:
    settings = policy.checks
    checks: list[Check] = [
        PairedCheck("errors", settings.errors.mode, settings.errors.margin),
        PairedCheck("refusals", settings.refusals.mode, settings.refusals.margin),
    ]
    if policy.judge:
        checks.append(PairedCheck(JUDGE_SIGNAL, "enforce", policy.signals[JUDGE_SIGNAL].margin))
    checks += [PairedReport("latency", settings.latency.mode, 0), PairedReport("cost", settings.cost.mode, 0)]
    return [check for check in checks if check.mode != "off"]


def awaited_signals(look: CheckContext, known: list[str]) -> set[str]:
    """The signals that promotion waits for. `known` ones have covered enough requests before."""
    requests, ledgers = look.record.ledgers[OUTCOMES].seen, look.record.ledgers
    signals = {name: signal for name, signal in look.policy.signals.items() if signal.mode != "off"}
    awaited = {name for name, signal in signals.items() if signal.required or name in known}
    for name in signals.keys() - awaited:
        if labels := ledgers[name].seen:
            # Requests whose labels are still on their way do not count against the signal.
            pending = look.outcomes.cells.newest + look.read(name).horizon > look.now
            if labels >= LABELLED * (requests - sum(look.outcomes.tally(pending)[0])):
                awaited.add(name)
    return awaited


def known_signals(look: CheckContext, known: list[str]) -> list[str]:
    """Adds the signals that are clearly in use. If their labels stop, promotion goes on waiting for them."""
    enough = max(30, LABELLED * look.record.ledgers[OUTCOMES].seen)
    return sorted({*known, *(name for name in look.awaited if look.record.ledgers[name].seen >= enough)})
