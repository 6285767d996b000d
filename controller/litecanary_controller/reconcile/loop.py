"""The leader's loop: read, decide, commit.

Memory runs ahead of Redis only until the next commit. If that is refused or fails, the loop is thrown away
and the next one starts from what Redis holds.
"""

import time
from collections.abc import Callable

import structlog

from litecanary.errors import InputError, StoreError
from litecanary.lifecycle.health import with_warning
from litecanary.models.alias import AliasState
from litecanary.models.command import PROTECTIVE, Action, Reply
from litecanary.models.history import Transition
from litecanary.models.route import HEARTBEAT_SECONDS
from litecanary.reporting.rollback_window import with_window_note
from litecanary.reporting.status import old_workers
from litecanary.store import Store, keys
from litecanary.store.command_queue import answer, command_in, is_verified
from litecanary.store.commit import Commit
from litecanary.store.connection import Entry, Refused, WrongType
from litecanary.store.feedback_dedup import Labels
from litecanary.store.leadership import Leadership, Superseded, keep_evidence, keep_state
from litecanary_controller.ingest.batches import forget_senders, open_batches
from litecanary_controller.ingest.ingestor import Ingestor, MetricsDelta
from litecanary_controller.reconcile.alias_runtime import AliasRuntime
from litecanary_controller.reconcile.command_handlers import execute
from litecanary_controller.reconcile.fleet_checks import supervise
from litecanary_controller.reconcile.startup import load_aliases

TICK_SECONDS = 1.0
TIDY_SECONDS = 60.0
REPAIR_SECONDS = 10.0
CAUGHT_UP_SECONDS = 2.0
SETTLING_SECONDS = 4.0  # for every worker to report to a new leader
ROWS_PER_READ = 20_000  # enough to spread a decision's cost, few enough that a command never waits long
DECIDE_SECONDS = 0.1  # of CPU in each tick, after which only urgent decisions are made
REFRESH_SECONDS = 0.02  # of each tick, at most, go to fresh intervals for the status
IDLE_REFRESH_SECONDS = 15.0

log = structlog.get_logger()


class LeaderLoop:
    def __init__(
        self,
        store: Store,
        leadership: Leadership,
        on_commit: Callable[[MetricsDelta, float], None] = lambda delta, lag: None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._store, self._leadership, self._on_commit, self._clock = store, leadership, on_commit, clock
        self._cursor = leadership.cursor
        now, self._commit = clock(), Commit()
        _log_moves(leadership.moved_at_claim)
        aliases = load_aliases(store, leadership, self._commit, now)
        self._runtimes, self._unreadable = aliases.runtimes, aliases.unreadable
        self._failing_keys: set[str] = set()
        self._labels = Labels(store.redis, self._cursor.label_hours)
        self._ingestor = Ingestor(self._runtimes, self._labels)
        self._fleet, self._clock_offset = store.fleet(), store.redis.clock_offset() or 0.0
        self._replies: list[tuple[str, Reply]] = []
        self._near_rollback: set[str] = set()  # aliases, since the tick began
        self._announced: set[str] = set()  # of those
        self._entries_per_read = 100
        self._deciding = 0.0  # CPU seconds since the tick began
        self._settled_at = now + SETTLING_SECONDS
        self._lag = self._next_tick = self._next_tidy = self._next_key_check = 0.0
        self._next_repair = now + REPAIR_SECONDS

    def step(self) -> None:
        """Waits for news or the next tick, and commits whatever follows from it."""
        try:
            news = self._leadership.read(self._next_tick - self._clock(), self._entries_per_read)
        except WrongType:
            if not self._repair(self._commit):
                raise
            news = self._leadership.read(0, self._entries_per_read)
        now = self._clock()
        for route in news.routes:
            if route.revision > self._saved_revision(route.alias):
                raise Superseded  # the CLI changed an alias itself
        # Outcomes come before commands, so that a breach wins over what a person typed at the same moment.
        named = {entry.fields.get(b"alias", b"").decode(errors="replace") for entry in news.commands}
        moved = self._count(news.batches, named, now)
        for entry in news.commands:
            self._replies.append((entry.id, self._handle_command(entry, now)))
        if moved or self._replies:
            self.commit()  # before the tick, whose routine work must not delay a rollback
        if now >= self._next_tick:
            self._tick(now)
            self.commit()
        if unannounced := self._near_rollback - self._announced:
            self._leadership.announce_near_rollback(unannounced)
            self._announced |= unannounced

    def commit(self) -> None:
        now, commit, self._commit = self._clock(), self._commit, Commit()
        transitions = []
        for runtime in self._runtimes.values():
            if runtime.changed:
                self._leadership.keep_lease()
                transitions += runtime.save(commit, now)
        for command_id, reply in self._replies:
            answer(commit, command_id, reply)
        self._labels.write(commit, now)
        caught_up = self._lag < CAUGHT_UP_SECONDS
        if caught_up:
            self._cursor.heartbeat_at = now
        try:
            self._leadership.commit(commit, heartbeat=caught_up)
        except WrongType:  # so nothing was written
            if not self._repair(commit):
                raise
            self._leadership.commit(commit, heartbeat=caught_up)
        self._note_failed_writes(commit)
        for step in transitions:
            log.info(step.headline(), alias=step.alias, transition=step.event, by=step.by, reason=step.reason)
        delta, self._ingestor.delta, self._replies = self._ingestor.delta, MetricsDelta(), []
        self._on_commit(delta, self._lag)

    def _repair(self, commit: Commit) -> bool:
        """Whether any key was taken back. `commit` then restores what only our memory still holds."""
        _log_moves(moved := self._leadership.repair())
        for alias, runtime in self._runtimes.items():
            if keys.STATES in moved:
                keep_state(commit, runtime.state)
            if keys.EVIDENCE in moved and runtime.canary:
                keep_evidence(commit, alias, runtime.canary.checkpoint())
        return bool(moved)

    def _saved_revision(self, alias: str) -> float:
        if unreadable := self._unreadable.get(alias):
            return max(unreadable.revision, unreadable.route.revision if unreadable.route else 0)
        return self._runtimes[alias].saved_revision if alias in self._runtimes else -1

    def _note_failed_writes(self, commit: Commit) -> None:
        causes = {write.key: cause for write, cause in commit.failed}
        for key in causes.keys() - self._failing_keys:
            log.error("cannot write to a key, and goes on without it", key=key, cause=causes[key])
        self._failing_keys = set(causes)
        self._commit.retry_transitions(commit)

    def _count(self, entries: list[Entry], commanded: set[str], now: float) -> bool:
        """Whether any route has to change."""
        more_waiting = len(entries) >= self._entries_per_read
        self._lag = max(0.0, now + self._clock_offset - entries[-1].at) if more_waiting else 0.0
        self._note_heartbeat_lapse(now)
        if not entries:
            return False
        delivery = open_batches(entries, self._cursor.senders, self._cursor.heartbeat_at)
        rows = len(delivery.outcomes) + len(delivery.feedback)
        self._entries_per_read = max(20, min(5_000, ROWS_PER_READ * len(entries) // max(rows, 1)))
        for runtime in self._ingestor.take(delivery, now):
            self._decide(runtime, now, has_command=runtime.state.alias in commanded)
        return any(runtime.urgent for runtime in self._runtimes.values())

    def _decide(self, runtime: AliasRuntime, now: float, *, has_command: bool = False) -> None:
        self._leadership.keep_lease()
        # Any step but the last can be taken back, so the last waits for what is unread: a breach in the
        # backlog, a person's pause, or a worker's word that Redis has lost a rollback.
        may_promote = not (self._lag or has_command or now < self._settled_at)
        began, only_urgent = time.thread_time(), self._deciding >= DECIDE_SECONDS and not has_command
        with runtime.isolate_faults(now):
            runtime.decide(now - self._lag, may_promote=may_promote, only_urgent=only_urgent)
        self._deciding += time.thread_time() - began
        if runtime.canary and runtime.canary.is_near_rollback:
            self._near_rollback.add(runtime.state.alias)

    def _note_heartbeat_lapse(self, now: float) -> None:
        """While the heartbeat had lapsed the candidate had no traffic, so that time proves nothing."""
        lapsed = self._cursor.heartbeat_at + HEARTBEAT_SECONDS
        if now > lapsed:
            self._ingestor.mark_lost(lapsed, now, now)

    def _handle_command(self, entry: Entry, now: float) -> Reply:
        try:
            command = command_in(entry, now, self._clock_offset)
            verified = is_verified(self._store.redis, entry.id)
            if unreadable := self._unreadable.get(command.alias):
                rebuilt = self._runtimes[command.alias] = unreadable.rebuild(command, now)
                del self._unreadable[command.alias]
                _attribute(rebuilt.transitions, verified)
                if command.action is Action.ROLLBACK:
                    message = f"{command.alias}: {rebuilt.transitions[-1].reason}"
                    return Reply(True, message, rebuilt.state.revision)
            runtime = self._runtimes.get(command.alias)
            is_urgent = command.action in PROTECTIVE and runtime and runtime.state.live
            if not is_urgent:
                self._supervise(now, only=command.alias)
            runtime = self._runtimes.get(command.alias) or AliasRuntime(AliasState.new(command.alias))
            promoted = runtime.state.rollout if runtime.state.window else None
            earlier = len(runtime.transitions)
            message = execute(command, runtime, self._store, self._fleet, now)
            _attribute([step for step in runtime.transitions[earlier:] if step.by == command.by], verified)
        except InputError as error:
            log.info("refused a command", command=entry.id, cause=str(error))
            return Reply.refusal(error)
        except Refused as error:  # tried again, it would block every command behind it
            log.error("Redis refused what a command needs", command=entry.id, cause=str(error))
            return Reply(False, str(error))
        except StoreError:
            raise
        except Exception as error:  # raised, the same command would stop every controller
            log.exception("could not carry out a command", command=entry.id)
            return Reply(False, f"could not be carried out: {type(error).__name__}: {str(error)[:200]}")
        state = runtime.state
        if state.revision:
            self._runtimes[state.alias] = runtime
        if command.action is Action.START and (too_old := old_workers(state, self._fleet)):
            message += f"\nwarning: {too_old}"
        message = with_warning(with_window_note(message, state, promoted, command.action, now), state)
        return Reply(True, message, state.revision, state.rollout.id if state.rollout else "")

    def _supervise(self, now: float, only: str | None = None) -> None:
        self._fleet = self._store.fleet()
        supervise(self._runtimes, self._fleet, now, skipped=self._unreadable, only=only)

    def _tick(self, now: float) -> None:
        self._next_tick = now + TICK_SECONDS
        self._supervise(now)
        for runtime in self._runtimes.values():
            runtime.review_health(now)
        live = [runtime for runtime in self._runtimes.values() if runtime.canary]
        self._deciding, self._near_rollback, self._announced = 0.0, set(), set()
        for runtime in sorted(live, key=lambda runtime: runtime.decided_at):
            self._decide(runtime, now)
        for runtime in self._runtimes.values() if not self._lag else ():
            runtime.review_window(self._fleet, now)
        deadline = time.perf_counter() + REFRESH_SECONDS
        for runtime in sorted(live, key=lambda runtime: (not runtime.fresh_evidence, runtime.refreshed_at)):
            if time.perf_counter() > deadline:
                break
            if runtime.fresh_evidence or now - runtime.refreshed_at > IDLE_REFRESH_SECONDS:
                with runtime.isolate_faults(now):
                    runtime.refresh_status(now)
        if now >= self._next_repair:
            self._next_repair = now + REPAIR_SECONDS
            self._repair(self._commit)
        if now >= self._next_key_check:
            self._next_key_check = now + TIDY_SECONDS
            self._clock_offset = self._store.redis.clock_offset() or 0.0
            for key, cause in self._leadership.mistyped_keys().items():
                log.error("a key has the wrong type", key=key, cause=cause)
        if now >= self._next_tidy and self._fleet.workers:  # with none alive, `pin` needs their last reports
            self._next_tidy = now + TIDY_SECONDS
            self._leadership.forget_workers(now)
            if not self._lag:
                forget_senders(self._cursor.senders, {worker.id for worker in self._fleet.workers}, now)


def _log_moves(moved: dict[str, str]) -> None:
    for key, place in moved.items():
        log.error("a key had the wrong type, and its value was moved aside", key=key, moved_to=place)


def _attribute(steps: list[Transition], verified: bool) -> None:
    for step in steps:
        step.verified = verified
