"""The record of one rollout, for a pull request or an auditor. Markdown and HTML show the same sections."""

from typing import NamedTuple

from msgspec import field

from litecanary.common.durations import format_duration, format_time
from litecanary.common.serialization import Stored
from litecanary.lifecycle.differences import describe_change
from litecanary.lifecycle.release_records import Approval, Record, Waiver
from litecanary.models.history import Transition, who
from litecanary.models.rollout import Rollout
from litecanary.models.timeline import Timeline
from litecanary.models.version import ModelEntry, ResolvedVersion
from litecanary.reporting import history
from litecanary.reporting.stages import rollout_condition, stage_track
from litecanary.reporting.status import explanation

NOT_RECORDED = "not recorded"


class RolloutReport(Stored, kw_only=True):
    alias: str
    written_at: float
    rollout: Rollout
    served: dict[str, int]  # every request, by role
    timeline: Timeline
    steps: list[Transition]  # oldest first
    record: Record | None = None
    record_problem: str = ""  # why the record that admitted it cannot be shown
    published_by: str = ""
    approvals: list[Approval] = field(default_factory=list)
    waivers: list[Waiver] = field(default_factory=list)

    @property
    def title(self) -> str:
        return f"{self.alias}: {self.rollout.candidate.name} against {self.rollout.baseline.name}"


class Section(NamedTuple):
    title: str
    rows: list[tuple[str, str]]  # a label and its text


def outcome(report: RolloutReport) -> Section:
    rollout = report.rollout
    rows = [
        ("State", str(rollout_condition(rollout))),
        ("Reason", explanation(rollout)),
    ]
    rows.append(
        ("Started", f"{format_time(rollout.started_at)} by {history.starter(report.rollout, report.steps)}")
    )
    if rollout.ended_at is not None:
        lasted = format_duration(max(rollout.ended_at - rollout.started_at, 0))
        rows.append(("Ended", f"{format_time(rollout.ended_at)}, after {lasted}"))
    if track := stage_track(rollout):
        stages = (
            f"{step.name} {'not reached' if step.progress == 'ahead' else step.progress}" for step in track
        )
        rows.append(("Stages", ", ".join(stages)))
    return Section("Outcome", [*rows, ("Rollout", rollout.id)])


def background(report: RolloutReport) -> list[Section]:
    """The versions, their differences, the approvals and the policy."""
    rollout = report.rollout
    return [
        _version(report, "candidate", rollout.candidate),
        _version(report, "baseline", rollout.baseline),
        _differences(rollout),
        _admission(report),
        *([] if rollout.pinned else [_policy_changes(report)]),
    ]


def whole_policy(report: RolloutReport) -> Section:
    return Section("The whole policy", list(history.settings(report.rollout.policy_json)))


def _version(report: RolloutReport, role: str, arm: ResolvedVersion) -> Section:
    rollout = report.rollout
    return Section(
        role.title(),
        [
            ("Version", arm.name),
            ("Requests served", f"{report.served[role]:,}, of which {rollout.requests[role]:,} are evidence"),
            ("LiteLLM model_name", arm.version.model),
            ("Configured model", ", ".join(rollout.entry_models.get(role, ())) or NOT_RECORDED),
            ("Model that answered", ", ".join(rollout.provider_models.get(role, ())) or NOT_RECORDED),
            ("Hash", arm.hash),
        ],
    )


def _differences(rollout: Rollout) -> Section:
    old, new = rollout.baseline.version, rollout.candidate.version
    # Release 0.1.0 kept no list, so there only the versions themselves can be compared.
    lines = rollout.differences or describe_change(old, None, new, ModelEntry(deployments=[{}]))
    rows = [("model_name", f"{old.model} -> {new.model}")] if old.model != new.model else []
    for line in lines:
        label, _, text = line.strip().partition(": ")
        rows += [(label, text)] if text else []
    if old.prompt != new.prompt:
        rows += [(f"Prompt of {one.name}", one.prompt.text) for one in (old, new) if one.prompt]
    return Section("What differed", rows or [("Settings", NOT_RECORDED)])


def _admission(report: RolloutReport) -> Section:
    rollout, record = report.rollout, report.record
    rows = [("Admission", history.admission(rollout))]
    if rollout.admission.note:
        rows.append(("Note", rollout.admission.note))
    if report.record_problem:
        rows.append(("Record", report.record_problem))
    if record:
        rows += [("Record", record.line()), ("Published by", who(report.published_by))]
        rows.append(("Its checks", "\n".join(check.line() for check in record.checks)))
    rows += [("Approval", _signed(who(one.by), one.at, one.reason)) for one in report.approvals]
    for waiver in report.waivers:
        terms = (
            f"for {', '.join(waiver.checks)}; owner {waiver.owner}; expires {format_time(waiver.expires_at)}"
        )
        rows.append(("Waiver", f"{_signed(who(waiver.by), waiver.at, waiver.reason)} ({terms})"))
    return Section("Record and approvals", rows)


def _signed(by: str, at: float, reason: str) -> str:
    return f"{by}, {format_time(at)}: {reason}"


def _policy_changes(report: RolloutReport) -> Section:
    loosened = "\n".join(report.rollout.loosened)
    starter = history.starter(report.rollout, report.steps)
    rows = [("Loosened", f"by {starter}:\n{loosened}" if loosened else "nothing on record")]
    return Section("Policy", [*rows, ("Given at the start", _stated(report.rollout))])


def _stated(rollout: Rollout) -> str:
    lines = [f"{name}: {value}" for name, value in history.settings(rollout.stated_policy)]
    return "\n".join(lines) or "no change to the alias's policy is on record"
