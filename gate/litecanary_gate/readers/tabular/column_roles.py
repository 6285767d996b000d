"""Which column or metadata key plays which part."""

from collections.abc import Sequence

from litecanary.errors import InputError
from litecanary_gate.readers.tabular.table import key
from litecanary_gate.results import Selection
from litecanary_gate.text import some

# The role's own name comes first, and wins over its other spellings.
SPELLINGS = {
    role: (role, *others.split())
    for role, others in {
        "id": "example_id sample_id case_id test_id test_case_id question_id item_id qid uid task_id",
        "repeat": "epoch trial attempt rep repetition repeat_index seed",
        "system": "system_name model model_name provider variant arm version",
        "scorer": "metric metric_name filter",
        "score": "pass passed correct is_correct success accuracy acc exact_match grade rating result",
        "slice": "slice_name category segment subset",
        "cluster": "cluster_id",
        "must_pass": "mustpass is_must_pass critical",
        "audit": "audit_score audit_label human human_score human_label trusted trusted_score trusted_label",
        "cost": "cost_usd usd total_cost cost_dollars cost_eur",
        "latency": "latency_s latency_sec latency_seconds latency_ms latency_milliseconds duration "
        "duration_s duration_seconds duration_ms response_time response_time_s response_time_ms "
        "time_ms elapsed elapsed_s elapsed_ms elapsed_time",
        "error": "error_message",
        "grader_error": "judge_error scorer_error grading_error evaluator_error eval_error metric_error",
        "content": "input question query",
        "expected": "expected_output expected_answer target reference",
        "dataset": "dataset_version dataset_hash",
        "judge": "judge_model judge_version judge_hash",
    }.items()
}
_MEASURED = ("audit", "cost", "latency", "error")
PER_SYSTEM = (*_MEASURED, "grader_error")
NAMEABLE = ("id", "repeat", "system", "content", "slice", "cluster", "must_pass", *_MEASURED)
KNOWN = frozenset(spelling for spellings in SPELLINGS.values() for spelling in spellings)


def option(role: str) -> str:
    return f"--{role.replace('_', '-')}-field"


def find(role: str, names: Sequence[str], selection: Selection, prefix: str = "") -> int | None:
    """The position of the name that the user gave for this role, or else of the one that spells it."""
    keys = [key(name) for name in names]
    if (wanted := selection.fields.get(role)) is not None:
        if wanted == "none":
            return None
        spellings: tuple[str, ...] = (key(wanted),)
    else:
        spellings = SPELLINGS[role]
    found = [index for index, name in enumerate(keys) if name in [prefix + word for word in spellings]]
    found = [index for index in found if keys[index] == prefix + spellings[0]] or found
    # Any one of `input` and `question` will do to confirm a pairing.
    if len(found) > 1 and ((role in NAMEABLE and role != "content") or keys[found[0]] == keys[found[1]]):
        remedy = f"choose with {option(role)}" if keys[found[0]] != keys[found[1]] else "rename one"
        raise InputError(f"{some([names[index] for index in found])} could each be the {role}; {remedy}")
    if not found and wanted is not None and not prefix:
        raise InputError(f"has no field {wanted!r} for {option(role)}; it has {some(names, 20) or 'none'}")
    return found[0] if found else None
