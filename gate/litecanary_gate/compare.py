"""The gate itself: read both runs, pair them, run every check."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from litecanary.common.wording import counted
from litecanary.errors import InputError
from litecanary.grading.trust import JudgeTrust
from litecanary.lifecycle.release_records import COMPLETE
from litecanary.models.check_result import CheckResult, Verdict, overall
from litecanary_gate.analysis.cost_latency_checks import resource_findings
from litecanary_gate.analysis.judge_audit import judge_audit
from litecanary_gate.analysis.pairing import PairedResults, pair
from litecanary_gate.analysis.quality_checks import quality_findings
from litecanary_gate.analysis.scales import check_pass_mark, rescaled, scale_note
from litecanary_gate.output.report import Regression, Report, Run
from litecanary_gate.policy import GatePolicy
from litecanary_gate.readers import read_results
from litecanary_gate.readers.audit_labels import with_audit
from litecanary_gate.readers.tabular.column_roles import SPELLINGS
from litecanary_gate.readers.tabular.table import key
from litecanary_gate.results import Floats, Results, Selection
from litecanary_gate.text import brief

MAX_REGRESSIONS = 1_000

Source = str | PathLike[str] | Results


def gate(
    baseline: Source,
    candidate: Source | None = None,
    policy: GatePolicy | None = None,
    *,
    baseline_system: str | None = None,
    candidate_system: str | None = None,
    scorer: str | None = None,
    fields: dict[str, str] | None = None,
    audit: str | PathLike[str] | None = None,
) -> Report:
    """Compare the candidate's results with the baseline's. Raises `InputError` if that is not possible.

    With no `candidate`, both systems are in the first file.
    `fields` maps a role, such as "slice" or "must_pass", to the column or metadata key that holds it.
    `audit` is a table of trusted labels: id, baseline, candidate.
    """
    policy = policy or GatePolicy()
    shared = not isinstance(baseline, Results) and candidate in (None, baseline)
    scale_stated = policy.pass_mark is not None or policy.scale != (0, 1)
    selection = Selection(scorer=scorer, fields=fields or {}, shared=shared, scale_stated=scale_stated)
    runs = [
        _load(baseline, replace(selection, side="baseline", system=baseline_system)),
        _load(candidate or baseline, replace(selection, side="candidate", system=candidate_system)),
    ]
    # A system compared with itself would pass, and say nothing of the candidate.
    if (candidate is None or (shared and candidate_system)) and runs[0].system == runs[1].system:
        raise InputError(
            f"{brief(runs[0].system)} would be compared with itself; "
            "name a second file, or another system with --candidate-system"
        )
    if not (shared or baseline_system or candidate_system or isinstance(baseline, Results)):
        _check_names(*runs)
    if audit is not None:
        runs = with_audit(Path(audit), *runs)
    check_pass_mark(runs[0], runs[1], policy.pass_mark)
    runs = _audited_alike([rescaled(run, policy) for run in runs])
    return _report(pair(*runs), policy)


def _load(source: Source, selection: Selection) -> Results:
    return source if isinstance(source, Results) else read_results(Path(source), selection)


def _check_names(baseline: Results, candidate: Results) -> None:
    """Refuses swapped files and different scorers, which could pass a worse candidate."""
    sides = {"baseline", "candidate"}
    runs = baseline, candidate
    claimed = [
        sides.intersection(key(path.stem).split("_")) or sides.intersection(key(path.parent.name).split("_"))
        for path in (Path(run.source) for run in runs)
    ]
    if claimed == [{"candidate"}, {"baseline"}]:
        raise InputError(f"the baseline comes first: swap {baseline.source} and {candidate.source}")
    scorers = {"_".join(word for word in key(run.scorer).split("_") if word not in sides) for run in runs}
    if len(scorers) > 1 and baseline.format == candidate.format and not scorers <= set(SPELLINGS["score"]):
        raise InputError(
            f"the baseline is scored by {brief(baseline.scorer)!r} and the candidate by "
            f"{brief(candidate.scorer)!r}, so no comparison is made; if they are the same, name them alike"
        )


def _audited_alike(runs: list[Results]) -> list[Results]:
    audited = [judge_audit(run) is not None for run in runs]
    if audited[0] != audited[1]:
        raise InputError(
            f"only the {'baseline' if audited[0] else 'candidate'} has trusted labels, and a judge may err "
            "differently on each system: label both, or pass --audit-field none"
        )
    return runs if audited[0] else [replace(run, audit=None) for run in runs]


def _report(pairs: PairedResults, policy: GatePolicy) -> Report:
    findings = [*quality_findings(pairs, policy), *resource_findings(pairs, policy)]
    checks = [*_judge_checks(pairs), *(finding.check for finding in findings)]
    if gaps := pairs.gaps():
        checks.insert(0, CheckResult(name=COMPLETE, verdict=Verdict.INCONCLUSIVE, detail="; ".join(gaps)))
    before, after = (arm.mean(arm.results.scores).round(9) for arm in (pairs.baseline, pairs.candidate))
    baseline, candidate = _run(pairs.baseline.results), _run(pairs.candidate.results)
    return Report(
        verdict=overall(checks),
        checks=checks,
        policy=policy,
        dataset=pairs.dataset(),
        judge=pairs.candidate.results.judge or pairs.baseline.results.judge,
        baseline=baseline,
        candidate=candidate,
        examples=int(pairs.scored.sum()),
        clusters=None if pairs.clusters is None else len(np.unique(pairs.clusters[pairs.scored])),
        needed={check.name: needed for check, needed in findings if needed is not None},
        better=int((after > before).sum()),
        worse=int((after < before).sum()),
        regressions=_regressions(pairs, checks, before, after),
        notes=[
            *dict.fromkeys(pairs.baseline.results.notes + pairs.candidate.results.notes),
            *_notes(baseline, candidate, policy, float((after - before)[pairs.scored].mean())),
        ],
    )


def _judge_checks(pairs: PairedResults) -> list[CheckResult]:
    """None, unless the scores are from a judge that has not earned trust."""
    trusts = [arm.results.judge_trust for arm in (pairs.baseline, pairs.candidate) if arm.results.judge_trust]
    trust = sum(trusts, JudgeTrust())
    # The baseline's tests must not outweigh a judge that is blind on the candidate's answers alone.
    trust = next((one for one in trusts if one.is_failed), trust)
    if not trusts or trust.is_earned:
        return []
    remedy = "use a better judge" if trust.is_failed else "run `litecanary eval` again to test it further"
    return [
        CheckResult(name="judge trust", verdict=Verdict.INCONCLUSIVE, detail=f"{trust.objection}; {remedy}")
    ]


def _run(results: Results) -> Run:
    return Run(
        system=results.system,
        alias=results.alias,
        version_hash=results.version_hash,
        source=results.source,
        format=results.format,
        scorer=results.scorer,
        rows=len(results.ids),
        errors=0 if results.errors is None else int((results.errors & ~np.isnan(results.scores)).sum()),
        audit=judge_audit(results),
    )


def _regressions(
    pairs: PairedResults, checks: list[CheckResult], before: Floats, after: Floats
) -> list[Regression]:
    worse = np.flatnonzero(after < before)
    passed = {check.name for check in checks if check.verdict is Verdict.PASS}
    settled = np.ones(len(pairs.ids), bool)
    for name, examples in pairs.slices.items():
        settled[examples] = f"slice {name}" in passed
    worse = worse[np.lexsort(((after - before)[worse], settled[worse], ~pairs.must_pass[worse]))]
    return [
        Regression(
            id=pairs.ids[example],
            slice=pairs.labels["slice"][example] or None if "slice" in pairs.labels else None,
            must_pass=bool(pairs.must_pass[example]),
            baseline=float(before[example]),
            candidate=float(after[example]),
        )
        for example in worse[:MAX_REGRESSIONS]
    ]


def _notes(baseline: Run, candidate: Run, policy: GatePolicy, judged: float) -> list[str]:
    notes = [scale_note(policy)]
    if baseline.audit and candidate.audit:
        notes += [
            f"The judge alone reports {judged * 100:+.1f} points; the checks are corrected by the audit.",
            f"On the baseline it {baseline.audit.text()}.",
            f"On the candidate it {candidate.audit.text()}.",
        ]
    if candidate.errors:
        notes.append(f"The candidate has {counted(candidate.errors, 'failed call')}, scored as failing.")
    if baseline.errors:
        notes.append(
            f"The baseline has {counted(baseline.errors, 'failed call')}, scored as failing "
            "but given full marks for the low end of each interval."
        )
    return [note for note in notes if note]
