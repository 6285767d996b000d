"""Rollouts come and go under load, while controllers and Redis are killed, frozen and cut off."""

import json
import os
import random
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress
from itertools import count

import pytest

from litecanary.errors import StoreError
from litecanary.store import command_queue, keys
from tests.support.full_system import Application, whole_system
from tests.support.servers import eventually

pytestmark = pytest.mark.slow

SEED = int(os.environ.get("LITECANARY_TEST_SEED", "1"))
POLICY = {
    "stages": [25, 50, 100],
    "min_stage_time": 1,
    "min_stage_requests": 5,
    "checks": {
        "errors": {"margin": 0.1, "ceiling": 0.5},
        "refusals": {"margin": 0.1},
        "latency": "off",
        "cost": "off",
    },
}
# Each event, the phases that it may follow, and the phase that it leads to. None is "no live rollout".
LEGAL = {
    "started": ({None}, "running"),
    "advanced": ({"running"}, "running"),
    "paused": ({"running"}, "paused"),
    "resumed": ({"paused"}, "running"),
    "promoted": ({"running"}, None),
    "rolled_back": ({"running", "paused"}, None),
}


class Faults:
    """Each lasts a drawn time, of which some pass the lease (5 s) and the time-out on Redis (3 s)."""

    NAMES = (
        "kill_leader",
        "kill_any_controller",
        "freeze_leader",
        "kill_redis",
        "freeze_redis",
        "cut_connections",
        "lose_a_commits_reply",
        "lose_a_batchs_reply",
    )

    def __init__(self, system, longest):
        self.system, self.longest, self.random = system, longest, random.Random(SEED)

    def inflict(self, rounds):
        names = [name for _ in range(rounds) for name in self.random.sample(self.NAMES, len(self.NAMES))]
        for name in names:
            getattr(self, name)()
            time.sleep(self.random.uniform(0, self.longest / 2))
        return len(names)

    def kill_leader(self):
        self._for_a_while(self._leader(), "kill", "start")

    def kill_any_controller(self):
        self._for_a_while(self.random.choice(self.system.controllers), "kill", "start")

    def freeze_leader(self):
        self._for_a_while(self._leader(), "freeze", "wake")

    def kill_redis(self):
        self._for_a_while(self.system.redis, "kill", "start")

    def freeze_redis(self):
        self._for_a_while(self.system.redis, "freeze", "wake")

    def cut_connections(self):
        self.system.relay.cut()

    def lose_a_commits_reply(self):
        self._lose_reply(b"$5\r\nXTRIM\r\n")

    def lose_a_batchs_reply(self):
        self._lose_reply(b"$5\r\nbatch\r\n")

    def _lose_reply(self, marker):
        lost = self.system.relay.lost_replies
        self.system.relay.lose_reply_to(marker)
        eventually(lambda: self.system.relay.lost_replies > lost, 30)

    def _leader(self):
        return self.system.leader() or self.system.controllers[0]

    def _for_a_while(self, part, harm, mend):
        getattr(part, harm)()
        time.sleep(self.random.uniform(0, self.longest))
        getattr(part, mend)()


@contextmanager
def release_manager(system):
    """Starts one rollout after another, with a pause now and then. Yields the ids of its commands."""
    done, sent, luck = threading.Event(), [], random.Random(SEED)

    def manage():
        for turn in count():
            with suppress(StoreError):
                state = system.store.state("chaos")
                if not state.live:
                    good = "good" if state.baseline.name != "good" else "also-good"
                    candidate = luck.choice([good, "refuser"])
                    fields = {"action": "start", "candidate": candidate, "policy": json.dumps(POLICY)}
                else:
                    fields = {"action": "resume" if turn % 10 else "pause"}
                sent.append(command_queue.queue(system.store.redis, {"alias": "chaos", **fields}))
            if done.wait(0.5):
                return

    thread = threading.Thread(target=manage)
    thread.start()
    try:
        yield sent
    finally:
        done.set()
        thread.join()


def check_history(steps):
    phase, stage, baseline, rollout_ids = None, 0, "chaos", []
    for step in steps:
        rollout = step.rollout
        assert step.event in LEGAL, step
        before, after = LEGAL[step.event]
        assert phase in before, step
        if step.event == "started":
            assert rollout.id not in rollout_ids
            assert rollout.requests == {"baseline": 0, "candidate": 0}
            rollout_ids.append(rollout.id)
            stage = 0
        phase, stage = after, stage + (step.event == "advanced")
        assert (rollout.id, rollout.stage, rollout.baseline.name) == (rollout_ids[-1], stage, baseline), step
        if step.event == "promoted":
            assert (stage, rollout.candidate.name != "refuser") == (2, True), step
            baseline = rollout.candidate.name
        elif step.event == "rolled_back":
            assert rollout.candidate.name == "refuser", step
        else:
            assert rollout.weight == POLICY["stages"][stage] / 100, step
        assert step.baseline.name == baseline, step


def run_chaos(system, rounds, longest):
    system.start("chaos", "refuser", POLICY)
    application, began = Application(system.gateway, "chaos"), time.monotonic()
    with application.busy(users=4), release_manager(system) as sent:
        faults = Faults(system, longest).inflict(rounds)
        system.heal()
        eventually(lambda: "rolled_back" in system.events("chaos"), 60)
    with suppress(AssertionError):  # the comparison below says more
        eventually(lambda: system.served("chaos") == application.counts(), 30)
    assert command_queue.reply_to(system.store.redis, sent[-1], 20)

    steps = list(system.store.history("chaos"))[::-1]
    events = Counter(step.event for step in steps)
    waits = sorted(answer.seconds * 1000 for answer in application.answers)
    print(f"seed {SEED}: {faults} faults in {time.monotonic() - began:.0f} s")
    print(f"{len(sent)} commands, {dict(events)}")
    print(f"{len(waits)} requests, median {waits[len(waits) // 2]:.0f} ms, longest {waits[-1]:.0f} ms")
    assert application.errors == []
    assert system.served("chaos") == application.counts()
    assert set(sent) <= {entry.id for entry in system.store.walk(keys.REPLIES)}
    check_history(steps)
    return events


def test_one_of_each_fault_loses_nothing(system):
    run_chaos(system, rounds=1, longest=0.6)


def test_two_workers_and_two_controllers_come_through_56_faults(tmp_path):
    with whole_system(tmp_path, workers=2) as system:
        system.heal()

        events = run_chaos(system, rounds=7, longest=7)

        assert events["promoted"] and events["rolled_back"]
        assert len(system.store.fleet().workers) == 2
        assert "litecanary: unexpected" not in system.gateway.log.read_text()
        assert not [part for part in system.controllers if "Traceback" in part.log.read_text()]
