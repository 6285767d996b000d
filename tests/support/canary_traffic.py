"""Hand-made traffic for a canary, for tests that need control of every column."""

import numpy as np

from litecanary import Canary, Feedback, Outcomes, Policy
from litecanary.grading.trust import JudgeTrust

TRUSTED = JudgeTrust(caught=100)


class Drive:
    """Ten requests a second. A pair of values is the baseline's, then the candidate's."""

    def __init__(self, labelled=False, seed=0, trust=TRUSTED, settled=(), **policy):
        self.canary = Canary(
            Policy.parse({"min_stage_time": 0, **policy}), 0.0, labelled=labelled, settled=settled
        )
        self.canary.observe_judge(trust)
        self.random, self.now = np.random.default_rng(seed), 0.0

    def send(self, count=100, errors=(0, 0), labels=None, coverage=(1, 1), weight=None, **columns):
        """`labels` maps a signal to its mean scores. Other columns are pairs, or functions of the arms."""
        started = self.now + np.arange(count) / 10
        arm = self.chance(count, self.canary.weight if weight is None else weight)
        failed = self.chance(count, np.where(arm, *errors[::-1]))
        made = {
            name: value(arm) if callable(value) else np.where(arm, *value[::-1])
            for name, value in columns.items()
        }
        self.canary.observe(Outcomes(started, arm, failed, **made))
        for name, means in (labels or {}).items():
            kept = ~failed & self.chance(count, np.where(arm, *coverage[::-1]))
            score = self.chance(count, np.where(arm, *means[::-1]))
            self.canary.observe(Feedback(started[kept], arm[kept], score[kept], name=name))
        self.wait(count / 10)
        return self

    def chance(self, count, share):
        return self.random.random(count) < share

    def wait(self, seconds):
        self.now += seconds
        self.canary.decide(self.now)

    def run(self, most=40_000, until=lambda canary: False, count=500, **traffic):
        """Sends until the rollout stops running, or `until` holds."""
        for _ in range(most // count):
            if self.canary.phase != "running" or until(self.canary):
                break
            self.send(count, **traffic)
        return self.canary

    def to_stage(self, stage, **traffic):
        self.run(until=lambda canary: canary.stage == stage, **traffic)
        assert self.canary.stage == stage
        return self

    def check(self, name):
        return next(check for check in self.canary.checks if check.name == name)
