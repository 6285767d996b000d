"""Numbers in the page's terms."""

from litecanary.models.check_result import CheckResult


def limit(check: CheckResult) -> str:
    """The split's line is the set share: a target, with no bad side."""
    return f"set to {share(check.limit or 0)}" if check.name == "split" else check.limit_text()


def share(weight: float) -> str:
    return f"{weight * 100:.3g}%"
