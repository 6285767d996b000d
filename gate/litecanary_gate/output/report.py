"""What the gate found."""

from typing import Any

import msgspec
from msgspec import Struct

from litecanary.lifecycle.release_records import COMPLETE
from litecanary.models.check_result import CheckResult, Verdict
from litecanary_gate.analysis.judge_audit import JudgeAudit
from litecanary_gate.policy import GatePolicy


class Run(Struct, frozen=True, kw_only=True):
    system: str
    alias: str | None = None
    version_hash: str | None = None
    source: str = ""
    format: str = "table"
    scorer: str = "score"
    rows: int = 0
    errors: int = 0
    audit: JudgeAudit | None = None


class Regression(Struct, frozen=True, kw_only=True):
    id: str
    slice: str | None
    must_pass: bool
    baseline: float
    candidate: float


class Report(Struct, frozen=True, kw_only=True):
    """What `gate` found: the verdict, the checks behind it, and the examples that got worse."""

    verdict: Verdict
    checks: list[CheckResult]
    policy: GatePolicy
    dataset: str
    judge: str | None
    baseline: Run
    candidate: Run
    examples: int = 0  # scored in both runs
    clusters: int | None = None
    needed: dict[str, int] = {}  # by check: further examples that would settle it
    better: int = 0
    worse: int = 0
    regressions: list[Regression] = []  # must-pass cases, slices that did not pass, then the largest losses
    notes: list[str] = []

    @property
    def complete(self) -> bool:
        """False if a run was cut short, or has missing or unscored examples."""
        return all(check.name != COMPLETE for check in self.checks)

    def to_dict(self) -> dict[str, Any]:
        """Plain data, as `--json` prints it."""
        return {
            "format": 1,
            **msgspec.to_builtins(self, enc_hook=lambda policy: policy.model_dump(mode="json")),
        }
