"""A rollout's checks in words."""

from collections import Counter

from litecanary.models.answers import BEHAVIOUR, MALFORMED, TRAITS, Defect
from litecanary.models.check_result import CheckResult, Verdict
from litecanary.models.rollout import Rollout
from litecanary.reporting.stages import percent

NOT_REPORTED = "not reported"
HEADER = ["check", "counts", "candidate vs baseline", "difference [interval]", "limit", "verdict"]
WHY_TWO_LIMITS = (
    "An early stage exposes only a share of traffic, so the next step needs proof of a wider limit (now). "
    "The policy's own limit (final) decides the step to 100%, and a rollback at any stage."
)

_MEANINGS = {
    "errors": "Calls that fail",
    "refusals": "Answers that decline the request",
    MALFORMED: "Answers that an application cannot use",
    BEHAVIOUR: "The trait of the answers that differs most",
    "quality": "Your application's feedback",
    "judge": "The judge's scores",
    "latency": "Time to the whole answer",
    "first_content": "Time to the first content",
    "cost": "Cost of a request, before cache discounts",
    "billed_cost": "Cost of a request, as billed",
    "session_cost": "Cost of a session",
    "output_length": "Tokens in an answer",
    "split": "The candidate's share of this stage",
}
_DEFECTS: dict[str, str] = {
    Defect.CUT_OFF: "cut off",
    Defect.BAD_JSON: "not the JSON asked for",
    Defect.BAD_TOOL_CALL: "with a bad tool call",
    Defect.LEAKED_INTERNALS: "with the model's internals in the text",
    Defect.IGNORED_PARAMETER: "ignoring n, logprobs or stop",
}


def meaning(check: CheckResult) -> str:
    return _MEANINGS.get(
        check.name, "One slice of traffic" if check.name.startswith("slice ") else "Feedback"
    )


def limits(check: CheckResult) -> str:
    """The split's line is the set share: a target, with no bad side."""
    return f"set to {percent(check.limit or 0)}" if check.name == "split" else check.limits_text()


def exemption(check: CheckResult) -> str:
    """Why promotion does not wait for it. One that is not reported is waited for as soon as it is."""
    return "" if check.enforced else NOT_REPORTED if check.detail == NOT_REPORTED else "not waited for"


def verdict(check: CheckResult) -> str:
    return f"{check.verdict} ({why})" if (why := exemption(check)) else check.verdict


def counts(check: CheckResult) -> str:
    return " / ".join(f"{check.counts[arm]:,}" for arm in ("candidate", "baseline") if arm in check.counts)


def cells(check: CheckResult) -> list[str]:
    """A row under HEADER."""
    return [
        check.title,
        counts(check),
        check.arms_text(),
        check.estimate_text(),
        limits(check),
        verdict(check),
    ]


def trait_shown(check: CheckResult) -> str:
    """Which of the many traits a row's figures are about, if any."""
    trait = TRAITS.get(check.trait)
    return f"{check.name} shows the share of answers that {trait.words}" if trait else ""


def remarks(check: CheckResult, rollout: Rollout) -> list[str]:
    """What the numbers do not show."""
    found = [check.detail] if check.detail not in ("", exemption(check)) else []
    if trait := trait_shown(check):
        found.append(trait)
    if check.name == MALFORMED and rollout.defects:
        kinds = Counter(rollout.defects).most_common()
        found.append(
            "the candidate's: " + ", ".join(f"{n:,} {_DEFECTS.get(kind, kind)}" for kind, n in kinds)
        )
    settings = rollout.policy_json.get("checks", {}).get(check.name, {})
    if check.baseline and settings.get("slack", 0) > check.baseline * settings.get("max_increase", 0):
        found.append(f"an increase under {settings['slack']:g} s never decides, which widens the limit")
    return found


def by_importance(rollout: Rollout) -> list[CheckResult]:
    """Those that block, then those that promotion waits for. At full traffic there is no split to show."""
    shown = (check for check in rollout.checks if not (check.name == "split" and check.limit == 1))
    return sorted(
        shown,
        key=lambda check: (check.verdict is not Verdict.BLOCK, not check.enforced, check.estimate is None),
    )
