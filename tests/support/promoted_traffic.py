"""A rollout that goes on past its promotion, with labels that come late and failed calls that are rescued."""

import numpy as np

from litecanary import Canary, Feedback, Outcomes, Policy

HOUR = 3600.0


class PromotedTraffic:
    """A pair of values is the baseline's, then the candidate's. Delays are the good labels', then the bad."""

    def __init__(self, seed=0, quality=(0.8, 0.8), delays=(0, 0), per_second=10, **policy):
        self.canary = Canary(Policy.parse(policy), 0.0)
        self.random, self.now, self.per_second = np.random.default_rng(seed), 0.0, per_second
        self.quality, self.delays, self._labels = quality, delays, []

    def send(self, count=500, errors=(0.005, 0.005), rescued=True, **columns):
        started = self.now + np.arange(count) / self.per_second
        draw, own, other, luck = self.random.random((4, count))
        arm = draw < self.canary.weight
        failed = own < np.where(arm, *errors[::-1])
        shared = np.where(failed & arm & rescued, other < errors[0], np.nan)
        self.canary.observe(Outcomes(started, arm, failed, shared_failure=shared, **columns))
        good = luck < np.where(arm, *self.quality[::-1])
        self.now += count / self.per_second
        for kept, delay in zip((good & ~failed, ~good & ~failed), self.delays, strict=True):
            self._labels.append((self.now + delay, started[kept], arm[kept], good[kept]))
        due = [labels[1:] for labels in self._labels if labels[0] <= self.now]
        self._labels = [labels for labels in self._labels if labels[0] > self.now]
        if due:
            times, arms, scores = map(np.concatenate, zip(*due, strict=True))
            order = times.argsort()
            self.canary.observe(Feedback(times[order], arms[order], scores[order]))
        self.canary.decide(self.now)

    def until_promoted(self, **traffic):
        while self.canary.phase == "running":
            self.send(**traffic)
        return self

    def go_on(self, seconds, **traffic):
        """Returns the phase."""
        end = self.now + seconds
        while self.now < end and self.canary.window_ends_at is not None:
            self.send(**traffic)
        return self.canary.phase
