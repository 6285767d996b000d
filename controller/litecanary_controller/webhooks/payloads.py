"""A transition, worded for a webhook."""

import html
from typing import Any

from litecanary.common.serialization import FORMAT
from litecanary.models.history import Transition
from litecanary.reporting import history
from litecanary.reporting.next_steps import advice

SLACK_CHARACTERS = 3000


def plain(notice_id: str, step: Transition) -> dict[str, Any]:
    """Names and hashes stand for the versions: their prompts stay in Redis."""
    rollout = step.rollout
    return {
        "format": FORMAT,
        "id": notice_id,
        "text": step.headline(),
        "alias": step.alias,
        "event": step.event,
        "at": step.at,
        "by": step.by,
        "reason": step.reason,
        "advice": advice(step),
        "serving": step.baseline.name,
        "hashes": step.hashes,
        "rollout": rollout
        and {
            "id": rollout.id,
            "baseline": rollout.baseline.name,
            "candidate": rollout.candidate.name,
            "phase": rollout.phase,
            "weight": rollout.weight,
            "requests": rollout.requests,
            "served": rollout.exposure,
            "checks": rollout.checks,
        },
    }


def slack(step: Transition) -> dict[str, Any]:
    story = f"{step.headline()} ({history.sender(step)})\n{history.reason(step)}".strip()
    ending = "".join(f"\n{line}" for line in advice(step))[: SLACK_CHARACTERS // 2]
    text = story[: SLACK_CHARACTERS - len(ending)] + ending
    # Slack reads <...> as a mention or a link even where mrkdwn is off.
    return {
        "text": html.escape(text, quote=False),
        "mrkdwn": False,
        "unfurl_links": False,
        "unfurl_media": False,
    }
