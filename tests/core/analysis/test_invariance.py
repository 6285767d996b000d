"""Batching, checkpoints and reading the results must not change a decision."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from litecanary import Canary, Feedback, Outcomes, Policy
from litecanary.errors import InputError
from litecanary.planning.simulation import VersionProfile, Workload
from litecanary.planning.simulation.workload import SLICES, TrafficGenerator

WIDE = {"margin": 0.15}
POLICY = Policy.parse(
    {
        "min_stage_time": 0,
        "min_stage_requests": 5,
        "stages": [30, 60, 100],
        "checks": {
            "errors": WIDE,
            "refusals": WIDE,
            "quality": WIDE,
            "latency": {"max_increase": 1},
            "cost": {"max_increase": 0.5},
            "slices": {"names": list(SLICES), "margin": 0.3},
        },
    }
)


def pieces(batch, cuts):
    for first, end in pairwise(sorted({0, len(batch), *(cut for cut in cuts if cut < len(batch))})):
        columns = dict(zip(batch.columns, batch.table[:, first:end], strict=True))
        unit = None if batch.unit is None else batch.unit[first:end]
        yield type(batch)(**columns, unit=unit, slice=batch.slice[first:end])


def assert_alike(ours, theirs):
    assert (ours.phase, ours.weight, ours.stage_requests) == (
        theirs.phase,
        theirs.weight,
        theirs.stage_requests,
    )
    for one, other in zip(ours.checks, theirs.checks, strict=True):
        assert (one.verdict, one.counts) == (other.verdict, other.counts)
        assert one.estimate == pytest.approx(other.estimate, abs=1e-4)
        assert one.interval == pytest.approx(other.interval, abs=1e-4)


@settings(max_examples=25)
@given(
    seed=st.integers(0, 10**6),
    quality=st.sampled_from([0.8, 0.7, 0.5]),
    sessions=st.sampled_from([0, 1]),
    delays=st.sampled_from([(0, 0), (5, 30)]),
    cuts=st.lists(st.integers(1, 400), max_size=6),
    restore_at=st.integers(0, 30),
)
def test_batching_and_checkpoints_change_no_decision(seed, quality, sessions, delays, cuts, restore_at):
    arms = VersionProfile(errors=0.02), VersionProfile(quality=quality, errors=0.02)
    traffic = TrafficGenerator(
        Workload(*arms, session_length=sessions, label_delays=delays, rare_slice=0.3), seed
    )
    whole, split, fed = Canary(POLICY, 0), Canary(POLICY, 0), 0
    for _ in range(6):
        batches = traffic.send(400, whole.weight)
        for batch in batches:
            whole.observe(batch)
        for piece in (piece for batch in reversed(batches) for piece in pieces(batch, cuts)):
            split.observe(piece)
            fed += 1
            if fed % 3 == 0:
                assert split.stage_requests  # reading takes the rows in
            if fed % 31 == restore_at:
                split = Canary.restore(split.checkpoint())
        whole.decide(traffic.now)
        split.decide(traffic.now)
        assert_alike(whole, split)


def test_rows_one_at_a_time_end_as_one_batch_does():
    traffic = TrafficGenerator(
        Workload(candidate=VersionProfile(quality=0.4), rare_slice=0.3, session_length=1), 1
    )
    whole, single = Canary(POLICY, 0), Canary(POLICY, 0)

    for batch in traffic.send(500, 0.3):
        whole.observe(batch)
        for row in pieces(batch, range(500)):
            single.observe(row)
            single.checkpoint()
    whole.decide(50)
    single.decide(50)

    assert whole.phase == "rolled_back"
    assert single.reason == whole.reason
    assert_alike(whole, single)


@pytest.mark.parametrize("session_length", [0, 5])
def test_a_checkpoint_does_not_grow_with_the_requests(session_length):
    policy = Policy(stages=[25, 100], min_stage_time=1e5, false_rollback=1e-6)
    canary, traffic, sizes = (
        Canary(policy, 0),
        TrafficGenerator(Workload(session_length=session_length, rate=1000), 0),
        [],
    )
    for total in (100_000, 500_000):
        while traffic.sent < total:
            for batch in traffic.send(10_000, canary.weight):
                canary.observe(batch)
            canary.decide(traffic.now)
        sizes.append(len(canary.checkpoint()))

    assert canary.phase == "running"
    assert sizes[1] < 1.2 * sizes[0] < 300_000


def test_a_checkpoint_of_another_format_or_a_damaged_one_is_refused():
    canary = Canary(Policy(), 0)
    canary.observe(Outcomes([1], [True], [False]))
    canary.observe(Feedback([1], [True], [np.float32(0.5)]))
    checkpoint = canary.checkpoint()

    with pytest.raises(InputError, match="not in format 1 or 2"):
        Canary.restore(b"\x03" + checkpoint[1:])
    with pytest.raises(InputError, match="damaged"):
        Canary.restore(checkpoint[:-9])
