"""A transition, worded for a webhook."""

import html
from typing import Any

from litecanary.aliases import Transition
from litecanary.stored import FORMAT
from litecanary.verdicts import Verdict

SLACK_CHARACTERS = 3000


def explanation(step: Transition) -> list[str]:
    """The checks that blocked, and the reason."""
    checks = step.rollout.checks if step.rollout and step.event == "rolled_back" else []
    blocked = [check.line() for check in checks if check.enforced and check.verdict is Verdict.BLOCK]
    return [*blocked, *step.reason.splitlines()]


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
            "checks": rollout.checks,
        },
    }


def slack(step: Transition) -> dict[str, Any]:
    text = "\n".join([f"{step.headline()} ({step.by})", *explanation(step)])[:SLACK_CHARACTERS]
    # Slack reads <...> as a mention or a link even where mrkdwn is off.
    return {
        "text": html.escape(text, quote=False),
        "mrkdwn": False,
        "unfurl_links": False,
        "unfurl_media": False,
    }
