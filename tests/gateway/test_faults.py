"""One worker or two, and a Redis that freezes, forgets and dies. The last test on `stack` stops it."""

import shutil
import signal
import stat
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import pytest
from msgspec.structs import replace

from litecanary.models.request_id import read
from litecanary.store import keys
from tests.support.gateway_stack import CLOCK, gateway_stack
from tests.support.manual_controller import Control, push
from tests.support.sdk_clients import ask
from tests.support.servers import eventually

CACHE = {"cache": True, "cache_params": {"type": "local", "mode": "default_off"}}
CONFIG = {"litellm_settings": {"callbacks": [CLOCK, "litecanary_gateway.plugin"], **CACHE}}
NEW_CONNECTION = {"connection": "close"}  # so that requests reach every worker


@pytest.fixture(scope="module", params=[1, pytest.param(2, marks=pytest.mark.slow)])
def stack(tmp_path_factory, request):
    with gateway_stack(tmp_path_factory.mktemp("faults"), workers=request.param, config=CONFIG) as stack:
        yield stack


@contextmanager
def frozen(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def versions(stack, number=8, headers=NEW_CONNECTION, **options):
    with ThreadPoolExecutor(4) as pool:
        return {
            reply.version
            for reply in pool.map(lambda _: ask(stack, extra_headers=headers, **options), range(number))
        }


def all_ahead_with(stack, routes):
    return [worker.ahead for worker in stack.workers()] == [routes] * stack.worker_count


def test_a_rollback_reaches_a_conversation_on_every_worker_despite_the_cache(stack, control):
    session = {**NEW_CONNECTION, "x-litellm-session-id": "one"}
    cached = {"headers": session, "extra_body": {"cache": {"use-cache": True}}}
    control.start()

    def every_worker_served():
        assert versions(stack, **cached) == {"support-v2"}
        control.rest(wait=0.1)
        return len({batch.worker for batch in control.batches}) == stack.worker_count

    eventually(every_worker_served)
    stack.provider.script({"support": {"answer": "From the baseline."}})
    control.roll_back()

    replies = [ask(stack, extra_headers=session, extra_body=cached["extra_body"]) for _ in range(10)]
    assert {(reply.version, reply.text) for reply in replies} == {("support", "From the baseline.")}


def test_a_frozen_redis_delays_nothing_and_gets_every_outcome_afterwards(stack, control):
    control.start()
    with frozen(stack.redis_process):
        assert versions(stack, 2, timeout=2) == {"support-v2"}  # a call to Redis would take 3 s
        stack.skip(30)
        assert versions(stack, timeout=2) == {"support"}

    def delivered():
        control.rest(wait=0.1)
        once = {(batch.worker, batch.number): batch.outcomes for batch in control.batches}
        rows = [row for rows in once.values() for row in rows if row.revision == control.route.revision]
        return len(rows) >= 10 and sorted(bool(row.rollout) for row in rows)

    assert eventually(delivered) == [False] * 8 + [True] * 2
    control.beat()
    eventually(lambda: ask(stack).version == "support-v2")


def test_a_replica_that_missed_the_rollback_does_not_bring_the_candidate_back(stack, control):
    live = control.start()
    reverted = control.roll_back()
    later = reverted.revision + 1000
    for stale in (
        live,
        replace(live, revision=later, lineage=[0, live.revision]),
        replace(reverted, revision=later, lineage=[0, live.revision], baseline=live.candidate),
    ):
        push(stack.redis, stale)
        eventually(partial(all_ahead_with, stack, [reverted]))
        assert versions(stack, 4) == {"support"}
        reverted = control.change()
        assert all_ahead_with(stack, [])


def test_when_redis_comes_back_empty_the_baseline_stays_and_old_ids_still_hold(stack, control):
    control.start()
    control.promote()
    route = control.start("support", baseline="support-v2")
    request_id = ask(stack).request_id
    stack.redis.call("FLUSHALL")
    stack.redis.call("SET", keys.SECRET, b"a new secret")
    control.beat()

    eventually(lambda: all_ahead_with(stack, [route]))
    assert versions(stack) == {"support-v2"}
    assert read(ask(stack).request_id, b"a new secret").version == "support-v2"
    assert stack.http.post("/litecanary/feedback", json={"request_id": request_id, "score": 1}).is_success
    assert control.catalog().models.keys() == {"support", "support-v2"}


def test_sigterm_flushes_and_saves_the_routes(stack):
    control = Control(stack)
    control.start()
    control.promote()
    with frozen(stack.redis_process):
        versions(stack)
        stack.process.terminate()
        time.sleep(1)
    stack.stop()
    assert len({row.started for row in control.rest(wait=0)}) == 8
    assert not stack.workers()
    (saved,) = (stack.folder / "data" / "gateway").iterdir()
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600


@pytest.mark.slow
def test_without_redis_a_worker_serves_its_saved_routes_or_else_the_config_and_says_so(tmp_path):
    with gateway_stack(tmp_path, config=CONFIG) as stack:
        control = Control(stack)
        control.start()
        control.promote()
        stack.stop()
        with frozen(stack.redis_process):
            stack.start(wait_for_reports=False)
            assert ask(stack).version == "support-v2"
        eventually(stack.workers)

        stack.stop()
        shutil.rmtree(stack.folder / "data")
        with frozen(stack.redis_process):
            stack.start(wait_for_reports=False)
            assert ask(stack).version is None

        eventually(lambda: [worker.unrouted for worker in stack.workers()] == [1])
        assert ask(stack).version == "support-v2"
