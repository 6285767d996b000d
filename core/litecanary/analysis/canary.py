"""The decisions of one rollout. It has no I/O and no clock: the caller says what happened, and when."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Self

import numpy as np

from litecanary.analysis import decisions, explain
from litecanary.analysis.check_suite import CheckSuite
from litecanary.analysis.checkpoint import pack, unpack
from litecanary.analysis.checks.base import CheckContext
from litecanary.analysis.checks.preconditions import in_outage, rate_over_ceiling
from litecanary.analysis.checks.recheck import shared_outage
from litecanary.analysis.checks.sample_ratio import excess_share
from litecanary.analysis.evidence.evidence import OUTCOMES, Arrival
from litecanary.analysis.observations import Feedback, Outcomes, Pairs
from litecanary.analysis.state import CanaryState
from litecanary.config.policy import Policy
from litecanary.errors import InputError
from litecanary.grading.trust import JudgeTrust
from litecanary.models.answers import TRAIT_BITS, Aspect, Change
from litecanary.models.check_result import CheckResult
from litecanary.models.phase import Phase
from litecanary.models.rollout import OUTAGE, OVER_CEILING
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
        self._suite = CheckSuite(policy, state)
        self._pending: dict[str, list[Arrival]] = {name: [] for name in state.evidence.streams}
        self._pending_rows = 0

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
    def is_rechecking(self) -> bool:
        """Whether it has stepped back from 100% to an even split, to see if the baseline is failing too."""
        recheck = self._state.recheck
        return self.phase in (Phase.RUNNING, Phase.PAUSED) and bool(recheck and recheck.is_running)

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
        if in_outage(context) or (context.recheck and shared_outage(context) is not None):
            return OUTAGE
        return OVER_CEILING if rate_over_ceiling(context) else ""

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
        return not self._suite.blocking(replace(self._context(), excuses_unrescued=True))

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
    def is_near_rollback(self) -> bool:
        """Whether a check is near BLOCK, so that any new outcome may decide."""
        return self._state.takes_evidence and self._state.schedule.close_call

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
        self._flush()
        return self._suite.results()

    @property
    def reason(self) -> str:
        """Why the rollout ended or is held, or what it waits for."""
        state, context = self._state, self._context()
        text = state.cause or ("Paused, with rollback still armed" if state.phase is Phase.PAUSED else "")
        if state.phase is Phase.PAUSED and context.recheck:
            text = explain.rechecking(context.recheck, text, 0)
        notes = explain.unmeasured(context, self._suite.checks)
        if state.phase.live and (share := excess_share(context)):
            notes += f" Note: {share}."
        return f"{text or self._suite.waiting(context)}.{notes}"

    def time_left(self, now: float) -> float | None:
        """Seconds to promotion if things go on as they are, or None where that cannot be said."""
        state = self._state
        if state.phase is not Phase.RUNNING or self.current_stage.kind == "shadow" or state.awaits_approval:
            return None
        if state.is_limited:
            return None
        since = state.began if state.evidence.opened_at is None else state.evidence.opened_at
        return explain.time_left(
            self._context(), self._suite.checks, state.stage, now - since, now - state.entered
        )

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
        self._suite.forget_results()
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
        self._suite.forget_results()

    def decide(self, now: float, *, may_promote: bool = True, only_urgent: bool = False) -> None:
        """Acts on what has been observed. It may change the weight, the stage and the phase.

        A caller with evidence still unread can put a promotion off. One that goes on calling after a
        promotion may see it rolled back, until `window_ends_at`. One that is short of time can pass
        `only_urgent`: then it acts only if the candidate has failed, is near a BLOCK, or has many new rows.
        """
        state = self._state
        if now > state.now and state.takes_evidence:
            state.now = float(now)
        if only_urgent and not state.schedule.is_urgent:
            return
        if now >= state.schedule.due and state.phase.live:
            self._flush()
            decisions.evaluate(self._suite, may_promote)
        elif (ends_at := self.window_ends_at) is not None and now >= min(state.schedule.due, ends_at):
            self._flush()
            decisions.review_promotion(self._suite, ends_at)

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
        if self._state.changes and self._suite.changes_in(self._context()):
            raise InputError("cannot resume: the answers have changed, so accept the change or roll back")
        self._interrupt(now).resume(self.policy)

    def accept(self, now: float) -> list[Aspect]:
        """Accepts the present changes of the answers. Returns the aspects concerned.

        A held rollout goes on. Any other change holds it again.
        """
        state, context = self._interrupt(now), self._context()
        state.permit("accept", Phase.RUNNING, Phase.PAUSED, Phase.HELD)
        check = self._suite.behaviour(context)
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
        self._state.now = max(self._state.now, float(now))
        self._suite.forget_results()
        self._state.schedule.hurry()
        return self._state

    def _flush(self) -> None:
        for stream, arrivals in self._pending.items():
            if arrivals:
                self._state.evidence.add(self.policy, stream, arrivals)
                arrivals.clear()
        self._pending_rows = 0

    def _context(self) -> CheckContext:
        self._flush()
        return self._suite.context()
