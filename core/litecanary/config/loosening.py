"""Lists the settings in which a rollout's policy is less strict than its alias's."""

from collections.abc import Iterator
from typing import Any

import msgspec
from pydantic import ValidationError

from litecanary.config.policy import Policy

_STRICTNESS = {"off": 0, "watch": 1, "enforce": 2}
_STRICTER_IF_LOWER = {
    *("margin", "ceiling", "slack", "false_promotion"),
    *("max_increase", "max_decrease", "max_complaint_increase"),
}
_STRICTER_IF_HIGHER = {
    *("min_stage_time", "min_stage_requests", "feedback_delay", "false_rollback", "quantile", "required"),
}
_STRICTER_IF_LONGER = {"approval_before", "names", "patterns"}
# These change what a rollout costs or whom it reaches, and not what it must show.
_NEUTRAL = {"sticky", "background", "max_duration", "sample_rate", "exclude", "only"}


def loosened(own: dict[str, Any], used: Policy) -> list[str]:
    """Such as `checks.cost.mode: enforce to off`. Any change that is not known to be stricter is listed."""
    try:
        before = Policy.model_validate(own)
    except ValidationError:  # a later release refuses what was stored, and `start` has fixed that
        return ["the alias's own policy is not valid, and could not be compared"]
    return list(_compare((), before.model_dump(mode="json"), used.model_dump(mode="json")))


def _compare(path: tuple[str, ...], before: Any, after: Any) -> Iterator[str]:
    if isinstance(before, dict) and isinstance(after, dict):
        if before.get("mode") != "off":
            for key in before:
                # A signal has the user's name, which may be any of these.
                if key not in _NEUTRAL or path[-1:] == ("signals",):
                    yield from _compare((*path, key), before[key], after.get(key))
    elif before != after and not _is_stricter(path[-1], before, after):
        yield f"{'.'.join(path)}: {_shown(before)} to {_shown(after)}"


def _is_stricter(key: str, before: Any, after: Any) -> bool:
    if before is None or after is None:
        return isinstance(after, dict)  # a judge, a shadow stage or a first audience was added
    if key == "mode":
        return _STRICTNESS.get(after, -1) > _STRICTNESS.get(before, 0)
    if key == "stages":
        return len(after) >= len(before) and all(new <= old for old, new in zip(before, after, strict=False))
    if key == "expected":
        return set(after) <= set(before)
    if key in _STRICTER_IF_LONGER:
        return set(after) >= set(before)
    return bool(
        after < before if key in _STRICTER_IF_LOWER else key in _STRICTER_IF_HIGHER and after > before
    )


def _shown(value: Any) -> str:
    if isinstance(value, dict):
        return "on"
    if isinstance(value, float):
        return f"{value:g}"
    if isinstance(value, list):
        return f"[{', '.join(map(_shown, value))}]"[:200]
    text = (
        "none" if value is None else value if isinstance(value, str) else msgspec.json.encode(value).decode()
    )
    return " ".join(text.split())[:60]
