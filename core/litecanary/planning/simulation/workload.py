"""Simulated requests, their outcomes and their labels."""

import math
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from litecanary.analysis.observations import Feedback, Outcomes
from litecanary.config.policy import JUDGE_SIGNAL, judged_share
from litecanary.models.answers import TRAIT_BITS

SLICES = ("rare", "common")
_SPIKE = 20.0  # how many times slower or more expensive a spike is
_CACHED_PRICE = 0.1  # of the list price
_LIVE_SESSIONS = 200
_TEXT_SHARE = 0.2  # of answers with traits


@dataclass(frozen=True)
class VersionProfile:
    """The truth about one version."""

    quality: float = 0.8
    errors: float = 0.0
    refusals: float = 0.0
    latency: float = 1.0  # a factor, like `cost`
    cost: float = 1.0
    slow_share: float = 0.0  # of calls that spike
    expensive_share: float = 0.0
    rare_slice_gap: float = 0.0  # added to the quality in the rare slice
    breaks_after: float = math.inf  # of its own requests, after which every call fails
    flags: dict[str, float] = field(default_factory=dict)  # the rate of each, by column
    cache_hits: float | None = None  # the share of calls that meet a warm prompt cache; None for no bill
    calls: int = 1  # for each task; over 1, each task is a session
    several_calls: float | None = None  # the share of answers with that trait; None if answers have no traits


@dataclass(frozen=True)
class Workload:
    baseline: VersionProfile = VersionProfile()
    candidate: VersionProfile = VersionProfile()
    rate: float = 10.0  # requests a second
    labelled: float = 1.0  # the share of answers
    signals: tuple[str, ...] = ("quality",)
    judged: float = 0.0  # the judge's sample rate
    label_delays: tuple[float, float] = (0.0, 0.0)  # the longest, for good and for bad labels
    only_complaints: bool = False
    drift: float = 0.0  # added to both versions' quality as the weight goes to 50%
    outage: tuple[float, float, float] = (0.0, 0.0, 1.0)  # from, until, and the share of calls that fail
    session_length: float = 0.0  # requests in a usual one; 0 for no sessions
    busiest_session: float = 0.0  # its share of all requests
    rare_slice: float = 0.0  # its share of requests
    tokens: np.ndarray | None = field(default=None, compare=False)  # input and output; a row for each sample


class TrafficGenerator:
    """With the same seed the same requests come, whatever weights they meet and however they are batched."""

    def __init__(self, workload: Workload, seed: int | list[int]) -> None:
        self._work = workload
        self._random, self._noise, self._flags, self._traits, self._cache = np.random.default_rng(seed).spawn(
            5
        )
        self._tokens = made_up_tokens() if workload.tokens is None else workload.tokens
        self._sessions = self._noise.random((3, 1 << 16)) if workload.session_length else np.zeros((3, 0))
        self._in_transit: dict[str, np.ndarray] = {}
        self.sent = self.served = 0

    @property
    def now(self) -> float:
        return self.sent / self._work.rate

    def send(self, count: int, weight: float) -> list[Outcomes | Feedback]:
        """The next requests' outcomes, then the labels that have come by now."""
        work, serial = self._work, np.arange(self.sent, self.sent + count)
        started, self.sent = serial / work.rate, self.sent + count
        draws = self._random.random((count, 12)).T
        arm, ease, size, failure, refusal, taste, label, spike, topic, lag = draws[:10]
        unit = self._units(serial, *draws[10:]) if work.session_length else None
        if unit is not None:
            arm, ease, size = self._sessions[:, unit % self._sessions.shape[1]]
        candidate, rare = arm < weight, topic < work.rare_slice
        served = self.served + candidate.cumsum()
        self.served = int(served[-1])

        def truth(name: str) -> Any:
            ours, theirs = getattr(work.candidate, name), getattr(work.baseline, name)
            return ours if ours == theirs else np.where(candidate, ours, theirs)

        failed = (failure < truth("errors")) | (candidate & (served > work.candidate.breaks_after))
        if started[0] < work.outage[1] and started[-1] >= work.outage[0]:
            failed |= (started >= work.outage[0]) & (started < work.outage[1]) & (failure < work.outage[2])
        prompt, answer = self._tokens[(size * len(self._tokens)).astype(int)].T
        latency = (0.3 + 0.02 * answer) * self._noise.lognormal(0, 0.25, count) * truth("latency")
        cost = (prompt + 4 * answer) * (1e-6 * truth("cost"))
        billed = None
        if work.baseline.cache_hits is not None:
            saved = (self._cache.random(count) < truth("cache_hits")) * (1 - _CACHED_PRICE) * prompt
            billed = cost - saved * (1e-6 * truth("cost"))
        outcomes = Outcomes(
            started,
            candidate,
            failed,
            latency=latency * np.where(spike < truth("slow_share"), _SPIKE, 1) * ~failed,
            cost=cost * np.where(spike < truth("expensive_share"), _SPIKE, 1),
            refused=refusal < truth("refusals"),
            unit=unit,
            slice=self._names(rare),
            traits=None
            if work.baseline.several_calls is None
            else self._described(count, truth("several_calls")),
            billed_cost=billed,
            **self._flag_columns(candidate),
        )
        if max(work.baseline.calls, work.candidate.calls) > 1:
            outcomes = _as_tasks(outcomes, serial + 1, np.broadcast_to(truth("calls"), count))

        quality = truth("quality") + work.drift * min(weight / 0.5, 1) + rare * truth("rare_slice_gap")
        if unit is not None:  # a quarter of the sessions are far harder than the rest
            quality = quality + np.where(ease < 0.75, 0.75, -2.25) * np.minimum(1 - quality, quality / 3)
        good = taste < quality
        due = started + np.where(good, *work.label_delays) * (0.5 + lag / 2)
        rows = np.array((due, started, candidate, good, rare, serial if unit is None else unit))
        chosen = dict.fromkeys(work.signals, (label < work.labelled) & ~(good & work.only_complaints))
        if work.judged:
            shares = (judged_share(work.judged, max(share, 1e-9)) for share in (weight, 1 - weight))
            chosen[JUDGE_SIGNAL] = lag < np.where(candidate, *shares)
        return [outcomes, *(self._labels(name, rows[:, kept & ~failed]) for name, kept in chosen.items())]

    def _flag_columns(self, candidate: np.ndarray) -> dict[str, Any]:
        ours, theirs = self._work.candidate.flags, self._work.baseline.flags
        names = sorted({*ours, *theirs})
        draws = self._flags.random((len(candidate), len(names))).T
        return {
            name: draw < np.where(candidate, ours.get(name, 0), theirs.get(name, 0))
            for name, draw in zip(names, draws, strict=True)
        }

    def _described(self, count: int, several_calls: Any) -> np.ndarray:
        """As a model with three tools answers: with text, or with one call or several."""
        kind, tool = self._traits.random((count, 2)).T
        calls = np.where(kind < several_calls, TRAIT_BITS["several_calls"], TRAIT_BITS["one_call"])
        called = calls + (TRAIT_BITS["tool_0"] << (3 * tool).astype(np.int64))
        return np.where(kind < 1 - _TEXT_SHARE, called, TRAIT_BITS["no_call"] + TRAIT_BITS["opens_word"])

    def _units(self, serial: np.ndarray, place: np.ndarray, busy: np.ndarray) -> np.ndarray:
        """Sessions overlap, and one in nine is eight times as long as the others."""
        work = self._work
        unit = (serial / work.session_length + place * _LIVE_SESSIONS).astype(np.int64) + 2
        unit &= ~np.where(unit & 8, 7, 0)
        return np.where(busy < work.busiest_session, 1, unit)

    def _names(self, rare: np.ndarray) -> list[str] | None:
        return [SLICES[not flag] for flag in rare.tolist()] if self._work.rare_slice else None

    def _labels(self, name: str, rows: np.ndarray) -> Feedback:
        if any(self._work.label_delays):
            rows = np.concatenate((self._in_transit.get(name, rows[:, :0]), rows), axis=1)
            due = rows[0] <= self.now
            rows, self._in_transit[name] = rows[:, due], rows[:, ~due]
            rows = rows[:, rows[0].argsort()]
        _, started, candidate, score, rare, unit = rows
        sessions = unit if self._work.session_length else None
        return Feedback(started, candidate, score, sessions, name, self._names(rare))


def _as_tasks(outcomes: Outcomes, units: np.ndarray, calls: np.ndarray) -> Outcomes:
    """Each request becomes a session of several calls like it."""
    columns: dict[str, Any] = dict(zip(outcomes.columns, outcomes.table.repeat(calls, axis=1), strict=True))
    return Outcomes(**columns, unit=units.repeat(calls))


@cache
def made_up_tokens() -> np.ndarray:
    """Input and output counts with about the spread of chat traffic."""
    counts = np.random.default_rng(0).lognormal((6.7, 5.0), 0.8, (20_000, 2))
    return np.minimum(counts, (8_000, 1_000)).round()
