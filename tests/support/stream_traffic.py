"""Streams that take a few seconds and can break midway, where nothing can rescue them."""

import numpy as np

from litecanary import Canary, Outcomes, Policy


class StreamTraffic:
    """A rollout that has just reached 100%. Each version fails one call in 200 anyway."""

    def __init__(self, seed=0, per_second=10, longest=5, **policy):
        self.canary = Canary(Policy.parse(policy), 0.0)
        self.random, self.now, self.per_second = np.random.default_rng(seed), 0.0, per_second
        self.broken, self.weights, self._flying, self._longest = 0, [], np.zeros((7, 0)), longest
        while self.canary.weight < 1 and self.canary.phase == "running":
            self._send(60, 0, 0, 0, False, 0)
        assert self.canary.weight == 1
        self.weights = [1]

    def run(self, seconds, both=0.0, candidate=0.0, at_full=0.0, rescues=False, sessions=0, tick=2):
        """The shares of calls that fail on both versions, on the candidate, and on it only at 100%."""
        end = self.now + seconds
        while self.canary.phase in ("running", "paused") and self.now < end:
            self._send(tick, both, candidate, at_full, rescues, sessions)
            if self.canary.weight != self.weights[-1]:
                self.weights.append(self.canary.weight)
        return self

    def ending(self, **traffic):
        return self.run(3600, tick=10, **traffic).canary.phase

    def _send(self, seconds, both, own, at_full, rescues, sessions):
        weight, count = self.canary.weight, self.random.poisson(self.per_second * seconds)
        when, place, luck, usual, again, length = self.random.random((6, count))
        unit = np.floor(place * sessions) + bool(sessions)
        arm = ((unit - 0.5) / sessions if sessions else place) < weight
        broken = luck < both + arm * (own + at_full * (weight == 1))
        started, shared = self.now + when * seconds, np.where(rescues & arm, again < both, np.nan)
        rows = (
            started + 1 + (self._longest - 1) * length,
            started,
            arm,
            broken | (usual < 0.005),
            shared,
            unit,
            when * 0 + weight,
        )
        self.now, self.broken = self.now + seconds, self.broken + np.count_nonzero(broken)
        flying = np.hstack((self._flying, rows))
        flying = flying[:, flying[0].argsort()]
        ended, self._flying = np.hsplit(flying, [flying[0].searchsorted(self.now)])
        _, started, arm, failed, shared, unit, drawn_at = ended
        self.canary.observe(
            Outcomes(started, arm, failed, shared_failure=shared, unit=unit.astype(int), weight=drawn_at)
        )
        self.canary.decide(self.now)
