"""The checks that a comparison has already passed. In a rollout they can block, but are not waited for."""

from collections.abc import Iterable
from typing import Any

from litecanary.common.durations import DAY, HOUR
from litecanary.config.metrics import RATES
from litecanary.config.policy import JUDGE_SIGNAL, Policy
from litecanary.lifecycle.release_records import Record
from litecanary.lifecycle.trades import TRADED
from litecanary.models.answers import BEHAVIOUR
from litecanary.models.check_result import Verdict

RECENT = 7 * DAY  # seconds; traffic and providers drift
FIRST_STAGE = 25.0  # percent, once the answers are settled
QUALITY = "quality"

_LIMITS = ("margin", "max_increase", "max_decrease", "slack")
_LIVE_ONLY = ("mode", "ceiling", "required", "max_complaint_increase", "names")


def settling_record(records: Iterable[Record], rolled_back_at: float, now: float) -> Record | None:
    """The newest recent comparison of two versions, unless a later record or a rollback speaks against it."""
    for record in sorted(records, key=lambda one: one.created_at, reverse=True):
        is_recent = max(rolled_back_at, now - RECENT) < record.created_at < now + HOUR
        # A BLOCK on cost or latency alone says nothing against the answers.
        blocked = set(record.checks_at(Verdict.BLOCK)).difference(TRADED)
        has_passed = not blocked and not record.checks_at(Verdict.INCONCLUSIVE)
        if not (is_recent and has_passed):
            return None
        if record.settled:
            return record
    return None


def settled_checks(record: Record, policy: Policy) -> list[str]:
    """Those that the record passed, at limits no looser than this policy's."""
    then, now = record.policy, policy.model_dump(mode="json")
    if not _is_within(then.get("false_promotion"), policy.false_promotion):
        return []
    passed = [name for name in record.settled if name in record.checks_at(Verdict.PASS)]
    # Where quality decided, it was only reported. It is settled too, so that a live change can still hold.
    if BEHAVIOUR not in passed and any(
        check.name == BEHAVIOUR and check.verdict is Verdict.PASS for check in record.checks
    ):
        passed.append(BEHAVIOUR)
    names = [name for name in passed if _is_as_strict(_settings(then, name), _settings(now, name))]
    has_same_judge = policy.judge and then.get("judge") == now["judge"]
    if QUALITY in names and JUDGE_SIGNAL in record.settled and has_same_judge:
        names.append(JUDGE_SIGNAL)
    # `required` asks for the application's own labels.
    return [name for name in names if not (name == QUALITY and policy.checks.quality.required)]


def starting_higher(policy: Policy, settled: list[str]) -> Policy:
    """Drops the smallest default stages once the answers are settled. A user's own stages are kept."""
    rates = {metric.name for metric in RATES if policy.checks.of(metric).mode == "enforce"}
    is_stated = "stages" in policy.model_fields_set or FIRST_STAGE in policy.approval_before
    if is_stated or not {QUALITY, *rates} <= set(settled):
        return policy
    return policy.model_copy(update={"stages": [stage for stage in policy.stages if stage >= FIRST_STAGE]})


def _settings(policy: dict[str, Any], check: str) -> Any:
    checks = policy.get("checks")
    return checks.get("slices" if check.startswith("slice ") else check) if isinstance(checks, dict) else None


def _is_as_strict(then: Any, now: Any) -> bool:
    if not (isinstance(then, dict) and isinstance(now, dict)) or now.get("mode") != "enforce":
        return False
    return all(
        _is_within(then.get(key), value) if key in _LIMITS else then.get(key) == value
        for key, value in now.items()
        if key not in _LIVE_ONLY
    )


def _is_within(then: object, now: float) -> bool:
    return isinstance(then, int | float) and then <= now
