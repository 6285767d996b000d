"""The decisions of one rollout. It has no I/O and no clock: the caller says what happened, and when."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Self

import numpy as np

from litecanary.analysis import explain
from litecanary.analysis.checkpoint import pack, unpack
from litecanary.analysis.checks import factory
from litecanary.analysis.checks.base import Check, CheckContext
from litecanary.analysis.checks.behaviour import BehaviourCheck, Shares
from litecanary.analysis.checks.bill import BillCheck
from litecanary.analysis.checks.errors import ErrorsCheck
from litecanary.analysis.checks.malformed import doubtful_sessions
from litecanary.analysis.checks.preconditions import (
    batch_began_in_stage,
    in_outage,
    labels_in_transit,
    missing_requests,
    next_change,
    rate_over_ceiling,
    traffic_obstacle,
)
from litecanary.analysis.checks.promoted import is_still_failing
from litecanary.analysis.checks.sample_ratio import excess_share, mismatch, split_result
from litecanary.analysis.evidence.evidence import OUTCOMES, Arrival
from litecanary.analysis.observations import Feedback, Outcomes, Pairs
from litecanary.analysis.state import CanaryState
from litecanary.config.policy import Policy
from litecanary.errors import InputError
from litecanary.grading.trust import JudgeTrust
from litecanary.models.answers import TRAIT_BITS, Aspect, Change
from litecanary.models.check_result import CheckResult
from litecanary.models.phase import Phase
from litecanary.models.rollout import OUTAGE, OVER_CEILING, UNTRUSTED_JUDGE
from litecanary.models.stage import Stage

MAX_PENDING = 4096  # rows that wait to be taken in together


class Canary:
    """Decides one rollout: `observe` its evidence, call `decide`, and read `weight` and `phase`.

    Times are seconds. `labelled` says that labels reached 1% of the alias's requests in the day before.
    `settled` names the checks that a comparison on pairs has passed. They need no proof, and can still block.
    """

    def __init__(
        self, policy: Policy, now: float, *, labelled: bool = False, settled: Iterable[str] = ()
    ) -> None:
        if not math.isfinite(now):
            raise InputError(f"now should be a time in seconds, not {now}")
        self._attach(policy, CanaryState.start(policy, float(now), labelled=labelled))
        self._state.settled = list(settled)

    def _attach(self, policy: Policy, state: CanaryState) -> None:
        if policy.first_stages:  # two bodies of evidence can each roll back, so they share the error rate
            policy = policy.model_copy(update={"false_rollback": policy.false_rollback / 2})
        self.policy, self._state = policy, state
        self._live_checks, self._shadow_checks = factory.live_checks(policy), factory.shadow_checks(policy)
        self._pending: dict[str, list[Arrival]] = {name: [] for name in state.evidence.streams}
        self._pending_rows = 0
        self._results: list[CheckResult] | None = None
        self._slowest: Check | None = None

    def checkpoint(self) -> bytes:
        """The whole state, with the policy, for `restore`."""
        self._flush()
        return pack(self._state)

    @classmethod
    def restore(cls, checkpoint: bytes) -> Self:
        """Loads a checkpoint of this release or an earlier one."""
        canary, state = cls.__new__(cls), unpack(checkpoint, CanaryState)
        state.evidence.keep_current_metrics()
        canary._attach(Policy.model_validate_json(state.policy), state)
        return canary

    @property
    def weight(self) -> float:
        """The candidate's share of traffic, from 0 to 1."""
        return self._state.weight

    @property
    def phase(self) -> Phase:
        """Running, paused, held, promoted or rolled back. It compares equal to its name in lower case."""
        return self._state.phase

    @property
    def stage(self) -> int:
        """An index into the policy's stages, or -1 in the shadow stage."""
        return self._state.stage

    @property
    def first_stage(self) -> int | None:
        """An index into the policy's first stages, until the other callers join at stage 0."""
        return self._state.first_stage

    @property
    def current_stage(self) -> Stage:
        return self._state.current_stage

    @property
    def awaits_approval(self) -> bool:
        return self._state.awaits_approval

    @property
    def approvals_ahead(self) -> list[float]:
        """The stages that a person has yet to approve."""
        return sorted(set(self.policy.approval_before) - set(self._state.approved))

    @property
    def deadline(self) -> float | None:
        """When it will be held unless it has ended. None while that clock is stopped."""
        return self._state.deadline if self.phase is Phase.RUNNING else None

    @property
    def obstacle(self) -> str:
        """Names the failures that keep a running rollout from advancing, if any do."""
        if self.phase is not Phase.RUNNING:
            return ""
        context = self._context()
        return OUTAGE if in_outage(context) else OVER_CEILING if rate_over_ceiling(context) else ""

    @property
    def window_ends_at(self) -> float | None:
        """Until when a promotion can be rolled back. None before it, and once it is final or undone."""
        promoted_at = self._state.promoted_at
        return None if promoted_at is None else promoted_at + self.policy.rollback_window

    @property
    def is_rollback_doubtful(self) -> bool:
        """Whether a promotion was rolled back for failed calls that the previous version never tried.

        An outage of both versions looks the same. A caller that can compare them may `reinstate` it.
        """
        if self.phase is not Phase.ROLLED_BACK or not self._state.evidence.is_promoted:
            return False
        return not self._blocking(replace(self._context(), excuses_unrescued=True))

    @property
    def changes(self) -> list[Change]:
        """The changes of the answers for which the rollout is held, if it is."""
        return list(self._state.changes)

    @property
    def held_by(self) -> str:
        """The check on the bill for which the rollout is held, if it is."""
        return self._state.held_by

    def change_shown_by(self, traits: int, characters: int) -> Change | None:
        """The first of `changes` of which a candidate's answer is an example."""
        bits = int(self._state.evidence.lengths.bits(np.array(traits), np.array(characters)))
        shown = (one for one in self.changes if bool(bits & TRAIT_BITS[one.trait]) == one.is_more_common)
        return next(shown, None)

    @property
    def requests(self) -> dict[str, int]:
        """The outcomes observed so far, under "baseline" and "candidate"."""
        return dict(zip(("baseline", "candidate"), self._state.requests, strict=True))

    @property
    def stage_requests(self) -> dict[str, int]:
        """The outcomes since the stage began, or was held or resumed."""
        view = self._context().outcomes
        baseline, candidate = view.tally(view.current)[0]
        return {"baseline": int(baseline), "candidate": int(candidate)}

    @property
    def checks(self) -> list[CheckResult]:
        """Each check's verdict, estimate, interval and limit, on the evidence so far."""
        if self._results is None:
            context = self._context()
            self._results = [check.result(context) for check in self._checks if check.applies(context)]
            if context.stage.kind != "shadow":
                self._results.append(split_result(context))
        return list(self._results)

    @property
    def reason(self) -> str:
        """Why the rollout ended or is held, or what it waits for."""
        state, context = self._state, self._context()
        text = state.cause or ("Paused, with rollback still armed" if state.phase is Phase.PAUSED else "")
        notes = explain.unmeasured(context, self._checks)
        if state.phase.live and (share := excess_share(context)):
            notes += f" Note: {share}."
        return f"{text or self._waiting(context)}.{notes}"

    def time_left(self, now: float) -> float | None:
        """Seconds to promotion if things go on as they are, or None where that cannot be said."""
        state = self._state
        if state.phase is not Phase.RUNNING or self.current_stage.kind == "shadow" or state.awaits_approval:
            return None
        if state.is_limited:
            return None
        since = state.began if state.evidence.opened_at is None else state.evidence.opened_at
        return explain.time_left(self._context(), self._checks, state.stage, now - since, now - state.entered)

    def observe(self, batch: Outcomes | Feedback | Pairs) -> None:
        """Adds a batch to the evidence. The weight and the phase change only in `decide`."""
        state, stream = self._state, OUTCOMES
        if isinstance(batch, Feedback) and (
            (stream := batch.name) == OUTCOMES or stream not in self._pending
        ):
            raise InputError(
                f"{stream!r} is not one of the policy's signals: {', '.join(self.policy.signals)}"
            )
        if not state.takes_evidence or not (rows := len(batch)):
            return
        self._results = None
        if isinstance(batch, Pairs):
            if self.current_stage.kind == "shadow":
                state.evidence.add_pairs(batch)
                state.schedule.note(rows, 0, urgent=True)
            return
        failures = False
        if stream == OUTCOMES:
            state.requests[0] += rows - batch.candidates
            state.requests[1] += batch.candidates
            failures = bool(batch.candidates and np.count_nonzero(batch.table[1] * batch.table[2]))
        state.schedule.note(rows, batch.candidates, urgent=failures)
        self._pending[stream].append((batch, state.now))
        self._pending_rows += rows
        if self._pending_rows > MAX_PENDING:
            self._flush()

    def observe_judge(self, results: JudgeTrust) -> None:
        """Adds tests of the judge, and its agreement with people. Its labels support no PASS before."""
        self._state.judge_trust += results
        self._state.schedule.hurry()
        self._results = None

    def decide(self, now: float, *, may_promote: bool = True) -> None:
        """Acts on what has been observed. It may change the weight, the stage and the phase.

        A caller with evidence still unread can put a promotion off. One that goes on calling after a
        promotion may see it rolled back, until `window_ends_at`.
        """
        state = self._state
        if now > state.now and state.takes_evidence:
            state.now = float(now)
        if now >= state.schedule.due and state.phase.live:
            self._evaluate(may_promote)
        elif (ends_at := self.window_ends_at) is not None and now >= min(state.schedule.due, ends_at):
            self._review_promotion(ends_at)

    def promote(self, now: float) -> None:
        """Promotes now, whatever the evidence. What comes later can still roll it back."""
        state = self._interrupt(now)
        state.permit("promote", Phase.RUNNING, Phase.PAUSED, Phase.HELD)
        state.cleared = []
        state.promote(self.policy, "Promoted by a person")

    def reinstate(self, now: float, ends_at: float) -> None:
        """Withdraws the rollback of a promotion, whose window then goes on until `ends_at`."""
        state = self._interrupt(now)
        state.permit("reinstate", Phase.ROLLED_BACK)
        state.promote(self.policy, "Promoted, and kept through an outage of both versions")
        state.promoted_at = ends_at - self.policy.rollback_window

    def pause(self, now: float) -> None:
        """Keeps the weight and stops the deadline's clock. A BLOCK still rolls back."""
        self._interrupt(now).pause()

    def resume(self, now: float) -> None:
        """Goes on after a pause, or extends a held rollout from its last passed weight."""
        if self._state.changes and self._changes_in(self._context()):
            raise InputError("cannot resume: the answers have changed, so accept the change or roll back")
        self._interrupt(now).resume(self.policy)

    def accept(self, now: float) -> list[Aspect]:
        """Accepts the present changes of the answers. Returns the aspects concerned.

        A held rollout goes on. Any other change holds it again.
        """
        state, context = self._interrupt(now), self._context()
        state.permit("accept", Phase.RUNNING, Phase.PAUSED, Phase.HELD)
        check = self._behaviour(context)
        if not (changes := state.changes or (check.notable(context) if check else [])):
            raise InputError("cannot accept: the rollout is not waiting on any change of the answers")
        aspects = [aspect for aspect in Aspect if any(change.aspect is aspect for change in changes)]
        state.accepted += aspects
        if state.phase is Phase.HELD:
            state.resume(self.policy)
        return aspects

    def accept_cost(self, now: float) -> str:
        """Accepts the cost that holds the rollout. Returns the check's name."""
        state = self._interrupt(now)
        if not (name := state.held_by):
            raise InputError("cannot accept: the rollout is not held for its cost")
        state.accepted_costs.append(name)
        state.resume(self.policy)
        return name

    def advance(self, now: float) -> None:
        """A person's approval of the next marked stage, which still needs its evidence."""
        self._interrupt(now).approve(self.policy)
        self.decide(now)

    def hold(self, now: float, reason: str) -> None:
        """Goes back to the first stage's weight until a person resumes."""
        self._interrupt(now).hold(self.policy, reason.rstrip("."))

    def mark_lost(self, since: float, until: float) -> None:
        """Outcomes in this stretch may be missing. It can still block, but cannot support promotion."""
        self._interrupt(self._state.now).mark_lost(since, max(until, math.nextafter(since, math.inf)))

    def _interrupt(self, now: float) -> CanaryState:
        self._flush()
        self._state.now, self._results = max(self._state.now, float(now)), None
        self._state.schedule.hurry()
        return self._state

    @property
    def _checks(self) -> list[Check]:
        return self._shadow_checks if self.current_stage.kind == "shadow" else self._live_checks

    def _flush(self) -> None:
        for stream, arrivals in self._pending.items():
            if arrivals:
                self._state.evidence.add(self.policy, stream, arrivals)
                arrivals.clear()
        self._pending_rows = 0

    def _context(self) -> CheckContext:
        self._flush()
        state, stages = self._state, self.policy.stages
        step = stages[0 if state.is_limited else min(state.stage + 1, len(stages) - 1)] / 100
        context = CheckContext(
            self.policy,
            state.evidence,
            state.now,
            state.current_stage,
            step,
            state.entered + self.policy.min_stage_time,
            cleared=state.cleared,
            settled=state.settled,
            is_settling=state.shadow_settles and state.current_stage.kind == "shadow",
            judge_trust=state.judge_trust,
            accepted_costs=state.accepted_costs,
            excuses_errors=state.evidence.is_promoted and not state.failures.has_lasted,
        )
        context.accepted = {*self.policy.checks.behaviour.expected, *state.accepted}
        context.awaited = factory.awaited_signals(context, state.known_signals)
        return context

    def _evaluate(self, may_promote: bool) -> None:
        state, schedule = self._state, self._state.schedule
        self._flush()
        state.evidence.pull_back(state.now)
        if state.in_outage and schedule.unevaluated and state.phase is Phase.RUNNING:
            state.discount(state.now - schedule.evaluated_at)
        if self.current_stage.kind == "full" and not state.served_batch:
            self._time_from_batch()
        context, self._results = self._context(), None
        state.in_outage, state.awaits_approval = in_outage(context), False
        state.known_signals = factory.known_signals(context, state.known_signals)
        if check := self._blocking(context):
            state.end(Phase.ROLLED_BACK, explain.rolled_back(context, check, state.requests[1]))
            return
        if not state.changes and (changes := self._changes_in(context)):
            found = [Change(one.trait, one.gap > 0) for one in changes]
            state.hold_for(found, explain.changed(context, changes, state.requests[1]))
        due = self._run(context, may_promote) if state.phase is Phase.RUNNING else math.inf
        if context.close_call:  # some checks block only on requests that have had time to end
            due = min(due, context.outcomes.next_settling())
        schedule.done(state.now, due, close_call=context.close_call)
        self._results = None

    def _blocking(self, context: CheckContext) -> Check | None:
        armed = (check for check in self._checks if check.mode == "enforce" and check.rolls_back)
        return next((check for check in armed if check.block_reason(context)), None)

    def _review_promotion(self, ends_at: float) -> None:
        """The same tests go on, and they may be read at any time, so the error rate covers this time too."""
        state = self._state
        self._flush()
        state.evidence.pull_back(state.now)
        due = state.failures.note(state.now, is_failing=self._is_failing())
        context, self._results = self._context(), None
        if check := self._blocking(context):
            since = state.now - ends_at + self.policy.rollback_window
            state.end(Phase.ROLLED_BACK, explain.promotion_undone(context, check, since))
        elif state.now >= ends_at:
            state.end(Phase.PROMOTED, state.cause)
        due = min(due, context.outcomes.next_settling()) if context.close_call else due
        state.schedule.done(state.now, due, close_call=context.close_call)

    def _is_failing(self) -> bool:
        context = replace(self._context(), excuses_errors=False)
        errors = (one for one in self._checks if isinstance(one, ErrorsCheck) and one.mode == "enforce")
        return is_still_failing(context) and any(check.block_reason(context) for check in errors)

    def _time_from_batch(self) -> None:
        """Where traffic comes in batches, the last stage's time runs from the start of one."""
        state, context = self._state, self._context()
        if batch_began_in_stage(context):
            state.entered = max(state.entered, state.evidence.activity.resumed_at)
            state.served_batch = not missing_requests(context)

    def _behaviour(self, context: CheckContext) -> BehaviourCheck | None:
        """That check, if it is in force."""
        found = (check for check in self._checks if isinstance(check, BehaviourCheck))
        return next((check for check in found if check.is_enforced(context)), None)

    def _changes_in(self, context: CheckContext) -> list[Shares]:
        changes = check.changes(context) if (check := self._behaviour(context)) else []
        # Labels that are on their way would decide in its place.
        return [] if changes and context.stage.kind == "split" and labels_in_transit(context) else changes

    def _run(self, context: CheckContext, may_promote: bool) -> float:
        """Moves a running rollout on if it can. Returns when to evaluate again if nothing new is observed."""
        state, policy = self._state, self.policy
        stage_ends = context.stage_ends
        if fault := mismatch(context, certain=True):
            state.hold(policy, f"Held because the split is wrong: {fault}")
            return math.inf
        if check := self._over_the_bill(context):
            cause = explain.costs_more(context, check, self.checks, state.requests[1])
            state.hold(policy, cause)
            state.held_by = check.name
            return math.inf
        if sessions := doubtful_sessions(context):
            state.hold(policy, explain.malformed_session(context, sessions[0], state.requests[1]))
            state.evidence.requests.excuse(sessions)  # only a person can resume, and has then been told
            return math.inf
        if policy.judge and state.judge_trust.is_failed:
            state.hold(policy, f"{UNTRUSTED_JUDGE}: {state.judge_trust.objection}")
            return math.inf
        if state.now >= stage_ends and not self._inconclusive(context) and not traffic_obstacle(context):
            state.awaits_approval = state.needs_approval(policy)
            if not state.awaits_approval:
                if may_promote or not self._is_last_step:
                    self._pass_stage(context)
                return -math.inf
        if state.now >= state.deadline:
            waiting = None if state.awaits_approval else self._waiting(context)
            state.hold(policy, explain.at_deadline(context, waiting))
            return math.inf
        return min(state.deadline, stage_ends if stage_ends > state.now else next_change(context))

    def _over_the_bill(self, context: CheckContext) -> Check | None:
        checks = (
            check for check in self._checks if isinstance(check, BillCheck) and context.stage.kind == "split"
        )
        return next(
            (check for check in checks if check.block_reason(context) and check.is_enforced(context)), None
        )

    def _inconclusive(self, context: CheckContext) -> bool:
        if context.stage.kind == "full":
            return False
        # The check that held things up last time most likely does so again, and spares testing the others.
        for check in sorted(self._checks, key=lambda check: check is not self._slowest):
            if (
                check.is_enforced(context)
                and not check.is_settled(context)
                and (check.inconclusive_reason(context) or check.data_problem(context))
            ):
                self._slowest = check
                return True
        return False

    def _waiting(self, context: CheckContext) -> str:
        state = self._state
        if state.awaits_approval:
            return (
                f"Every check has passed; waiting for a person to approve the step to {context.step * 100:g}%"
            )
        remaining = context.stage_ends - state.now
        return traffic_obstacle(context) or explain.waiting(context, self.checks, remaining)

    @property
    def _is_last_step(self) -> bool:
        """With no stage time, the stage at 100% is over as soon as it begins."""
        return self._state.stage >= len(self.policy.stages) - (1 if self.policy.min_stage_time else 2)

    def _pass_stage(self, context: CheckContext) -> None:
        state, promotes = self._state, self._is_last_step
        if context.is_settling:
            state.settled = sorted({*state.settled, *factory.settled_in_shadow(context, self._checks)})
        if state.is_limited:
            state.pass_first_stage(self.policy)
            return
        if state.stage < len(self.policy.stages) - 1:
            state.cleared = [check.name for check in self._checks if check.is_enforced(context)]
            state.enter(self.policy, state.stage + 1)
        if not promotes:
            return
        state.promote(self.policy, explain.promoted(state.requests[1], state.now - state.began))
