"""What a comparison found, and what to type next."""

import shlex
from collections import Counter
from collections.abc import Iterator
from math import ceil
from pathlib import Path
from urllib.parse import quote

import msgspec
from msgspec import Struct

from litecanary.common.hashing import digest
from litecanary.common.wording import counted
from litecanary.config.base import overlay
from litecanary.grading.equality import same_answer
from litecanary.lifecycle.release_records import Record, Subject, seal
from litecanary.lifecycle.trades import TRADED, is_trade
from litecanary.models.check_result import CheckResult, Verdict, overall
from litecanary_gate.comparison.assessment import LIVE_ONLY, QUALITY, Assessment
from litecanary_gate.comparison.folder import AGAIN, PERSON, Folder
from litecanary_gate.comparison.pairs import CandidatePairs, judge_trust
from litecanary_gate.comparison.trait_shares import TraitShares
from litecanary_gate.text import brief

JUDGE_TRUST = "judge trust"
PAGE = "report.html"


class CandidateReport(Struct, frozen=True, kw_only=True):
    version: Subject
    verdict: Verdict
    checks: list[CheckResult]
    settled: list[str]  # the live checks that these pairs passed
    pairs: int
    clusters: int
    differing: int
    waiting: int  # of those, the pairs with no label that counts
    labels: dict[str, int]  # by "judge" and "person"
    better: int
    worse: int
    changes: list[str]  # in how the answers look
    trade: dict[str, float]  # where only cost or latency is over: limits that accept what was measured
    notes: list[str]
    advice: str
    command: str  # what to type next, if anything
    record: str  # the file's path

    @property
    def is_decided(self) -> bool:
        """Not a BLOCK on cost or latency while other checks are open: it would stand against the trade."""
        enforced = [check for check in self.checks if check.enforced]
        is_rejected = any(one.verdict is Verdict.BLOCK and one.name not in TRADED for one in enforced)
        is_open = any(one.verdict is Verdict.INCONCLUSIVE for one in enforced)
        return is_rejected or bool(self.trade) or not is_open

    @property
    def measured(self) -> list[CheckResult]:
        return [check for check in self.checks if check.detail != LIVE_ONLY]

    def left_to_live(self) -> str:
        names = ", ".join(check.name for check in self.checks if check.detail == LIVE_ONLY)
        return names and f"Left to the live stages: {names}."

    def summary(self) -> str:
        size = counted(self.pairs, "pair")
        size += f" in {counted(self.clusters, 'conversation')}" if self.clusters < self.pairs else ""
        labels = " and ".join(f"{count:,} by a {who}" for who, count in self.labels.items() if count)
        labelled = f"; labelled {labels}: {self.better:,} better, {self.worse:,} worse" if labels else ""
        return (
            f"{size}, of which {self.differing:,} ({self.differing / (self.pairs or 1):.0%}) differ{labelled}"
        )


class ComparisonReport(Struct, frozen=True, kw_only=True):
    format: int = 1
    verdict: Verdict  # the best candidate's
    alias: str
    baseline: Subject
    candidates: list[CandidateReport]  # the best first
    asked_twice: int  # requests that the baseline answered twice
    baseline_differed: int  # of them, those on which it disagreed with itself
    spent: float
    calls: int
    notes: list[str]
    page: str

    def self_disagreement(self) -> str:
        if not self.asked_twice:
            return ""
        share, sample = self.baseline_differed / self.asked_twice, counted(self.asked_twice, "request")
        return f"Asked twice, the baseline differs from itself on {share:.0%} of {sample}."


def build_report(folder: Folder, candidates: list[CandidatePairs]) -> ComparisonReport:
    ranked = sorted((_candidate(folder, pairs) for pairs in candidates), key=_rank)
    first, second = (folder.answers[folder.setup.baseline.name + suffix] for suffix in ("", AGAIN))
    twice = [
        same_answer(one, other)
        for key in second.keys() & first.keys()
        if (one := first[key].completion) and (other := second[key].completion)
    ]
    return ComparisonReport(
        verdict=ranked[0].verdict,
        alias=folder.setup.alias,
        baseline=folder.setup.baseline,
        candidates=ranked,
        asked_twice=len(twice),
        baseline_differed=twice.count(False),
        spent=folder.spend.dollars,
        calls=folder.spend.calls,
        notes=folder.setup.notes,
        page=str(folder.path / PAGE),
    )


def sealed_record(folder: Folder, found: CandidateReport, author: str) -> bytes:
    setup = folder.setup
    record = Record(
        alias=setup.alias,
        baseline=setup.baseline,
        candidate=found.version,
        dataset=digest(setup.order[: found.clusters]),
        judge=setup.judge if found.labels["judge"] else None,
        policy=folder.policy.model_dump(mode="json"),
        author=author,
        # The answers' time, since reading old answers again does not make them recent.
        created_at=max((answer.at for answer in folder.answers[found.version.name].values()), default=0.0),
        checks=found.checks,
        verdict=found.verdict,
        settled=found.settled,
    )
    return seal(record)


def _candidate(folder: Folder, pairs: CandidatePairs) -> CandidateReport:
    assessment, counting = pairs.assess(), pairs.labels()
    labels = [counting[pair.request.key] for pair in pairs.differing if pair.request.key in counting]
    by_person = sum(label.by == PERSON for label in labels)
    by_judge = len(labels) - by_person
    checks = [*assessment.checks(), *_trust_check(folder, pairs, is_relied_on=by_judge > 0)]
    trade, behaviour = _trade(assessment, checks), assessment.behaviour
    advice, command = _next_step(folder, pairs, assessment, trade)
    return CandidateReport(
        version=pairs.version,
        verdict=overall(checks),
        checks=checks,
        settled=assessment.settled,
        pairs=len(pairs),
        clusters=pairs.clusters,
        differing=len(pairs.differing),
        waiting=len(pairs.differing) - len(labels),
        labels={"judge": by_judge, PERSON: by_person},
        better=sum((label.loss or 0) < 0 for label in labels),
        worse=sum((label.loss or 0) > 0 for label in labels),
        changes=list(map(str, behaviour.changes)) if isinstance(behaviour, TraitShares) else [],
        trade=trade,
        notes=list(_notes(folder, pairs)),
        advice=advice,
        command=command,
        record=str(_record_path(folder, pairs.version)),
    )


def _record_path(folder: Folder, version: Subject) -> Path:
    return folder.path / f"{quote(version.name, safe='')}.record.json"


def _trust_check(folder: Folder, pairs: CandidatePairs, is_relied_on: bool) -> Iterator[CheckResult]:
    if folder.setup.judge and folder.labels[folder.setup.judge, pairs.version.name]:
        trust = judge_trust(folder)
        tests = trust.caught + trust.missed
        yield CheckResult(
            name=JUDGE_TRUST,
            verdict=Verdict.PASS if trust.is_earned else Verdict.INCONCLUSIVE,
            scale="level",
            estimate=trust.caught / tests if tests else None,
            candidate=trust.caught / tests if tests else None,
            counts={"candidate": tests},
            enforced=is_relied_on,
            detail=f"{trust.objection}, so its labels do not count" if trust.objection else "",
        )


def _trade(assessment: Assessment, checks: list[CheckResult]) -> dict[str, float]:
    """Each limit leaves the room above the measured level that the policy leaves above the baseline's."""
    unpassed = [check for check in checks if check.enforced and check.verdict is not Verdict.PASS]
    if not all(map(is_trade, unpassed)):
        return {}
    room = {name: 1 + getattr(assessment.policy.checks, name).max_increase for name in TRADED}
    return {one.name: ceil(((1 + (one.estimate or 0)) * room[one.name] - 1) * 20) / 20 for one in unpassed}


def _next_step(
    folder: Folder, pairs: CandidatePairs, assessment: Assessment, trade: dict[str, float]
) -> tuple[str, str]:
    setup, name = folder.setup, pairs.version.name
    if assessment.verdict is Verdict.PASS or trade:
        limits = {check: {"max_increase": limit} for check, limit in trade.items()}
        changes = overlay(setup.changes, {"checks": limits}) if limits else setup.changes
        policy = ["--policy", msgspec.json.encode(changes).decode()] if changes else []
        advice = (
            f"Everything else passes. To accept the {' and the '.join(trade)}:" if trade else "To release it:"
        )
        return advice, shlex.join(["litecanary", "start", setup.alias, name, *policy])
    if assessment.is_rejected:
        return f"{setup.alias} goes on serving {setup.baseline.name}. Read the answers that differ.", ""
    if assessment.wanted_labels and (waiting := len(pairs.waiting())):
        advice = f"Labels are missing on {counted(waiting, 'pair')}. Pass --judge FILE, or choose by hand:"
        return advice, shlex.join(["litecanary", "review", str(folder.path)])
    if not assessment.open_measures:
        return "More pairs will not settle it: see the notes on its checks.", ""
    if pairs.clusters < len(setup.order):
        return "Run `compare` again to replay more requests, with a higher cap if that stopped it.", ""
    return "It takes more requests. Add them, and run the same `compare` again: it keeps this work.", ""


def _notes(folder: Folder, pairs: CandidatePairs) -> Iterator[str]:
    if away := pairs.turned_away:
        yield f"The gateway turned away {counted(len(away), 'request')}, as with {away[0].error}"
    for name in (folder.setup.baseline.name, pairs.version.name):
        errors = Counter(
            one.error for one in folder.answers[name].values() if one.error and not one.turned_away
        )
        if errors:
            yield f"{name} failed {counted(errors.total(), 'call')}, as with {errors.most_common(1)[0][0]}"
    judged = folder.labels[folder.setup.judge or "", pairs.version.name].values()
    if unread := [label for label in judged if label.loss is None]:
        yield f"The judge gave no verdict on {counted(len(unread), 'pair')}; {brief(unread[0].note, 200)}"


def _rank(found: CandidateReport) -> tuple[int, float, float]:
    """By the verdict, then by the estimate of quality to the nearest point, then by cost."""
    estimates = {check.name: check.estimate or 0.0 for check in found.checks}
    standing = {Verdict.PASS: 0, Verdict.INCONCLUSIVE: 2, Verdict.BLOCK: 3}[found.verdict]
    return 1 if found.trade else standing, -round(estimates.get(QUALITY, 0), 2), estimates.get("cost", 0)
