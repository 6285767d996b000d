"""What a rollout's checks say of its evidence. Nothing here changes the rollout."""

from dataclasses import replace

from litecanary.analysis import explain
from litecanary.analysis.checks import factory
from litecanary.analysis.checks.base import Check, CheckContext
from litecanary.analysis.checks.behaviour import BehaviourCheck, Shares
from litecanary.analysis.checks.bill import BillCheck
from litecanary.analysis.checks.errors import ErrorsCheck
from litecanary.analysis.checks.preconditions import labels_in_transit, traffic_obstacle
from litecanary.analysis.checks.sample_ratio import split_result
from litecanary.analysis.checks.worse_sessions import LONGEST_WAIT
from litecanary.analysis.state import CanaryState
from litecanary.config.policy import Policy
from litecanary.models.check_result import CheckResult


class CheckSuite:
    def __init__(self, policy: Policy, state: CanaryState) -> None:
        self.policy, self.state = policy, state
        self._live_checks, self._shadow_checks = factory.live_checks(policy), factory.shadow_checks(policy)
        self._results: list[CheckResult] | None = None
        self._slowest: Check | None = None

    @property
    def checks(self) -> list[Check]:
        """Those of the current stage."""
        return self._shadow_checks if self.state.current_stage.kind == "shadow" else self._live_checks

    def results(self) -> list[CheckResult]:
        """Intervals are expensive, so they are kept until `forget_results`."""
        if self._results is None:
            context = self.context()
            self._results = [check.result(context) for check in self.checks if check.applies(context)]
            if context.stage.kind != "shadow":
                self._results.append(split_result(context))
        return list(self._results)

    def forget_results(self) -> None:
        self._results = None

    def context(self) -> CheckContext:
        state, stages = self.state, self.policy.stages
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
            last_recheck=state.recheck,
            session_wait_ends=min(state.entered + LONGEST_WAIT, state.deadline),
        )
        context.accepted = {*self.policy.checks.behaviour.expected, *state.accepted}
        context.awaited = factory.awaited_signals(context, state.known_signals)
        return context

    def blocking(self, context: CheckContext) -> Check | None:
        armed = (check for check in self.checks if check.mode == "enforce" and check.rolls_back)
        return next((check for check in armed if check.block_reason(context)), None)

    def may_be_outage(self, context: CheckContext, blocking: Check) -> bool:
        """Whether errors alone block, and an outage of both versions would explain them."""
        is_doubtful = isinstance(blocking, ErrorsCheck) and blocking.may_be_outage(context)
        return is_doubtful and not self.blocking(replace(context, excuses_errors=True))

    def is_failing(self) -> bool:
        context = replace(self.context(), excuses_errors=False)
        errors = (one for one in self.checks if isinstance(one, ErrorsCheck) and one.mode == "enforce")
        return any(check.is_failing(context) for check in errors)

    def behaviour(self, context: CheckContext) -> BehaviourCheck | None:
        """That check, if it is in force."""
        found = (check for check in self.checks if isinstance(check, BehaviourCheck))
        return next((check for check in found if check.is_enforced(context)), None)

    def changes_in(self, context: CheckContext) -> list[Shares]:
        changes = check.changes(context) if (check := self.behaviour(context)) else []
        # If labels come, quality decides and this check does not, so it waits for them.
        return [] if changes and context.stage.kind == "split" and labels_in_transit(context) else changes

    def blocking_bill_check(self, context: CheckContext) -> Check | None:
        if context.stage.kind != "split" or context.is_cleared:
            return None
        checks = (check for check in self.checks if isinstance(check, BillCheck))
        return next(
            (check for check in checks if check.block_reason(context) and check.is_enforced(context)), None
        )

    def is_inconclusive(self, context: CheckContext) -> bool:
        if context.is_cleared:
            return False
        # The check that held things up last time most likely does so again, and spares testing the others.
        for check in sorted(self.checks, key=lambda check: check is not self._slowest):
            if (
                check.is_enforced(context)
                and not check.is_settled(context)
                and (check.inconclusive_reason(context) or check.data_problem(context))
            ):
                self._slowest = check
                return True
        return False

    def waiting(self, context: CheckContext) -> str:
        state = self.state
        if state.awaits_approval:
            return (
                "All required checks have passed; "
                f"waiting for a person to approve the step to {context.step * 100:g}%"
            )
        remaining = context.stage_ends - state.now
        if context.recheck:
            return explain.rechecking(context.recheck, traffic_obstacle(context), remaining)
        return traffic_obstacle(context) or explain.waiting(context, self.results(), remaining)
