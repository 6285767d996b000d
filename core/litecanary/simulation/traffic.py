"""Made-up requests, their outcomes and their labels."""

import math
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from litecanary.observations import Feedback, Outcomes

SLICES = ("rare", "common")
_SPIKE = 20.0  # how many times slower or dearer a spike is
_LIVE_SESSIONS = 200


@dataclass(frozen=True)
class Arm:
    """The truth about one version."""

    quality: float = 0.8
    errors: float = 0.0
    refusals: float = 0.0
    latency: float = 1.0  # a factor, like `cost`
    cost: float = 1.0
    slow_share: float = 0.0  # of calls that spike
    dear_share: float = 0.0
    rare_slice_gap: float = 0.0  # added to the quality in the rare slice
    breaks_after: float = math.inf  # of its own requests, after which every call fails


@dataclass(frozen=True)
class Workload:
    baseline: Arm = Arm()
    candidate: Arm = Arm()
    rate: float = 10.0  # requests a second
    labelled: float = 1.0  # the share of answers
    signals: tuple[str, ...] = ("quality",)
    label_delays: tuple[float, float] = (0.0, 0.0)  # the longest, for good and for bad labels
    only_complaints: bool = False
    drift: float = 0.0  # added to both versions' quality as the weight goes to 50%
    outage: tuple[float, float, float] = (0.0, 0.0, 1.0)  # from, until, and the share of calls that fail
    session_length: float = 0.0  # the mean; 0 for no sessions
    busiest_session: float = 0.0  # its share of all requests
    rare_slice: float = 0.0  # its share of requests
    tokens: np.ndarray | None = field(default=None, compare=False)  # input and output; a row for each sample


class Traffic:
    """With the same seed, the same requests come, whatever weights they meet."""

    def __init__(self, workload: Workload, seed: int | list[int]) -> None:
        self._workload, self._random = workload, np.random.default_rng(seed)
        self._tokens = made_up_tokens() if workload.tokens is None else workload.tokens
        self._sessions = self._random.random((3, 1 << 15)) if workload.session_length else np.zeros((3, 0))
        self._labels = np.zeros((6, 0))  # due, started, candidate, score, unit, slice
        self.sent = self.served = 0

    @property
    def now(self) -> float:
        return self.sent / self._workload.rate

    def send(self, count: int, weight: float) -> list[Outcomes | Feedback]:
        """The next requests, and the labels that have come by the time that the last one has ended."""
        work, random = self._workload, self._random
        serial = np.arange(self.sent, self.sent + count)
        started, self.sent = serial / work.rate, self.sent + count
        draw, ease, size, fails, refuses, pleases, labels, spikes, sliced, lag = random.random((10, count))
        unit = None
        if work.session_length:
            unit = self._units(serial)
            draw, ease, size = self._sessions[:, unit % self._sessions.shape[1]]
        candidate = draw < weight
        own = self.served + candidate.cumsum()
        self.served = int(own[-1])

        def truth(name: str) -> np.ndarray | float:
            ours, theirs = getattr(work.candidate, name), getattr(work.baseline, name)
            return ours if ours == theirs else np.where(candidate, ours, theirs)  # type: ignore[no-any-return]

        failed = (fails < truth("errors")) | (candidate & (own > work.candidate.breaks_after))
        if started[0] < work.outage[1] and started[-1] >= work.outage[0]:
            failed |= (started >= work.outage[0]) & (started < work.outage[1]) & (fails < work.outage[2])
        prompt, answer = self._tokens[(size * len(self._tokens)).astype(int)].T
        latency = (0.3 + 0.02 * answer) * random.lognormal(0, 0.25, count) * truth("latency")
        cost = (prompt + 4 * answer) * 1e-6 * truth("cost")
        rare = sliced < work.rare_slice
        outcomes = Outcomes(
            started,
            candidate,
            failed,
            latency=latency * np.where(spikes < truth("slow_share"), _SPIKE, ~failed),
            cost=cost * np.where(spikes < truth("dear_share"), _SPIKE, 1),
            refused=refuses < truth("refusals"),
            unit=unit,
            slice=self._names(rare),
        )
        quality = truth("quality") + work.drift * min(weight / 0.5, 1) + rare * truth("rare_slice_gap")
        if work.session_length:  # sessions differ in difficulty as far as the mean allows
            quality = quality + np.where(ease < 0.75, 1, -3) * np.minimum(1 - quality, quality / 3) * 0.75
        good = pleases < quality
        kept = (labels < work.labelled) & ~failed & ~(good & work.only_complaints)
        due = started + np.where(good, *work.label_delays) * (0.5 + lag / 2)
        rows = np.array((due, started, candidate, good, rare if unit is None else unit, rare))
        return [outcomes, *self._due_labels(rows[:, kept])]

    def _units(self, serial: np.ndarray) -> np.ndarray:
        """Sessions overlap, and a few are far longer than the rest."""
        work = self._workload
        place, busy = self._random.random((2, len(serial)))
        newest = serial / work.session_length + _LIVE_SESSIONS
        unit = (newest - place * _LIVE_SESSIONS).astype(np.int64) + 2
        unit &= ~np.where(unit & 8, 7, 0)
        return np.where(busy < work.busiest_session, 1, unit)

    def _names(self, rare: np.ndarray) -> list[str] | None:
        return [SLICES[not flag] for flag in rare.tolist()] if self._workload.rare_slice else None

    def _due_labels(self, rows: np.ndarray) -> list[Feedback]:
        if any(self._workload.label_delays):
            rows = np.concatenate((self._labels, rows), axis=1)
            due = rows[0] <= self.now
            rows, self._labels = rows[:, due], rows[:, ~due]
            rows = rows[:, rows[0].argsort()]
        _, started, candidate, score, unit, rare = rows
        units = unit if self._workload.session_length else None
        return [
            Feedback(started, candidate, score, units, name, self._names(rare))
            for name in self._workload.signals
        ]


@cache
def made_up_tokens() -> np.ndarray:
    """Input and output counts with about the spread of chat traffic."""
    counts = np.random.default_rng(0).lognormal((6.7, 5.0), 0.8, (20_000, 2))
    return np.minimum(counts, (8_000, 1_000)).round()
