import json

import pytest

from litecanary import Policy
from litecanary.lifecycle.release_records import Record, Subject, seal
from litecanary.models.actor import Actor
from litecanary.models.check_result import CheckResult, Verdict
from litecanary.models.phase import Phase
from litecanary.models.rollout import Admission
from litecanary.models.version import Version
from litecanary.planning.conclusion import simulated_warning
from litecanary.planning.simulation.runner import Ending
from litecanary.services import publishing
from litecanary_controller.reconcile.start_summary import start_summary
from tests.support.controller_harness import entry

SETTLED = ["quality", "errors", "refusals", "malformed", "latency", "cost"]
DAY = 86_400


def publish(harness, age=60, settled=SETTLED, baseline="support", behaviour=Verdict.INCONCLUSIVE, **policy):
    fleet = harness.store.fleet()
    old, new = (Subject(name, fleet.arm(Version.plain(name)).hash) for name in (baseline, "support-v2"))
    record = Record(
        alias="support",
        baseline=old,
        candidate=new,
        dataset=None,
        judge=None,
        policy=Policy.parse(policy).model_dump(mode="json"),
        author="ci",
        created_at=harness.now() - age,
        checks=[
            *(CheckResult(name=name, verdict=Verdict.PASS) for name in SETTLED),
            CheckResult(name="behaviour", verdict=behaviour, enforced=False),
        ],
        verdict=Verdict.PASS,
        settled=settled,
    )
    publishing.publish(harness.store, Actor("ci", verified=True), seal(record))


def start(harness, **policy):
    reply = harness.command(
        "start", candidate="support-v2", policy=json.dumps({"min_stage_time": 0, **policy})
    )
    assert reply.ok, reply.message
    rollout = harness.state().rollout
    return {check.name for check in rollout.checks if check.detail.startswith("settled")}, rollout.weight


def test_a_recent_comparison_settles_its_checks_also_across_a_restart(harness):
    publish(harness)
    settled, weight = start(harness)
    assert "quality" in settled and weight == 0.25
    harness.restart()
    for _ in range(2):
        harness.serve(300)
        harness.step()
    assert harness.state().rollout.phase == "promoted", harness.state().rollout.reason


@pytest.mark.parametrize(
    "record",
    [
        {"age": 8 * DAY},
        {"age": -DAY},
        {"settled": []},
        {"baseline": "support-v3"},
        {"false_promotion": 0.2},
        {"checks": {"quality": {"margin": 0.1}, "errors": {"margin": 0.1}}, "settled": ["quality", "errors"]},
    ],
)
def test_one_that_is_old_or_lax_or_of_other_versions_settles_nothing(harness, record):
    publish(harness, **record)
    assert start(harness) == (set(), 0.05)


def test_stated_stages_stay(harness):
    publish(harness)
    assert start(harness, stages=[1, 100])[1] == 0.01


def test_a_rollback_voids_the_comparison(harness):
    publish(harness)
    start(harness)
    harness.command("rollback")
    assert start(harness) == (set(), 0.05)


def test_thin_traffic_is_pointed_to_compare_until_pairs_have_settled_it():
    def warnings(settled):
        notes = start_summary(
            Admission("ungated"), Policy(), (500 / DAY, 0.0), entry("a"), entry("b"), settled
        )
        return [note for note in notes if note.startswith("warning")]

    assert "`litecanary compare`" in warnings([])[0] and not warnings(SETTLED)
    held = Ending(Phase.HELD, 0, 0, 0.0)
    assert "`litecanary compare`" in simulated_warning(Policy(), [held], None)


@pytest.mark.parametrize("verdict", [Verdict.PASS, Verdict.INCONCLUSIVE])
def test_behaviour_is_guarded_only_if_the_pairs_looked_alike(harness, verdict):
    publish(harness, behaviour=verdict)
    reply = harness.command("start", candidate="support-v2")
    settled = next(line for line in reply.message.splitlines() if line.startswith("settled"))
    assert ("behaviour" in settled) == (verdict is Verdict.PASS)
