"""Long calls and hangs, on an event loop whose clock jumps to the next timer."""

import asyncio
import random
import selectors
from collections import Counter
from math import inf
from types import SimpleNamespace

import numpy as np
import pytest

from litecanary import Canary, Outcomes, Policy
from litecanary.models.version import Version
from litecanary_cli.demo.provider import completion
from litecanary_cli.local.litellm import OFFLINE
from litecanary_gateway import clock
from litecanary_gateway.protocols.request import Api, Request
from litecanary_gateway.serving.deadline import GENERATION, AdaptiveTimeout

BASELINE, CANDIDATE = Version.plain("old"), Version.plain("new")
HANGS = 10**6


class JumpingSelector(selectors.DefaultSelector):
    now = 0.0

    def select(self, timeout=None):
        self.now += timeout
        return []


class Worker:
    """Serves calls whose seconds on each version are given."""

    def __init__(self):
        from litecanary_gateway.serving import attempt, history, rescue

        self.parts = attempt.Attempt, rescue.Rescue, rescue.Limits
        self.history, self.sent = history.CallHistory(), Counter()

    async def call(self, old, new, *, is_candidate=True, client_timeout=inf, fails=False, weight=1, unit=0):
        Attempt, Rescue, Limits = self.parts
        request = Request(Api.CHAT, {"messages": []})

        async def answer(model):
            self.sent[model] += 1
            await asyncio.sleep(old if model == "old" else new)
            if fails and model == "new":
                raise ConnectionError
            return completion(model, {"content": "Yes."}, 1, 1)

        async def dispatch(data):
            return answer(data["model"])

        first = last = Attempt(request, CANDIDATE if is_candidate else BASELINE)
        if is_candidate:
            limits = Limits(client_timeout=client_timeout, weight=weight, unit=unit)
            rescue = Rescue(
                first, BASELINE, lambda version: Attempt(request, version), self.history, "r", limits
            )
            await rescue.run(dispatch)
            last = rescue.chosen
        else:
            self.history.timeout.baseline_calls[first] = first.started
            try:
                await first.call(dispatch)
            finally:
                del self.history.timeout.baseline_calls[first]
        self.history.observe(last, is_candidate=last.version is CANDIDATE)
        return SimpleNamespace(
            version=last.version.name, failure=first.failure, seconds=first.elapsed, first=first
        )

    async def traffic(self, waits, weight, *, seed=0, gap=0.5):
        """One call every `gap` seconds; `waits` gives each one's seconds on the two versions."""
        draw, calls = random.Random(seed), []
        for _ in range(600):
            call = self.call(*waits(draw), is_candidate=draw.random() < weight, weight=weight)
            calls.append(asyncio.create_task(call))
            await asyncio.sleep(gap)
        results = await asyncio.gather(*calls)
        await asyncio.sleep(300)  # a call may be judged after its caller has had another answer
        for result in results:
            result.failure = result.first.failure
        return results

    async def warm_up(self):
        for _ in range(100):
            await self.call(0.2, 0.2, is_candidate=False)
        self.sent.clear()


@pytest.fixture
def worker(monkeypatch):
    for name, value in OFFLINE.items():
        monkeypatch.setenv(name, value)
    return Worker()


@pytest.fixture
def run(monkeypatch):
    selector = JumpingSelector()
    loop = asyncio.SelectorEventLoop(selector)
    loop.time = lambda: selector.now
    monkeypatch.setattr(clock, "now", loop.time)
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        yield runner.run


def one_in(number, long, short=0.2):
    return lambda draw: long if draw.random() < 1 / number else short


MIXES = {
    "one in 25 takes 9 s": one_in(25, 9),
    "one in 200 takes 40 s": one_in(200, 40),
    "all take four minutes": lambda draw: draw.uniform(200, 260),
    "lognormal": lambda draw: draw.lognormvariate(1, 1),
}


@pytest.mark.parametrize("weight", [0.05, 0.5, 1])
@pytest.mark.parametrize("mix", MIXES)
def test_a_new_worker_neither_cuts_nor_repeats_an_identical_candidates_long_calls(worker, run, mix, weight):
    results = run(worker.traffic(lambda draw: (MIXES[mix](draw), MIXES[mix](draw)), weight))

    assert {result.failure for result in results} == {""}
    assert worker.sent.total() == len(results)


@pytest.mark.parametrize("seed", range(3))
def test_the_baselines_own_unfinished_calls_excuse_the_candidates(worker, run, seed):
    wait = one_in(10, 200)
    run(worker.warm_up())
    results = run(worker.traffic(lambda draw: (wait(draw), wait(draw)), 0.5, seed=seed))

    assert {result.failure for result in results} == {""}
    assert worker.sent.total() == len(results)


def test_on_a_busy_worker_an_identical_candidate_takes_as_long_as_the_baseline(worker, run):
    async def duration(is_candidate):
        loop = asyncio.get_running_loop()
        call = asyncio.create_task(worker.call(0.25, 0.25, is_candidate=is_candidate))
        while not call.done():
            loop._selector.now += 0.125  # the other requests' work in each turn of the loop
            await asyncio.sleep(0)
        return call.result().first.duration

    assert run(duration(True)) == run(duration(False))


def test_a_batch_that_is_as_long_on_the_baseline_is_not_repeated(worker, run):
    async def batch():
        calls = (worker.call(55, 55, is_candidate=number % 8 == 0, weight=0.25) for number in range(24))
        return await asyncio.gather(*calls)

    run(worker.warm_up())

    assert {result.failure for result in run(batch())} == {""}
    assert worker.sent == {"new": 3, "old": 21}


def test_one_stuck_call_of_a_baseline_that_answers_others_does_not_excuse_a_hang(worker, run):
    async def calls():
        on_baseline = (worker.call(seconds, 0, is_candidate=False) for seconds in (600, 1))
        return await asyncio.gather(worker.call(0.2, HANGS), *on_baseline)

    run(worker.warm_up())

    assert run(calls())[0].seconds == pytest.approx(45.2, abs=0.15)


def test_a_batch_of_calls_longer_than_any_before_costs_one_repeat_and_no_cut(worker, run):
    async def batch():
        return await asyncio.gather(*(worker.call(180, 180) for _ in range(50)))

    run(worker.warm_up())
    results = run(batch()) + run(batch())

    assert {(result.version, result.failure) for result in results} == {("new", "")}
    assert worker.sent == {"new": 100, "old": 1}


def test_a_call_that_was_only_unlucky_teaches_the_worker_how_long_calls_can_be(worker, run):
    run(worker.warm_up())
    first = run(worker.call(0.2, 100))
    run(asyncio.sleep(60))
    second = run(worker.call(0.2, 100))

    assert (first.version, second.version, second.failure) == ("old", "new", "")


def test_a_candidate_that_hangs_is_rescued_and_then_no_longer_waited_for(worker, run):
    run(worker.warm_up())
    results = [run(worker.call(0.2, HANGS)) for _ in range(3)]

    assert {(result.version, result.failure) for result in results} == {("old", "timeout")}
    assert [result.seconds for result in results] == pytest.approx([45.2, 5.2, 5.2], abs=0.15)


@pytest.mark.parametrize("weight", [0.05, 1])
@pytest.mark.parametrize("share", [0.2, 1])
def test_every_hung_call_is_rescued_and_no_other(worker, run, share, weight):
    hung = []

    def waits(draw):
        hung.append(draw.random() < share)
        return 0.2, HANGS if hung[-1] else 0.2

    run(worker.warm_up())
    results = run(worker.traffic(waits, weight))

    assert all(result.version == "old" for result, hangs in zip(results, hung, strict=True) if hangs)
    failed = [hangs for result, hangs in zip(results, hung, strict=True) if result.failure]
    assert failed
    assert all(failed)
    assert worker.sent.total() == len(results) + len(failed)
    assert max(result.seconds for result in results) < 50


def test_callers_are_spared_the_wait_when_only_the_candidates_calls_are_overdue(worker, run):
    results = run(worker.traffic(lambda _: (0.2, HANGS), 0.05, gap=0.1))
    hung = [result for result in results if result.first.version is CANDIDATE]

    assert {(result.version, result.failure) for result in hung} == {("old", "timeout")}
    assert max(result.seconds for result in hung) < 15
    assert max(result.seconds for result in hung[2:]) < 5.5


def test_a_candidate_that_is_only_far_slower_has_no_failures_and_is_soon_waited_for(worker, run):
    results = run(worker.traffic(lambda _: (0.2, 20), 0.05, gap=0.2))

    assert {result.failure for result in results} == {""}
    assert all(result.version == result.first.version.name for result in results[200:])


def test_one_sessions_batch_of_long_calls_is_no_sign_of_a_hang(worker, run):
    async def batch():
        return await asyncio.gather(*(worker.call(20, 20, weight=0.05, unit=7) for _ in range(50)))

    run(worker.warm_up())
    run(batch())

    assert worker.sent == {"new": 50}


def test_a_worker_that_has_seen_no_answer_still_rescues_before_an_sdk_gives_up(worker, run):
    result = run(worker.call(1, HANGS))

    assert (result.version, result.failure) == ("old", "timeout")
    assert result.seconds < 600


def test_a_hung_call_is_rescued_before_its_caller_hangs_up(worker, run):
    run(worker.warm_up())
    result = run(worker.call(0.2, HANGS, client_timeout=10))

    assert (result.version, result.seconds) == ("old", pytest.approx(7.7, abs=0.15))


def test_calls_that_are_known_to_come_near_their_callers_time_out_are_not_repeated(worker, run):
    run(worker.call(9, 9, is_candidate=False))
    result = run(worker.call(9, 9, client_timeout=10))

    assert (result.version, worker.sent) == ("new", {"old": 1, "new": 1})


@pytest.mark.parametrize("how", ["fails", "hangs"])
def test_a_candidate_that_cannot_do_the_long_calls_is_rolled_back(worker, run, how):
    canary, draw = Canary(Policy.model_validate({"min_stage_time": 0}), now=0.0), random.Random(0)

    async def call():
        started, is_candidate, wait = clock.now(), draw.random() < canary.weight, one_in(25, 9)(draw)
        own = HANGS if wait == 9 and how == "hangs" else wait
        result = await worker.call(wait, own, is_candidate=is_candidate, fails=wait == 9)
        ended.append((started, is_candidate, bool(result.failure)))

    async def rollout():
        async with asyncio.TaskGroup() as calls:
            while canary.phase == "running" and clock.now() < 5000:
                for _ in range(100):
                    calls.create_task(call())
                    await asyncio.sleep(0.5)
                started, candidate, failed = map(np.array, zip(*ended, strict=True))
                ended.clear()
                canary.observe(Outcomes(started=started, candidate=candidate, failed=failed))
                canary.decide(now=clock.now())

    ended = []
    run(rollout())

    assert canary.phase == "rolled_back"


def test_keep_alives_reach_the_caller_once_long_waits_are_known(worker, run):
    Attempt, Rescue, Limits = worker.parts
    request = Request(Api.MESSAGES, {"messages": [], "stream": True})

    async def pings():
        while True:
            await asyncio.sleep(10)
            yield {"type": "ping"}

    async def dispatch(data):
        return asyncio.sleep(0, pings())

    async def first_chunk():
        rescue = Rescue(Attempt(request, CANDIDATE), BASELINE, None, worker.history, "r", Limits())
        return await anext(await rescue.run(dispatch)), rescue.candidate.elapsed

    run(worker.call(90, 90, is_candidate=False))

    assert run(first_chunk()) == ({"type": "ping"}, pytest.approx(20))


def test_an_answer_is_handed_on_in_the_next_turn_of_the_loop(worker, run):
    """LiteLLM's logging of the call starts a few turns later, and must not come before the response."""
    Attempt, Rescue, Limits = worker.parts
    turns = []

    async def answer():
        loop = asyncio.get_running_loop()
        loop.call_soon(loop.call_soon, turns.append, "the turn after next")
        return completion("new", {"content": "Yes."}, 1, 1)

    async def dispatch(data):
        return answer()

    async def serve():
        attempt = Attempt(Request(Api.CHAT, {"messages": []}), CANDIDATE)
        await Rescue(attempt, BASELINE, None, worker.history, "r", Limits()).run(dispatch)
        return list(turns)

    assert run(serve()) == []


def test_one_freak_wait_is_forgotten():
    timeout = AdaptiveTimeout()
    timeout.observe(500, is_candidate=False)
    limits = []
    for _ in range(2):
        for _ in range(GENERATION):
            timeout.observe(1, is_candidate=False)
        limits.append(timeout.seconds)

    assert limits == [1000, 45]
