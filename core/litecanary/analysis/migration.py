"""Turns a checkpoint of format 1, whose rows had fixed positions, into today's."""

from typing import Any

import msgspec

Fields = dict[str, Any]

_OUTCOME_LOSSES = [
    *("errors", "refusals", "cost", "uncapped cost", "output_length"),
    *("latency", "latency x2", "latency x4", "first_content", "first_content x2", "first_content x4"),
]
_FEEDBACK_LOSSES = ["score", "complaints"]
_PAIRED = ["errors", "refusals", "judge", "latency", "cost"]


def from_format_1(state: Fields) -> Fields:
    _rename(state, record="evidence")
    _rename(state["schedule"], looked="evaluated_at", unweighed="unevaluated")
    # The gateways that began this rollout do not read answers, and it goes on under the checks that it had.
    policy = msgspec.json.decode(state["policy"])
    policy["checks"] |= {"malformed": "off", "behaviour": "off"}
    state["policy"] = msgspec.json.encode(policy).decode()
    evidence = state["evidence"]
    _rename(evidence, ledgers="streams", yardsticks="baseline_levels")
    evidence["activity"] = {"newest": state["now"]}
    evidence["pairs"]["names"] = _PAIRED
    for name, stream in evidence["streams"].items():
        _rename(stream, cells="buckets", lateness="arrival_delay")
        stream["buckets"]["losses"] = _FEEDBACK_LOSSES if name else _OUTCOME_LOSSES
        stream["sessions"]["summed"] = "complaints" if name else None
    return state


def _rename(fields: Fields, **names: str) -> None:
    for old, new in names.items():
        fields[new] = fields.pop(old)
