"""An alias's history in words, and grouped by rollout."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from litecanary.common.durations import format_time
from litecanary.models.actor import UNVERIFIED
from litecanary.models.history import Event, Transition, who
from litecanary.models.rollout import Rollout

_ADMISSIONS = {
    "passed": "its release record passed",
    "approved": "a person approved its inconclusive release record",
    "waived": "an approver waived its release record's BLOCK",
    "ungated": "no release record was required",
    "emergency": "an emergency, with an evaluation due afterwards",
}


class Episode(NamedTuple):
    """A rollout with its steps, or a run of steps that concern no rollout. Newest first."""

    rollout: Rollout | None
    steps: list[Transition]


def episodes(steps: Iterable[Transition], latest: Rollout | None = None) -> list[Episode]:
    """`steps` come newest first. `latest` is fresher than its own last step."""
    found: list[Episode] = []
    by_id: dict[str, Episode] = {}
    for step in steps:
        if (rollout := step.rollout) is None:
            if not found or found[-1].rollout:
                found.append(Episode(None, []))
            found[-1].steps.append(step)
            continue
        if rollout.id not in by_id:
            by_id[rollout.id] = Episode(latest if latest and latest.id == rollout.id else rollout, [])
            found.append(by_id[rollout.id])
        by_id[rollout.id].steps.append(step)
    return found


def transition_lines(step: Transition) -> list[str]:
    return [step.headline(), *reason(step).splitlines()]


def entry(step: Transition) -> str:
    """As `litecanary history` lists it."""
    headline, *details = transition_lines(step)
    if step.rollout and step.event in (Event.STARTED, Event.PINNED):
        admission = step.rollout.admission
        details.append(f"rollout {step.rollout.id}; {admission.basis} {admission.record[:12]}".strip())
        details.append(", ".join(f"{name} is {content[:12]}" for name, content in step.hashes.items()))
    return "\n    ".join([f"{format_time(step.at)}  {headline}, by {sender(step)}", *details])


def short_headline(step: Transition) -> str:
    """The step's headline without the alias's name."""
    return step.headline().removeprefix(f"{step.alias}: ")


def sender(step: Transition) -> str:
    name = who(" ".join(step.by.removesuffix(UNVERIFIED).split()))  # one line, so that the mark stays with it
    is_claimed = step.by.endswith(UNVERIFIED) or (step.verified is False and step.by != "unknown")
    return name + UNVERIFIED if is_claimed else name


def starter(rollout: Rollout, steps: Iterable[Transition]) -> str:
    """Who started it. Only the first step records whether that name was verified."""
    first = (step for step in steps if step.event in (Event.STARTED, Event.PINNED))
    own = (sender(step) for step in first if step.rollout and step.rollout.id == rollout.id)
    return next(own, who(rollout.by))


def reason(step: Transition) -> str:
    """With what a start loosened, and the settings that `apply` recorded as JSON in plain lines."""
    if step.event == Event.CONFIGURED:
        with suppress(msgspec.DecodeError):
            stated = msgspec.json.decode(step.reason, type=dict)
            said = {name: value for name, value in stated.items() if value and name != "format"}
            return "; ".join(f"{name}: {value}" for name, value in settings(said)) or "the default settings"
    if step.rollout and step.event == Event.STARTED:
        return "\n".join([*(f"loosened {line}" for line in step.rollout.loosened), step.reason]).strip()
    return step.reason


def settings(content: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Nested settings under dotted names."""
    for name, value in content.items():
        if isinstance(value, dict):
            yield from settings(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", _plain(value)


def admission(rollout: Rollout) -> str:
    given = rollout.admission
    return _ADMISSIONS[given.basis] + (f" ({given.record[:12]})" if given.record else "")


def _plain(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_plain, value)) or "none"
    if isinstance(value, bool) or value is None:
        return {True: "yes", False: "no", None: "none"}[value]
    return f"{value:.12g}" if isinstance(value, float) else str(value)
