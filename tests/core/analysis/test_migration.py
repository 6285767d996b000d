"""checkpoints-1.json holds rollouts as format 1 stored them, with the checks that they showed then."""

import json
import re
from base64 import b64decode
from pathlib import Path

import pytest

from litecanary import Canary
from litecanary.planning.simulation import VersionProfile, Workload
from litecanary.planning.simulation.workload import TrafficGenerator
from tests.support.canary_traffic import TRUSTED

STORED = json.loads((Path(__file__).parents[2] / "store" / "checkpoints-1.json").read_text())


def restore(stage):
    return Canary.restore(b64decode(STORED[stage]["checkpoint"]))


def comparable(line, counts):
    """A slice's interval is left out: its share of the error budget goes by the number of rates."""
    return re.sub(r"\[.*\]", "", line) if line.startswith("slice") else line, counts


@pytest.mark.parametrize("stage", STORED)
def test_a_checkpoint_of_format_1_shows_the_same_checks(stage):
    for canary in (restore(stage), Canary.restore(restore(stage).checkpoint())):
        canary.observe_judge(TRUSTED)
        shown = {check.name: [check.line(), check.counts] for check in canary.checks}

        for name, stored in STORED[stage]["checks"].items():
            assert comparable(*shown[name]) == comparable(*stored)


def test_its_judge_has_yet_to_be_tested():
    (judge,) = (check for check in restore("shadow").checks if check.name == "judge")
    assert judge.verdict == "INCONCLUSIVE" and "known-bad" in judge.detail


@pytest.mark.parametrize(("errors", "ending"), [(0.01, "promoted"), (0.2, "rolled_back")])
def test_its_rollout_goes_on(errors, ending):
    canary, arms = restore("split"), (VersionProfile(errors=0.01), VersionProfile(errors=errors))
    traffic = TrafficGenerator(Workload(*arms, session_length=1, rare_slice=0.3), 1)
    traffic.sent = sum(canary.requests.values())

    while canary.phase == "running" and traffic.sent < 60_000:
        for batch in traffic.send(1000, canary.weight):
            canary.observe(batch)
        canary.decide(traffic.now)

    assert canary.phase == ending
