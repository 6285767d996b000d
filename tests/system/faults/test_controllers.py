"""Real controller processes that are killed, frozen, cut off and fed garbage."""

import json
import threading
import time
from contextlib import contextmanager
from itertools import count
from statistics import median
from types import SimpleNamespace

import msgspec
import pytest

from litecanary.common.serialization import encode
from litecanary.models.events import Batch
from litecanary.store import command_queue, connect, keys
from tests.support.controller_harness import FakeWorker
from tests.support.fault_injection import Controller, Redis, relay_to
from tests.support.servers import eventually

pytestmark = pytest.mark.xdist_group("controllers")

TAKEOVER_SECONDS = 10
PASSWORD = "hunter2-hunter2"
_numbers = count()


@pytest.fixture(scope="module")
def shared_pair(tmp_path_factory):
    folder = tmp_path_factory.mktemp("controllers")
    with Redis(folder, "--requirepass", PASSWORD) as redis, relay_to(redis) as relay:
        url, relayed = (url.replace("://", f"://:{PASSWORD}@") for url in (redis.url, relay.url))
        with Controller(relayed, folder / "a.log") as first, Controller(relayed, folder / "b.log") as second:
            yield SimpleNamespace(url=url, relay=relay, controllers=[first, second], store=connect(url))


@pytest.fixture
def pair(shared_pair):
    """Two controllers, and a live rollout of a new alias."""
    pair, number = shared_pair, next(_numbers)
    for controller in pair.controllers:
        controller.wake() if controller.alive else controller.start()
    pair.alias, pair.worker = f"alias-{number}", FakeWorker(pair.url, seed=number, name=f"worker-{number}")
    pair.worker.models[pair.alias] = pair.worker.models["support"]
    pair.worker.report()
    assert send(pair, "start", candidate="support-v2", policy='{"min_stage_time": "1h"}').ok
    pair.leader = eventually(lambda: next((part for part in pair.controllers if beats(pair, part)), None))
    (pair.standby,) = set(pair.controllers) - {pair.leader}
    yield pair
    pair.worker.store.leave(pair.worker.name)
    logs = "".join(controller.log.read_text() for controller in pair.controllers)
    assert "Traceback" not in logs
    assert PASSWORD not in logs


def send(pair, action, **fields):
    command_id = command_queue.queue(pair.store.redis, {"action": action, "alias": pair.alias, **fields})
    return command_queue.reply_to(pair.store.redis, command_id, 20)


def beats(pair, controller):
    return controller.holds(pair.store.redis.call("GET", keys.HEARTBEAT))


def counted(pair):
    state = pair.store.state(pair.alias)
    assert sum(state.served.values()) == sum(state.rollout.requests.values())
    return sum(state.served.values())


@contextmanager
def traffic(pair):
    """On leaving, every outcome must come to be counted, once."""
    done, rows = threading.Event(), []

    def serve():
        while not done.wait(0.02):
            rows.extend(pair.worker.serve(10, pair.alias))
            pair.worker.report()

    thread = threading.Thread(target=serve)
    thread.start()
    try:
        eventually(lambda: counted(pair))
        yield rows
    finally:
        done.set()
        thread.join()
    eventually(lambda: counted(pair) >= len(rows))
    assert counted(pair) == len(rows)


def takeover(pair):
    """Seconds until the standby has made its first commit."""
    began = time.monotonic()
    eventually(lambda: beats(pair, pair.standby), TAKEOVER_SECONDS)
    pair.leader, pair.standby = pair.standby, pair.leader
    return time.monotonic() - began


def test_a_frozen_leader_is_replaced_and_once_woken_writes_nothing(pair):
    def exported():
        return sum(controller.metric("litecanary_requests_total") for controller in pair.controllers)

    before = exported()
    with traffic(pair) as rows:
        time.sleep(0.5)  # so that it holds outcomes which it has not committed
        pair.leader.freeze()
        takeover(pair)
        pair.standby.wake()
        eventually(lambda: '"standing by"' in pair.standby.log.read_text().splitlines()[-1])

    assert beats(pair, pair.leader)
    assert eventually(lambda: exported() - before == len(rows))


@pytest.mark.slow
def test_a_standby_takes_over_from_a_killed_leader_and_obeys_what_was_queued(pair):
    with traffic(pair):
        pair.leader.kill()
        command_id = command_queue.queue(pair.store.redis, {"action": "pause", "alias": pair.alias})
        takeover(pair)

    assert command_queue.reply_to(pair.store.redis, command_id, 5).ok
    assert [step.event for step in pair.store.history(pair.alias)] == ["paused", "started"]


def test_a_leader_that_is_told_to_stop_hands_over_its_lease(pair):
    with traffic(pair):
        pair.leader.stop()

        assert pair.leader.process.returncode == 0
        assert not pair.leader.holds(pair.store.redis.call("GET", keys.LEADER))
        takeover(pair)


def test_a_commit_whose_reply_is_lost_takes_effect_once(pair):
    lost = pair.relay.lost_replies
    with traffic(pair):
        pair.relay.lose_reply_to(b'"event":"paused"')

        assert send(pair, "pause").ok
        assert send(pair, "resume").ok

    assert pair.relay.lost_replies == lost + 1
    assert [step.event for step in pair.store.history(pair.alias)] == ["resumed", "paused", "started"]


def test_garbage_in_any_stream_is_skipped_and_blocks_nothing(pair):
    future = msgspec.json.decode(encode(Batch(worker="other", number=1, sent_at=0))) | {"format": 99}
    garbage = [b"", b"\xff\x00{", b"null", b"[" * 100_000, b'{"format": 1}', json.dumps(future)]
    unreadable = pair.leader.metric("litecanary_unreadable_entries_total")
    with traffic(pair):
        for stream, field in (("outcomes", "batch"), ("commands", "action"), ("changes", "route")):
            for payload in garbage:
                pair.store.redis.call("XADD", keys.PREFIX + stream, "*", field, payload)
            pair.store.redis.call("XADD", keys.PREFIX + stream, "*", b"\xff", "no known field")

        assert send(pair, "pause").ok

    assert [entry.fields[b"ok"] for entry in pair.store.redis.newest(keys.REPLIES, 8)[1:]] == [b"no"] * 7
    assert pair.leader.metric("litecanary_unreadable_entries_total") == unreadable + 7
    assert "Batch has format 99" in pair.leader.log.read_text()


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["kill", "freeze", "stop"])
def test_each_of_ten_takeovers_takes_under_ten_seconds(pair, fault):
    seconds = []
    with traffic(pair):
        for trial in range(10):
            time.sleep(1 + trial / 10)  # a different moment of the leader's tick each time
            began = time.monotonic()
            getattr(pair.leader, fault)()
            takeover(pair)
            seconds.append(time.monotonic() - began)
            pair.standby.wake() if fault == "freeze" else pair.standby.start()

    print(f"takeover after {fault}: median {median(seconds):.1f} s, longest {max(seconds):.1f} s")
    assert max(seconds) < TAKEOVER_SECONDS
