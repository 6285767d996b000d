"""One alias in the controller's memory: its state, its Canary, and what has yet to be saved."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import structlog
from msgspec.structs import replace

from litecanary.analysis.canary import Canary
from litecanary.config.capabilities import needs_of
from litecanary.errors import StoreError
from litecanary.lifecycle import actions, health_review, rollback_window
from litecanary.lifecycle.health import latest_failures
from litecanary.models.alias import AliasState
from litecanary.models.check_result import UNMEASURED, CheckResult, Verdict
from litecanary.models.fleet import Fleet
from litecanary.models.health import ERRORS
from litecanary.models.history import Event, Transition
from litecanary.models.phase import Phase
from litecanary.models.rollout import Rollout
from litecanary.models.timeline import Timeline
from litecanary.reporting.failures import failures_behind
from litecanary.store.commit import Commit
from litecanary.store.failed_requests import MAX_FAILURES, BadRequest, keep_failures
from litecanary.store.leadership import keep_evidence
from litecanary.store.rollouts import archive_timeline, keep_timeline

CONTROLLER = "controller"
EXAMPLES = 200  # of the candidate's latest answers, among which `failures` gets those that show a change

log = structlog.get_logger()


@dataclass
class AliasRuntime:
    state: AliasState
    canary: Canary | None = None  # while a rollout is live, or its promotion is not final
    timeline: Timeline = field(default_factory=Timeline)
    saved_revision: int = 0
    changed: bool = False  # since it was saved
    fresh_evidence: bool = False  # since its status was refreshed
    refreshed_at: float = 0.0
    decided_at: float = 0.0
    start_expired_at: float = 0.0  # when a start was last refused for its age
    transitions: list[Transition] = field(default_factory=list)
    failures: deque[BadRequest] = field(default_factory=lambda: deque(maxlen=MAX_FAILURES))
    # Each with its traits and its characters.
    latest_answers: deque[tuple[BadRequest, int, int]] = field(default_factory=lambda: deque(maxlen=EXAMPLES))
    _timeline_changed: bool = False
    _replaced_timelines: list[Timeline] = field(default_factory=list)

    @classmethod
    def load(
        cls, state: AliasState, checkpoint: bytes | None, timeline: Timeline, now: float
    ) -> "AliasRuntime":
        runtime = cls(state, timeline=timeline, saved_revision=state.revision)
        if rollout := state.measured:
            with runtime.isolate_faults(now):
                runtime.canary = Canary.restore(checkpoint or b"")
                if rollout.phase is Phase.PAUSED and runtime.canary.phase is Phase.RUNNING:
                    runtime.canary.pause(now)  # the CLI paused it while no controller ran
        return runtime

    @contextmanager
    def isolate_faults(self, now: float) -> Iterator[None]:
        """A fault in one rollout's evidence ends that rollout. Raised, it would stop every controller."""
        try:
            yield
        except StoreError:
            raise
        except Exception:
            log.exception("cannot use a rollout's evidence", alias=self.state.alias)
            self.canary = None
            if self.state.live:
                self.end(Phase.ROLLED_BACK, "its evidence is unusable: see the controller's log", now)

    @property
    def urgent(self) -> bool:
        return self.state.revision != self.saved_revision

    def decide(self, now: float, *, may_promote: bool, only_urgent: bool = False) -> None:
        if not only_urgent:
            self.decided_at = now
        if self.canary:
            self.canary.decide(now, may_promote=may_promote, only_urgent=only_urgent)
            if self.state.window:
                self._note_verdict(now)
            elif step := self.step_taken():
                why = self._why_advanced() if step is Event.ADVANCED else ""
                self.sync_route(step, now, reason=why + self.canary.reason)

    def _why_advanced(self) -> str:
        canary, rollout = self.canary, self.state.rollout
        assert canary and rollout
        if canary.current_stage.kind != "full":
            return "The checks passed for this step. "
        return "The even split did not show the candidate at fault. " if canary.stage == rollout.stage else ""

    def _note_verdict(self, now: float) -> None:
        """`review_window` acts on it, once the previous version is known to be there."""
        canary, rollout = self.canary, self.state.rollout
        assert canary and rollout and rollout.window
        if rollout.window.verdict or canary.phase is not Phase.ROLLED_BACK:
            return
        if canary.is_rollback_doubtful:
            cause, policy = next(check for check in canary.checks if check.name == ERRORS), canary.policy
            ceiling = policy.checks.errors.ceiling
            rollback_window.begin_probe(rollout.window, cause, ceiling, policy.false_rollback, now)
            canary.reinstate(now, rollout.window.ends_at)  # so that late labels count meanwhile
            self.changed = True
        else:
            self.refresh_status(now)
            rollout.window.verdict = canary.reason + failures_behind(rollout)

    def open_window(self, now: float) -> None:
        """For a rollout that has just been promoted, by its checks or by a person."""
        if canary := self.canary:
            with self.isolate_faults(now):
                if canary.phase.live:
                    canary.promote(now)
                if canary.window_ends_at is not None:
                    rollback_window.begin(self.state, canary.window_ends_at, canary.policy.holdback / 100)

    def review_window(self, fleet: Fleet, now: float) -> None:
        if self.canary and (window := self.state.window) and rollback_window.both_fail(self.state, now):
            with self.isolate_faults(now):
                if self.canary.phase is Phase.ROLLED_BACK:
                    self.canary.reinstate(now, window.ends_at)
                window.verdict = window.obstacle = ""
                self.refresh_status(now)
        if transition := rollback_window.review(self.state, fleet, CONTROLLER, now):
            self.record([transition])
        self.changed |= self.urgent

    def step_taken(self) -> Event | None:
        """What the Canary has done that the route does not show yet."""
        canary, rollout = self.canary, self.state.rollout
        assert canary and rollout
        if canary.phase is not rollout.phase:
            return Event.entering(canary.phase)
        if canary.changes and not rollout.changed_aspects:  # it was held already, for something else
            return Event.HELD
        if (canary.stage, canary.first_stage) != (rollout.stage, rollout.first_stage):
            return Event.ADVANCED
        if canary.weight != rollout.weight:
            return Event.STEPPED_BACK if canary.is_rechecking else Event.ADVANCED
        return Event.AWAITING_APPROVAL if canary.awaits_approval and not rollout.awaits_approval else None

    def sync_route(self, event: Event, now: float, by: str = CONTROLLER, reason: str = "") -> Transition:
        """Brings the route in line with the Canary, and records the step."""
        canary, rollout = self.canary, self.state.rollout
        assert canary and rollout
        rollout.phase, rollout.stage, rollout.weight = canary.phase, canary.stage, canary.weight
        rollout.awaits_approval, rollout.needs = (
            canary.awaits_approval,
            needs_of(canary.policy, rollout.baseline.version, rollout.candidate.version),
        )
        rollout.first_stage = canary.first_stage
        rollout.changed_aspects = [change.aspect for change in canary.changes]
        self._keep_examples(canary)
        self.refresh_status(now)
        failures = failures_behind(rollout) if canary.phase is Phase.ROLLED_BACK else ""
        if event is Event.STEPPED_BACK:
            failures = latest_failures(rollout)
        if not canary.phase.live:
            actions.end(self.state, canary.phase, canary.reason + failures, now)
        if canary.phase is Phase.PROMOTED:
            self.open_window(now)
        transition = self.state.transition(event, by, (reason or canary.reason) + failures, now)
        self.record([transition])
        return transition

    def _keep_examples(self, canary: Canary) -> None:
        while canary.changes and self.latest_answers:
            request, traits, characters = self.latest_answers.popleft()
            if change := canary.change_shown_by(traits, characters):
                self.failures.append(replace(request, cause=f"changed_{change.aspect}"))

    def hold(self, reason: str, now: float) -> None:
        if self.canary and self.canary.phase is not Phase.HELD:
            with self.isolate_faults(now):
                self.canary.hold(now, reason)
                self.sync_route(Event.HELD, now)

    def end(self, phase: Phase, reason: str, now: float) -> None:
        if self.canary:
            with self.isolate_faults(now):
                self.refresh_status(now)
        actions.end(self.state, phase, reason, now)
        self.record([self.state.transition(Event.entering(phase), CONTROLLER, reason, now)])

    def review_health(self, now: float) -> None:
        model_change = self.state.health.model_change
        if transitions := health_review.review(self.state, CONTROLLER, now):
            self.record(transitions)
        self.changed |= model_change is not self.state.health.model_change  # it lapses with no notice

    def record(self, transitions: Iterable[Transition]) -> None:
        self.transitions += transitions
        self.changed = True
        if not self.state.measured:
            self.canary = None
            self.latest_answers.clear()

    def refresh_status(self, now: float) -> None:
        """Copies the evidence into the state. Intervals cost far more than decisions, so this is rationed."""
        canary, rollout = self.canary, self.state.rollout
        if not canary or not rollout:
            return
        if rollout.window:
            self._refresh_promoted(canary, rollout, now)
            return
        rollout.checks, rollout.time_left = canary.checks, canary.time_left(now)
        rollout.requests, rollout.stage_requests = dict(canary.requests), dict(canary.stage_requests)
        rollout.deadline, rollout.obstacle = canary.deadline, canary.obstacle
        rollout.approvals_ahead = canary.approvals_ahead
        if rollout.phase is not Phase.PAUSED:
            rollout.reason = canary.reason
        elif UNMEASURED not in canary.reason:  # a pause keeps the person's reason
            rollout.reason = rollout.reason.removesuffix(f" ({UNMEASURED})")
        if self.timeline.rollout != rollout.id:
            self._replaced_timelines.append(self.timeline)
            self.timeline = Timeline(rollout=rollout.id)
        self._timeline_changed |= self.timeline.extend(rollout, now)
        self.refreshed_at, self.fresh_evidence, self.changed = now, False, True

    def _refresh_promoted(self, canary: Canary, rollout: Rollout, now: float) -> None:
        """A check that gets no more evidence stays as it was at the promotion."""
        before = {check.name: check for check in rollout.checks}

        def has_news(check: CheckResult) -> bool:
            if check.name == ERRORS and rollout.window and rollout.window.verdict:
                return False  # a probe may have found what the Canary does not know
            if check.name not in before or canary.policy.holdback:
                return True
            if Verdict.BLOCK in (check.verdict, before[check.name].verdict):
                return True
            return check.name in canary.policy.signals and check.counts != before[check.name].counts

        checks = [check if has_news(check) else before[check.name] for check in canary.checks]
        if checks != rollout.checks:
            rollout.checks = checks
            self._timeline_changed |= self.timeline.extend(rollout, now)
        self.refreshed_at, self.fresh_evidence, self.changed = now, False, True

    def save(self, commit: Commit, now: float) -> list[Transition]:
        """Adds what has changed to `commit`, and returns the transitions among it."""
        alias, transitions = self.state.alias, self.transitions
        if self.canary and self.state.rollout:
            with self.isolate_faults(now):
                self.state.rollout.requests = dict(self.canary.requests)
                keep_evidence(commit, alias, self.canary.checkpoint())
        if self._timeline_changed:
            keep_timeline(commit, alias, self.timeline)
        while self._replaced_timelines:
            archive_timeline(commit, self.state, self._replaced_timelines.pop())
        commit.save(self.state, read_at=self.saved_revision)
        for transition in transitions:
            commit.record(transition)
        keep_failures(commit, alias, self.failures)
        self.failures.clear()
        self.saved_revision, self.transitions = self.state.revision, []
        self.changed = self._timeline_changed = False
        return transitions
