"""The registry of what the canary measures on every request. Feedback signals come from the policy."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Metric:
    """A rate is compared overall, within each slice and within shadow pairs, and a higher one is worse."""

    name: str  # of its policy key, its check and its stored evidence
    column: str  # of Outcomes and Pairs; for a new rate, also the flag on the gateway's rows
    kind: Literal["rate", "latency", "cost", "length"] = "rate"
    paired: bool = True  # measured in the shadow stage too
    usual_rate: float = 0.005  # what planning assumes of a rate


METRICS = (
    Metric("errors", "failed"),
    Metric("refusals", "refused"),
    Metric("malformed", "malformed", usual_rate=0.01),
    Metric("latency", "latency", "latency"),
    Metric("cost", "cost", "cost"),
    Metric("first_content", "first_content", "latency", paired=False),
    Metric("output_length", "output_tokens", "length", paired=False),
)

# These use the limit of `cost`, but hold a rollout instead of rolling it back.
BILLED_COST, SESSION_COST = BILL_CHECKS = "billed_cost", "session_cost"
SESSION_CALLS = "session_calls"
PAIRED_METRICS = (*(metric for metric in METRICS if metric.paired), Metric(BILLED_COST, BILLED_COST, "cost"))

RATES = tuple(metric for metric in METRICS if metric.kind == "rate")
# Errors and refusals have fields of their own on a row.
FLAG_RATES = tuple(metric for metric in RATES if metric.column not in ("failed", "refused"))
SHARED_FAILURE = "shared_failure"  # of a failed candidate call: whether the baseline then failed it too
SHARED_DEFECT = "shared_defect"  # of a malformed answer that was replaced: whether the baseline's was too
# A row's flags that reach the Canary.
FLAGS = (SHARED_FAILURE, SHARED_DEFECT, *(metric.column for metric in FLAG_RATES))
