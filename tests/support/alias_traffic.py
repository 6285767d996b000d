"""Days of an alias's traffic, fed to the code that keeps its record.

Volume, error rates and the kinds of request all follow the time of day, and weekends are quieter.
"""

from dataclasses import dataclass, field

import numpy as np

from litecanary.common.durations import DAY
from litecanary.lifecycle import health_review
from litecanary.models.alias import AliasState
from litecanary.models.answers import TRAIT_BITS
from litecanary.models.history import Event
from litecanary_controller.ingest.health import count_calls

READ = 32  # calls between two reviews
_COLUMNS = [("failed", "?"), ("refused", "?"), ("traits", "f8"), ("characters", "f8")]


@dataclass
class AliasTraffic:
    per_minute: float = 10
    run: float = 1  # the mean number of calls in a row that one caller makes, all of one kind
    nightly_batch: bool = False  # at 02:00 for half an hour: five times the traffic, all of it JSON
    seed: int = 0
    added: dict = field(default_factory=dict)  # to the shares of errors, malformed, refusals and fenced

    def __post_init__(self):
        self.random, self.state = np.random.default_rng(self.seed), AliasState.new("support")
        self.now, self.calls, self.notices = (7 + 7 * self.random.random()) * DAY, 0, []
        self._kinds = np.zeros(0)
        health_review.follow_baseline(self.state)

    def go(self, days, until_notice=False):
        """Returns the notices of a change in this time."""
        end, before = self.now + days * DAY, len(self.notices)
        while self.now < end and not (until_notice and self.notices[before:]):
            self._read()
        return self.notices[before:]

    def _read(self):
        random, hour = self.random, self.now % DAY / 3600
        busy = (1 - np.cos((hour - 3) / 12 * np.pi)) / 2  # 0 at 03:00, and 1 at 15:00
        is_batch = self.nightly_batch and 2 <= hour < 2.5
        volume = 5 if is_batch else (0.2 + 1.6 * busy) * (0.6 if self.now // DAY % 7 >= 5 else 1.15)
        self.now += float(random.gamma(READ) * 60 / (self.per_minute * volume))
        self.calls += READ

        def happens(name, share):
            return random.random(READ) < share + self.added.get(name, 0)

        while len(self._kinds) < READ:
            runs = random.random(READ).repeat(random.geometric(1 / self.run, READ))
            self._kinds = np.append(self._kinds, runs)
        kind, self._kinds = self._kinds[:READ], self._kinds[READ:]
        is_json, is_foreign = is_batch | (kind < 0.1 + 0.2 * busy), kind > 0.7 + 0.25 * busy
        opening = np.where(is_json, TRAIT_BITS["opens_json"], TRAIT_BITS["opens_word"])
        opening = np.where(happens("fenced", 0.02), TRAIT_BITS["opens_fence"], opening)
        table = np.zeros(READ, _COLUMNS)
        table["failed"] = happens("errors", 0.005 + 0.025 * busy)
        table["refused"] = happens("refusals", 0.03 - 0.02 * busy) & ~table["failed"]
        traits = opening + (is_foreign & ~is_json) * TRAIT_BITS["Chinese"]
        table["traits"] = np.where(table["failed"] | table["refused"], np.nan, traits)
        table["characters"] = random.lognormal(np.where(is_json, 5, 6.2), 0.9)
        malformed = np.where(table["failed"], np.nan, happens("malformed", 0.002 + 0.03 * is_json))
        count_calls(self.state.health, table, malformed, self.now)
        # The controller also reviews every second.
        for now in (self.now, self.now + float(min(4, READ * 60 / (self.per_minute * volume)))):
            steps = health_review.review(self.state, "controller", now)
            self.notices += [step for step in steps if step.event == Event.HEALTH_CHANGED]
