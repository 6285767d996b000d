"""Agents that work on tasks, call after call, at a provider with a prompt cache."""

import heapq
from dataclasses import dataclass
from itertools import count

import numpy as np

from litecanary import Canary, Outcomes, Policy


@dataclass(frozen=True)
class Model:
    calls: float = 2  # for each task, on average
    seconds: float = 3.0  # from one call to the next
    caches: bool = True
    price: float = 1.0


class Agents:
    """A task's first call is cached if its version has had that tenant's prompt in the last five minutes.

    A later call is cached if the one before went to the same version.
    """

    def __init__(self, baseline, candidate, seed=0, *, rate=4.0, tenants=30, billed=True, **policy):
        self.canary = Canary(Policy.parse({"min_stage_time": 120, **policy}), 0.0)
        self.models, self.random = (baseline, candidate), np.random.default_rng(seed)
        self.rate, self.tenants, self.billed = rate, tenants, billed
        self.now, self.due, self.last_use, self.numbers = 0.0, [], {}, count(1)

    def run(self, seconds=3600, until=lambda canary: False):
        end = self.now + seconds
        while self.canary.phase == "running" and self.now < end and not until(self.canary):
            self.step()
        return self.canary

    def step(self, seconds=20):
        random, weight, rows = self.random, self.canary.weight, []
        for at in self.now + seconds * random.random(random.poisson(self.rate * seconds)):
            task = (random.random(), random.random(), random.integers(self.tenants), random.lognormal(8, 0.6))
            heapq.heappush(self.due, (at, next(self.numbers), 1, None, task))
        self.now += seconds
        while self.due and self.due[0][0] < self.now:
            at, unit, call, arm_before, task = heapq.heappop(self.due)
            place, hardness, tenant, prompt = task
            arm = int(place < weight)
            model = self.models[arm]
            is_warm = arm == arm_before if call > 1 else at - self.last_use.get((arm, tenant), -1e9) < 300
            self.last_use[arm, tenant] = at
            cost = (prompt + 4 * random.lognormal(4, 0.5)) * model.price * 1e-6
            saved = 0.9 * prompt * model.price * 1e-6 * (is_warm and model.caches)
            rows.append((at, arm, cost, cost - saved, unit))
            if call < model.calls * (0.5 + hardness) - 0.5:
                heapq.heappush(self.due, (at + model.seconds, unit, call + 1, arm, task))
        started, arm, cost, billed, unit = np.array(rows).reshape(-1, 5).T
        columns = {"cost": cost, "unit": unit, "billed_cost": billed if self.billed else None}
        self.canary.observe(Outcomes(started, arm, np.zeros(len(rows)), **columns))
        self.canary.decide(self.now)

    def check(self, name):
        return next((check for check in self.canary.checks if check.name == name), None)
