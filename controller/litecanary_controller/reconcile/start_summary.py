"""What a release manager is told when a rollout starts."""

from collections.abc import Collection

from litecanary.analysis.enforcement import enforced_checks, is_labelled
from litecanary.common.wording import no_price
from litecanary.config.policy import Policy
from litecanary.models.check_result import UNMEASURED
from litecanary.models.rollout import Admission
from litecanary.models.version import ModelEntry
from litecanary.planning import thin_traffic_warning
from litecanary.planning.traffic_warning import TRY_COMPARE

Rates = tuple[float, float] | None  # requests and labels a second


def had_labels(rates: Rates) -> bool:
    return rates is not None and is_labelled(*rates)


def start_summary(
    admission: Admission,
    policy: Policy,
    rates: Rates,
    baseline: ModelEntry,
    candidate: ModelEntry,
    settled: Collection[str] = (),
) -> list[str]:
    enforced = enforced_checks(policy, labelled=had_labels(rates) or "quality" in settled)
    notes = [f"checks in force: {', '.join(enforced) or 'none'}"]
    if settled:
        notes.append(f"settled on pairs, so not waited for but still able to block: {', '.join(settled)}")
    if policy.checks.quality.mode == "watch":
        notes.append("quality is only watched: its labels are shown, and decide nothing")
    elif policy.signals.keys().isdisjoint(enforced):
        can_count = (
            "; bad feedback can roll it back, and promotion waits for feedback if 1% of requests get it"
        )
        notes.append(UNMEASURED + (can_count if policy.checks.quality.mode == "enforce" else ""))
    if expected := policy.checks.behaviour.expected:
        notes.append(f"the answers are expected to change in: {', '.join(expected)}")
    notes.append(f"{admission.basis}: {admission.note}".removesuffix(": "))
    thin = thin_traffic_warning(policy, *rates, settled=settled) if rates else None
    warnings = [
        _price_warning(policy, baseline, candidate),
        f"{thin} {TRY_COMPARE}" if thin and not settled else thin,
    ]
    return notes + [f"warning: {warning}" for warning in warnings if warning]


def _price_warning(policy: Policy, baseline: ModelEntry, candidate: ModelEntry) -> str | None:
    cost = policy.checks.cost
    if cost.mode != "enforce":
        return None
    if (baseline.output_price is None) != (candidate.output_price is None):
        unpriced = "baseline" if baseline.output_price is None else "candidate"
        return f"the cost check cannot pass, since {no_price(unpriced)}"
    prices = {
        "input": (baseline.input_price, candidate.input_price),
        "output": (baseline.output_price, candidate.output_price),
    }
    higher = [
        f"${new * 1e6:.3g} against ${old * 1e6:.3g} for a million {kind} tokens"
        for kind, (old, new) in prices.items()
        if old is not None and new is not None and new > old * (1 + cost.max_increase)
    ]
    if higher:
        return f"the list price is beyond the cost limit of {cost.max_increase:+.0%}: {', '.join(higher)}"
    return None
