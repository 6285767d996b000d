"""Whether a candidate's release records allow it to start, and which exceptions are still open."""

import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal

from msgspec import Struct

from litecanary.common.durations import format_time
from litecanary.errors import Forbidden
from litecanary.lifecycle.release_records import COMPLETE, SHORT, Approval, PublishedRecord, Waiver
from litecanary.lifecycle.trades import accepted_trade
from litecanary.models.actor import UNVERIFIED
from litecanary.models.alias import AliasSettings, AliasState, PendingEvaluation
from litecanary.models.check_result import Verdict
from litecanary.models.history import who
from litecanary.models.rollout import Admission
from litecanary.models.version import ResolvedVersion


class OpenException(Struct, frozen=True):
    alias: str
    kind: Literal["waiver", "expired_waiver", "owed_evaluation"]
    version: str
    owner: str
    reason: str
    at: float  # when the waiver expires, or when the version went live
    checks: tuple[str, ...] = ()
    record: str = ""

    def line(self) -> str:
        if self.kind == "owed_evaluation":
            owed = f"owes an evaluation since {format_time(self.at)}"
        else:
            ends = "until" if self.kind == "waiver" else "that EXPIRED"
            waived = f"{', '.join(self.checks)} in record {self.record[:SHORT]}"
            owed = f"has a waiver of {waived} {ends} {format_time(self.at)}"
        name, mark, _ = self.owner.partition(UNVERIFIED)
        return f"{self.alias}: {self.version} {owed} ({who(name)}{mark}: {self.reason})"


def admit(
    *,
    alias: str,
    settings: AliasSettings,
    baseline: ResolvedVersion,
    candidate: ResolvedVersion,
    published_records: Iterable[PublishedRecord],
    emergency: bool,
    now: float,
    limits: Mapping[str, float] = {},
) -> Admission:
    """The grounds on which the candidate may take traffic; Forbidden if there are none.

    `limits` are the rollout's on cost and latency. Where there are approvers, only they accept a trade.
    """
    hashes = (candidate.hash, candidate.partial_hash)
    own = [_sound(one) for one in published_records if one.alias == alias and one.candidate in hashes]
    own = [one for one in own if _is_about(one, one.candidate, candidate)]
    current = [one for one in own if _is_about(one, one.record.baseline.hash, baseline)]
    if not current:
        return _without_record(alias, settings, baseline, candidate, own, emergency)

    # Every BLOCK counts: otherwise one could evaluate again and again until a run passed.
    current.sort(key=lambda one: one.publication.at)
    trades = {one.hash: accepted_trade(one.record, {} if settings.approvers else limits) for one in current}
    blocks = [one for one in current if one.record.verdict == Verdict.BLOCK and not trades[one.hash]]
    waived = [_waived(one, settings, now) for one in blocks]
    newest = current[-1]
    if newest.record.verdict == Verdict.INCONCLUSIVE and not trades[newest.hash]:
        approval = next((one for one in newest.approvals if not objection(newest, one, settings)), None)
        if approval is None:
            return _unapproved(newest, settings, emergency)
        if not waived:
            return Admission("approved", newest.hash, f"approved by {approval.by}: {approval.reason}")
    return waived[-1] if waived else Admission("passed", newest.hash, trades[newest.hash])


def objection(published: PublishedRecord, approval: Approval, settings: AliasSettings) -> str | None:
    """Why this person's approval or waiver does not count."""
    person, short = approval.by, published.record.short
    if person.casefold() == published.record.author.casefold():
        return f"{person} is the author of record {short}: it takes a second person"
    publishers = published.publication.by.removesuffix(UNVERIFIED), published.publication.person
    if person.casefold() in map(str.casefold, publishers):
        return f"{person} published record {short}: it takes a second person's own login"
    if isinstance(approval, Waiver) and person not in settings.approvers:
        return f"{person} may not waive for {published.alias}: {_approvers(settings)}"
    # The examples that are missing might have blocked, so this takes an approver, as a waiver does.
    if _is_partial(published) and person not in settings.approvers:
        return f"record {short} is of an incomplete run: {_finish_or_ask(settings)}"
    return None


def open_exceptions(
    states: Iterable[AliasState],
    published_records: Sequence[PublishedRecord],
    settings: Mapping[str, AliasSettings],
    now: float,
) -> list[OpenException]:
    found: list[OpenException] = []
    for state in states:
        own = [one for one in published_records if one.alias == state.alias]
        rules = settings.get(state.alias, AliasSettings())
        found += _owed_evaluations(state, own, rules)
        for published in own:
            if published.waivers and not published.damage:
                found += _open_waivers(state, published, rules, now)
    return found


def _is_about(published: PublishedRecord, recorded: str, arm: ResolvedVersion) -> bool:
    return recorded == arm.hash or (recorded == arm.partial_hash and not published.partial_candidate)


def _sound(published: PublishedRecord) -> PublishedRecord:
    # Skipping it would let an edit turn a BLOCK into no record at all.
    if published.damage:
        raise Forbidden(
            f"record {published.hash[:SHORT]} of {published.alias} cannot be trusted ({published.damage}): "
            "have a Redis administrator publish the original again"
        )
    return published


def _without_record(
    alias: str,
    settings: AliasSettings,
    baseline: ResolvedVersion,
    candidate: ResolvedVersion,
    stale: list[PublishedRecord],
    emergency: bool,
) -> Admission:
    lack = f"no release record (offline evaluation) for the current {candidate.name} and {baseline.name}"
    if stale:
        record = max(stale, key=lambda one: one.publication.at).record
        lack += f" (record {record.short}, {record.verdict}, is against another baseline)"
    if emergency:
        return Admission("emergency", note=lack)
    if settings.require_gate:
        raise Forbidden(f"{alias} requires the gate, and there is {lack}: run `litecanary gate --publish`")
    return Admission("ungated", note=lack)


def _unapproved(published: PublishedRecord, settings: AliasSettings, emergency: bool) -> Admission:
    record = published.record
    cause = f"record {record.short} is INCONCLUSIVE on {', '.join(record.checks_at(Verdict.INCONCLUSIVE))}"
    if emergency:
        return Admission("emergency", record.hash, f"{cause}, and was not approved")
    if _is_partial(published):
        raise Forbidden(f"{cause}: {_finish_or_ask(settings)}")
    raise Forbidden(
        f"{cause}: someone other than {record.author} must run "
        f"`litecanary approve {shlex.quote(record.alias)} {record.short} --reason ...`"
    )


def _is_partial(published: PublishedRecord) -> bool:
    return COMPLETE in published.record.checks_at(Verdict.INCONCLUSIVE)


def _finish_or_ask(settings: AliasSettings) -> str:
    return f"finish the run, or have a listed approver run `litecanary approve` ({_approvers(settings)})"


def _waived(published: PublishedRecord, settings: AliasSettings, now: float) -> Admission:
    record = published.record
    longest = _longest_by_check(one for one in published.waivers if not objection(published, one, settings))
    blocked = record.checks_at(Verdict.BLOCK)
    if unwaived := [name for name in blocked if name not in longest or longest[name].expires_at <= now]:
        lapsed = [longest[name].expires_at for name in unwaived if name in longest]
        waiver = f"its waiver expired {format_time(max(lapsed))}" if lapsed else "has no waiver"
        raise Forbidden(
            f"record {record.short} is BLOCK on {', '.join(unwaived)}, and {waiver}: "
            f"fix {record.candidate.name}, or have an approver run "
            f"`litecanary waive {shlex.quote(record.alias)} {record.short}` ({_approvers(settings)})"
        )
    notes = [
        f"{name} waived by {longest[name].by} until {format_time(longest[name].expires_at)}, "
        f"owner {longest[name].owner}: {longest[name].reason}"
        for name in blocked
    ]
    return Admission("waived", record.hash, "; ".join(notes))


def _longest_by_check(waivers: Iterable[Waiver]) -> dict[str, Waiver]:
    return {name: one for one in sorted(waivers, key=lambda one: one.expires_at) for name in one.checks}


def _approvers(settings: AliasSettings) -> str:
    if not settings.approvers:
        return "the alias lists no approvers; `litecanary apply` sets them"
    return f"the approvers are {', '.join(settings.approvers)}"


def _owed_evaluations(
    state: AliasState, published_records: list[PublishedRecord], settings: AliasSettings
) -> Iterator[OpenException]:
    for pending in {pending.hash: pending for pending in reversed(state.pending_evaluations)}.values():
        if not any(_settles(published, pending, settings) for published in published_records):
            yield OpenException(
                state.alias, "owed_evaluation", pending.version, pending.by, pending.reason, pending.at
            )


def _settles(published: PublishedRecord, pending: PendingEvaluation, settings: AliasSettings) -> bool:
    # A pinned version is the baseline, and a comparison with itself says nothing.
    if (
        pending.hash not in (published.candidate, published.partial_candidate)
        or published.damage
        or published.record.baseline.hash == published.candidate
    ):
        return False
    # A record from before the emergency did not admit the version, so it is not the evaluation that is due.
    approved = (one.at for one in published.approvals if not objection(published, one, settings))
    return (
        max([published.publication.at, *approved]) >= pending.at + 0.001
    )  # a command's time is cut to the ms


def _open_waivers(
    state: AliasState, published: PublishedRecord, settings: AliasSettings, now: float
) -> Iterator[OpenException]:
    arms = [state.baseline, state.live.candidate] if state.live else [state.baseline]
    in_use = any(_is_about(published, published.candidate, arm) for arm in arms)
    longest = _longest_by_check(one for one in published.waivers if not objection(published, one, settings))
    if in_use:  # a waiver is still listed after its approver is taken off the list
        longest = _longest_by_check(published.waivers) | longest
    for waiver in published.waivers:
        checks = tuple(name for name in waiver.checks if longest.get(name) is waiver)
        expired = waiver.expires_at <= now
        if checks and (in_use or not expired):
            yield OpenException(
                state.alias,
                "expired_waiver" if expired else "waiver",
                published.record.candidate.name,
                waiver.owner,
                waiver.reason,
                waiver.expires_at,
                checks,
                published.hash,
            )
