"""The state machine of one rollout. It has no I/O and no clock: the caller says what happened, and when."""

import math
from typing import Self

import numpy as np
from msgspec import Struct, field

from litecanary import progress
from litecanary.checks import panel
from litecanary.checks.base import Check, Look
from litecanary.checks.obstacles import in_outage, traffic_obstacle
from litecanary.checks.split import FIRST_ANSWER, mismatch, split_result
from litecanary.durations import format_duration
from litecanary.errors import InputError
from litecanary.evidence.packing import pack, unpack
from litecanary.evidence.record import OUTCOMES, Arrival, Record
from litecanary.observations import Feedback, Outcomes, Pairs
from litecanary.phases import Phase
from litecanary.policy import Policy
from litecanary.verdicts import CheckResult

SHADOW = -1
# Weighing the evidence costs far more than taking in a row, and skipping a look cannot raise the error rates.
# So new rows are weighed at once if the candidate failed or a check is near BLOCK, and otherwise after
LONGEST_WAIT = 1.0  # seconds,
MOST_UNWEIGHED = 100  # rows,
LOOK_GROWTH = 50  # or growth of the candidate's rows by this fraction, whichever is first.
MAX_PENDING = 4096  # rows


class _State(Struct, kw_only=True):
    policy: str
    record: Record
    labelled: bool
    now: float
    began: float
    entered: float  # the stage, put back by time that does not count
    deadline: float
    stage: int
    weight: float
    phase: Phase = Phase.RUNNING
    epoch: int = 0
    approved: list[float] = field(default_factory=list)
    awaits_approval: bool = False
    outage: bool = False
    paused_at: float = 0.0
    known_signals: list[str] = field(default_factory=list)
    cleared: list[str] = field(default_factory=list)
    cause: str = ""  # of a hold or of the end
    requests: list[int] = field(default_factory=lambda: [0, 0])
    looked: float = -math.inf
    wake: float = -math.inf  # the next look is due at this time
    observed: int = 0  # rows about the candidate
    look_after: int = 0  # or at this number of them
    unweighed: int = 0  # rows of any kind


class Canary:
    """Decides a rollout. `labelled` says that labels reached 1% of the alias's requests in the day before."""

    def __init__(self, policy: Policy, now: float, *, labelled: bool = False) -> None:
        stage = SHADOW if policy.shadow else 0
        weight = 0.0 if policy.shadow else policy.stages[0] / 100
        state = _State(
            policy=policy.model_dump_json(),
            record=Record.empty(policy, weight),
            labelled=labelled,
            now=float(now),
            began=float(now),
            entered=float(now),
            deadline=float(now) + policy.max_duration,
            stage=stage,
            weight=weight,
        )
        self._attach(policy, state)

    def _attach(self, policy: Policy, state: _State) -> None:
        self.policy, self._state = policy, state
        self._panels = panel.live_checks(policy, state.record), panel.shadow_checks(policy)
        self._pending: dict[str, list[Arrival]] = {name: [] for name in state.record.ledgers}
        self._pending_rows = 0
        self._results: list[CheckResult] | None = None
        self._slowest: Check | None = None

    def checkpoint(self) -> bytes:
        self._take_in()
        return pack(self._state)

    @classmethod
    def restore(cls, checkpoint: bytes) -> Self:
        canary, state = cls.__new__(cls), unpack(checkpoint, _State)
        canary._attach(Policy.model_validate_json(state.policy), state)
        return canary

    @property
    def weight(self) -> float:
        """The candidate's share of traffic, from 0 to 1."""
        return self._state.weight

    @property
    def phase(self) -> Phase:
        return self._state.phase

    @property
    def stage(self) -> int:
        """An index into the policy's stages, or -1 in the shadow stage."""
        return self._state.stage

    @property
    def awaits_approval(self) -> bool:
        return self._state.awaits_approval

    @property
    def requests(self) -> dict[str, int]:
        return dict(zip(("baseline", "candidate"), self._state.requests, strict=True))

    @property
    def stage_requests(self) -> dict[str, int]:
        """The outcomes since the stage began, or was held or resumed."""
        reading = self._look().outcomes
        baseline, candidate = reading.tally(reading.current)[0]
        return {"baseline": int(baseline), "candidate": int(candidate)}

    @property
    def checks(self) -> list[CheckResult]:
        if self._results is None:
            look = self._look()
            self._results = [check.result(look) for check in self._checks]
            if self.stage != SHADOW:
                self._results.append(split_result(look))
        return list(self._results)

    @property
    def reason(self) -> str:
        """Why the rollout ended or is held, or what it waits for."""
        state, look = self._state, self._look()
        text = state.cause or ("Paused, with rollback still armed" if state.phase is Phase.PAUSED else "")
        return f"{text or self._waiting(look)}.{progress.unmeasured(look, self._checks)}"

    def time_left(self, now: float) -> float | None:
        """Seconds to promotion if things go on as they are, or None where that cannot be said."""
        state = self._state
        if state.phase is not Phase.RUNNING or state.stage == SHADOW or state.awaits_approval:
            return None
        return progress.time_left(
            self._look(), self._checks, state.stage, now - state.began, now - state.entered
        )

    def observe(self, batch: Outcomes | Feedback | Pairs) -> None:
        state = self._state
        stream = batch.name if isinstance(batch, Feedback) else OUTCOMES
        if stream not in self._pending or (isinstance(batch, Feedback) and stream == OUTCOMES):
            raise InputError(
                f"{stream!r} is not one of the policy's signals: {', '.join(self.policy.signals)}"
            )
        if not state.phase.live or not (rows := len(batch)):
            return
        self._results = None
        state.unweighed += rows
        if isinstance(batch, Pairs):
            if state.stage == SHADOW:
                state.record.pairs.add(batch)
                state.wake = -math.inf
            return
        self._pending[stream].append((batch, state.now))
        self._pending_rows += rows
        state.observed += batch.candidates
        state.wake = min(state.wake, state.looked + LONGEST_WAIT)
        failures = False
        if stream == OUTCOMES:
            state.requests[0] += rows - batch.candidates
            state.requests[1] += batch.candidates
            failures = bool(batch.candidates and np.count_nonzero(batch.table[1] * batch.table[2]))
        if failures or state.observed > state.look_after or state.unweighed >= MOST_UNWEIGHED:
            state.wake = -math.inf
        if self._pending_rows > MAX_PENDING:
            self._take_in()

    def decide(self, now: float) -> None:
        """Acts on what has been observed. It may change the weight, the stage and the phase."""
        state = self._state
        if now > state.now:
            state.now = float(now)
        if now >= state.wake and state.phase.live:
            self._weigh()

    def pause(self, now: float) -> None:
        """Keeps the weight and stops the deadline's clock. A breach still rolls back."""
        self._command(now, "pause", Phase.RUNNING)
        self._state.phase, self._state.paused_at = Phase.PAUSED, self._state.now

    def resume(self, now: float) -> None:
        """Goes on after a pause, or extends a held rollout from its last passed weight."""
        self._command(now, "resume", Phase.PAUSED, Phase.HELD)
        state = self._state
        if state.phase is Phase.PAUSED:
            state.deadline += state.now - state.paused_at
        else:
            state.deadline, state.cause = state.now + self.policy.max_duration, ""
            self._enter(state.stage)
        state.phase = Phase.RUNNING

    def advance(self, now: float) -> None:
        """A person's approval of the next marked stage, which still needs its evidence."""
        marked = set(self.policy.approval_before) - set(self._state.approved)
        if self.phase.live and not marked:
            raise InputError("cannot advance: no stage ahead waits for an approval")
        self._command(now, "advance", Phase.RUNNING)
        self._state.approved.append(min(marked))
        self.decide(now)

    def hold(self, now: float, reason: str) -> None:
        """Goes back to the first stage's weight until a person resumes."""
        self._command(now, "hold", Phase.RUNNING, Phase.PAUSED, Phase.HELD)
        self._hold(reason.rstrip("."))

    def mark_lost(self, since: float, until: float) -> None:
        """Outcomes in this stretch may be missing. It can still block, but cannot support promotion."""
        self._take_in()
        for ledger in self._state.record.ledgers.values():
            ledger.mark_lost(since, max(until, math.nextafter(since, math.inf)))
        self._results, self._state.wake = None, -math.inf

    def _command(self, now: float, action: str, *allowed: Phase) -> None:
        state = self._state
        if state.phase not in allowed:
            raise InputError(f"cannot {action}: the rollout is {state.phase.replace('_', ' ')}")
        state.now, state.wake, state.awaits_approval = max(state.now, float(now)), -math.inf, False

    @property
    def _checks(self) -> list[Check]:
        return self._panels[self._state.stage == SHADOW]

    def _take_in(self) -> None:
        for stream, arrivals in self._pending.items():
            if arrivals:
                self._state.record.add(self.policy, stream, arrivals)
                arrivals.clear()
        self._pending_rows = 0

    def _look(self) -> Look:
        self._take_in()
        state, stages = self._state, self.policy.stages
        step = stages[min(state.stage + 1, len(stages) - 1)] / 100
        cells = state.record.ledgers[OUTCOMES].cells
        weight = float(cells.weight[cells.used - 1])  # after the end, the one at which it ended
        look = Look(self.policy, state.record, state.now, weight, step, cleared=state.cleared)
        look.awaited = panel.awaited_signals(look, state.known_signals, state.labelled)
        return look

    def _weigh(self) -> None:
        state = self._state
        self._take_in()
        for ledger in state.record.ledgers.values():
            ledger.cells.pull_back(state.now)
        look = self._look()
        if state.outage and state.unweighed and state.phase is Phase.RUNNING:
            state.entered += state.now - state.looked
            state.deadline += state.now - state.looked
        state.outage, state.awaits_approval = in_outage(look), False
        state.looked, state.wake, state.unweighed = state.now, math.inf, 0
        state.known_signals = panel.known_signals(look, state.known_signals)
        self._results = None
        for check in self._checks:
            if check.mode == "enforce" and check.breach(look):
                self._end(Phase.ROLLED_BACK, progress.rolled_back(look, check, state.requests[1]))
                return
        state.look_after = state.observed + (0 if look.close_call else state.observed // LOOK_GROWTH)
        if state.phase is Phase.RUNNING:
            self._run(look)

    def _run(self, look: Look) -> None:
        state, policy = self._state, self.policy
        ripe = state.entered + policy.min_stage_time
        if state.stage != SHADOW and (fault := mismatch(look, certain=True)):
            self._hold(f"Held because the split is wrong: {fault}")
            return
        if state.now >= ripe and not self._doubted(look) and not traffic_obstacle(look, self._checks):
            following = policy.stages[state.stage + 1 :][:1]
            state.awaits_approval = any(
                s in policy.approval_before and s not in state.approved for s in following
            )
            if not state.awaits_approval:
                state.cleared = [check.name for check in self._checks if check.in_force(look)]
                self._pass_stage()
                return
        if state.now >= state.deadline:
            self._hold(
                f"Held at the deadline of {format_duration(policy.max_duration)}. {self._waiting(look)}"
            )
            return
        state.wake = min(state.deadline, ripe if ripe > state.now else self._next_settling(look))

    def _next_settling(self, look: Look) -> float:
        """When evidence that is there already becomes readable."""
        waits = np.array((self.policy.feedback_delay, FIRST_ANSWER))[:, None]
        due = look.outcomes.cells.newest + waits
        soonest = float(due.min(where=due > look.now, initial=math.inf))
        return min(soonest, *(reading.next_settling() for reading in look.readings.values()))

    def _doubted(self, look: Look) -> bool:
        if look.weight == 1:
            return False
        # The check that held things up last time most likely does so again, and spares testing the others.
        for check in sorted(self._checks, key=lambda check: check is not self._slowest):
            if check.in_force(look) and (check.doubt(look) or check.hindrance(look)):
                self._slowest = check
                return True
        return False

    def _waiting(self, look: Look) -> str:
        state = self._state
        if state.awaits_approval:
            return f"Every check has passed; waiting for a person to approve the step to {look.step * 100:g}%"
        remaining = state.entered + self.policy.min_stage_time - state.now
        return traffic_obstacle(look, self._checks) or progress.waiting(look, self.checks, remaining)

    def _pass_stage(self) -> None:
        state, last = self._state, len(self.policy.stages) - 1
        if state.stage < last:
            self._enter(state.stage + 1)
            if state.stage < last or self.policy.min_stage_time:
                return
        self._end(Phase.PROMOTED, progress.promoted(sum(state.requests), state.now - state.began))

    def _enter(self, stage: int) -> None:
        self._state.stage, self._state.entered = stage, self._state.now
        self._set_weight(0.0 if stage == SHADOW else self.policy.stages[stage] / 100)

    def _set_weight(self, weight: float) -> None:
        state = self._state
        self._take_in()
        state.weight, state.epoch, state.wake, self._results = weight, state.epoch + 1, -math.inf, None
        for ledger in state.record.ledgers.values():
            ledger.begin_epoch(state.now, weight, state.epoch)

    def _hold(self, cause: str) -> None:
        state = self._state
        state.phase, state.cause, state.awaits_approval = Phase.HELD, cause, False
        if state.stage > 0 and state.weight != self.policy.stages[0] / 100:
            self._set_weight(self.policy.stages[0] / 100)

    def _end(self, phase: Phase, cause: str) -> None:
        state = self._state
        state.phase, state.cause, state.wake = phase, cause, math.inf
        state.weight = float(phase is Phase.PROMOTED)
