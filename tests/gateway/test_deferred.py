import asyncio
from functools import partial

from litecanary_gateway import clock
from litecanary_gateway.serving.deferred import HURRY_SECONDS, MAX_JOBS, DeferredWork

WAIT_SECONDS = 0.01


def test_jobs_wait_and_then_run_in_order_again_and_again():
    async def scenario():
        work, done = DeferredWork(WAIT_SECONDS), []
        for batch in ([1, 2], [3]):
            done.clear()
            for number in batch:
                work.add(partial(done.append, number))
            assert done == []
            await asyncio.sleep(2 * WAIT_SECONDS)
            assert done == batch

    asyncio.run(scenario())


def test_an_urgent_job_runs_at_once_after_those_that_wait_even_if_one_fails():
    async def scenario():
        work, done = DeferredWork(WAIT_SECONDS), []
        work.add(lambda: 1 / 0)
        work.add(partial(done.append, "waited"))
        work.add(partial(done.append, "urgent"), at_once=True)
        assert done == ["waited", "urgent"]

    asyncio.run(scenario())


def test_a_hurry_runs_what_waits_and_holds_for_one_alias_for_a_while(monkeypatch):
    async def scenario():
        work, done = DeferredWork(3600), []
        monkeypatch.setattr(clock, "now", lambda: 10.0)
        work.add(partial(done.append, "waited"))
        work.hurry("support")
        assert done == ["waited"]
        assert (work.is_hurried("support"), work.is_hurried("sales")) == (True, False)
        monkeypatch.setattr(clock, "now", lambda: 10.0 + HURRY_SECONDS)
        assert not work.is_hurried("support")

    asyncio.run(scenario())


def test_no_more_than_a_batch_ever_waits():
    async def scenario():
        work, done = DeferredWork(WAIT_SECONDS), []
        for number in range(5 * MAX_JOBS + 3):
            work.add(partial(done.append, number))
            assert number - len(done) < MAX_JOBS
        work.run()
        assert done == list(range(5 * MAX_JOBS + 3))

    asyncio.run(scenario())
