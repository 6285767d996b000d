"""`litecanary gate`: a candidate's evaluation results held against the baseline's."""

import re
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from litecanary.errors import InputError
from litecanary.models.check_result import Verdict
from litecanary_cli.options import AsJson
from litecanary_cli.output.terminal import say, say_drawn, say_json, warn
from litecanary_cli.yaml_files import read_yaml

if TYPE_CHECKING:
    from litecanary_gate import GatePolicy, Report

EXIT_CODES = {Verdict.PASS: 0, Verdict.BLOCK: 1, Verdict.INCONCLUSIVE: 3}


class FailOn(StrEnum):
    INCONCLUSIVE = "inconclusive"
    BLOCK = "block"


def _name(about: str) -> Any:
    return typer.Option(metavar="NAME", help=about)


def _file(about: str) -> Any:
    return typer.Option(metavar="FILE", help=about)


def gate(
    baseline: Annotated[Path, typer.Argument(help="The file with the baseline's results.")],
    candidate: Annotated[
        Path | None, typer.Argument(help="The candidate's results, if they are in another file.")
    ] = None,
    policy: Annotated[Path | None, _file("The gate's policy, in YAML.")] = None,
    json: AsJson = False,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print Markdown for a pull request.")] = False,
    show: Annotated[
        int, typer.Option(min=0, metavar="N", help="List this many examples that got worse.")
    ] = 10,
    fail_on: Annotated[
        FailOn,
        typer.Option(case_sensitive=False, help="With `block`, a complete but INCONCLUSIVE run exits 0."),
    ] = FailOn.INCONCLUSIVE,
    baseline_system: Annotated[str | None, _name("The baseline, in a file of several systems.")] = None,
    candidate_system: Annotated[str | None, _name("The candidate, in a file of several systems.")] = None,
    scorer: Annotated[str | None, _name("The scorer, metric or column to compare.")] = None,
    scale: Annotated[
        str | None, typer.Option(metavar="LOW-HIGH", help="The scores' range, if not 0-1.")
    ] = None,
    pass_mark: Annotated[float | None, typer.Option(help="Count this score or more as a pass.")] = None,
    audit: Annotated[
        Path | None, _file("Trusted labels to audit the judge with: id, baseline, candidate.")
    ] = None,
    id_field: Annotated[str | None, _name("The field with the example's id.")] = None,
    repeat_field: Annotated[str | None, _name("The field that numbers the repeats.")] = None,
    system_field: Annotated[str | None, _name("The field that names the system.")] = None,
    content_field: Annotated[
        str | None, _name("The field with the input, which must match in both runs.")
    ] = None,
    slice_field: Annotated[str | None, _name("The field with the slice.")] = None,
    cluster_field: Annotated[str | None, _name("The field that groups related examples.")] = None,
    must_pass_field: Annotated[str | None, _name("The field that flags must-pass cases.")] = None,
    audit_field: Annotated[str | None, _name("The field with the trusted label.")] = None,
    cost_field: Annotated[str | None, _name("The field with the cost.")] = None,
    latency_field: Annotated[str | None, _name("The field with the latency.")] = None,
    error_field: Annotated[str | None, _name("The field that marks failed calls.")] = None,
    record: Annotated[Path | None, _file("Write a release record to this file.")] = None,
    publish: Annotated[bool, typer.Option("--publish", help="Publish a release record.")] = False,
    alias: Annotated[str | None, _name("The record's alias, if the results do not name it.")] = None,
    candidate_version: Annotated[str | None, _name("The record's candidate version.")] = None,
    baseline_version: Annotated[str | None, _name("The record's baseline version.")] = None,
    author: Annotated[str | None, _name("The record's author.")] = None,
) -> None:
    """Compare the evaluation results of two versions.

    Exits 0 on PASS, 1 on BLOCK, 2 on bad input and 3 on INCONCLUSIVE. To ignore a field, set its option
    to `none`.
    """
    import litecanary_gate

    if json and markdown:
        raise InputError("give --json or --markdown, not both")
    if not (record or publish) and (alias or candidate_version or baseline_version or author):
        raise InputError("an alias, a version or an author is only for a record: add --record or --publish")
    fields = {
        "id": id_field,
        "repeat": repeat_field,
        "system": system_field,
        "content": content_field,
        "slice": slice_field,
        "cluster": cluster_field,
        "must_pass": must_pass_field,
        "audit": audit_field,
        "cost": cost_field,
        "latency": latency_field,
        "error": error_field,
    }
    report = litecanary_gate.gate(
        baseline,
        candidate,
        _policy(policy, scale, pass_mark),
        baseline_system=baseline_system,
        candidate_system=candidate_system,
        scorer=scorer,
        fields={role: name for role, name in fields.items() if name is not None},
        audit=audit,
    )
    _print(report, json, markdown, show)
    if record or publish:
        from litecanary_cli.release_record import keep_record

        kept = keep_record(
            report,
            path=record,
            publish=publish,
            alias=alias,
            candidate=candidate_version,
            baseline=baseline_version,
            author=author,
        )
        warn(kept)
    # More examples cannot fix a broken run, so it never exits with 0.
    tolerated = fail_on is FailOn.BLOCK and report.verdict is Verdict.INCONCLUSIVE and report.complete
    raise typer.Exit(0 if tolerated else EXIT_CODES[report.verdict])


def _policy(path: Path | None, scale: str | None, pass_mark: float | None) -> "GatePolicy":
    from litecanary_gate import GatePolicy

    settings = GatePolicy.parse(read_yaml(path), str(path)).model_dump() if path else {}
    if scale is not None:
        if not (ends := re.fullmatch(r"(-?[\d.]+?) *(?:-|\.\.|,|:|to) *(-?[\d.]+)", scale.strip())):
            raise InputError(f"--scale takes the worst and the best score, such as 1-5, not {scale!r}")
        settings["scale"] = ends.groups()
    if pass_mark is not None:
        settings["pass_mark"] = pass_mark
    return GatePolicy.parse(settings, "options")


def _print(report: "Report", json: bool, markdown: bool, shown: int) -> None:
    if json:
        say_json(report.to_dict())
        return
    from litecanary_gate.output import rendering

    if markdown:
        say(rendering.markdown(report, shown))
        return
    say_drawn(lambda width: rendering.terminal(report, shown, width))
