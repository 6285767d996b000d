"""Emergency commands: the way back, and workers whose configs differ."""

import re
import shlex

import pytest

from litecanary.store import keys
from tests.support.controller_harness import FakeWorker, entry


def promote(harness, name):
    harness.start(name)
    assert harness.command("promote", reason="fine").ok


@pytest.fixture
def staging(harness):
    """After a promotion, a second gateway with other models comes to share the Redis."""
    promote(harness, "support-v2")
    worker = FakeWorker(harness.url, name="staging")
    worker.models = {"support": entry("cheap"), "support-v3": entry("cheap-3", mode="embedding")}
    worker.report()
    return worker


@pytest.mark.parametrize(
    "releases", [["support-v2"], ["terse"], ["support-v2", "terse"], ["terse", "support-v3"]]
)
def test_a_rollback_that_changes_nothing_gives_the_pin_that_goes_back_further(
    harness, cli, monkeypatch, releases
):
    monkeypatch.setattr("litecanary.services.rollouts.SWITCH_SECONDS", 0)
    harness.worker.models["last"] = entry("last")
    harness.apply(
        versions={"terse": {"model": "support-v2", "prompt": {"mode": "append", "text": "Be brief."}}}
    )
    for name in releases:
        promote(harness, name)
    before = harness.state().rollout.baseline
    harness.start("last")
    harness.command("rollback")

    reply = harness.command("rollback")

    assert reply.ok
    assert f"nothing changed. support serves {releases[-1]}" in reply.message
    assert harness.route().baseline.name == releases[-1]
    harness.store.redis.call("DEL", keys.LEADER)
    cli(*shlex.split(re.search("`litecanary (.*)`", reply.message)[1]))
    assert harness.route().baseline == before


def test_with_nothing_to_go_back_to_it_says_what_is_served(harness):
    harness.start()
    harness.command("rollback")

    assert harness.command("rollback").message.endswith(
        "support serves support, as the LiteLLM config has it"
    )


def test_a_rollback_is_not_refused_for_another_workers_config(harness, staging):
    reply = harness.command("rollback")

    assert (reply.ok, harness.route().baseline.name) == (True, "support")
    assert "another entry for support: staging" in reply.message


@pytest.mark.parametrize("version", ["support", "support-v3"])
def test_nor_is_a_pin(harness, staging, version):
    reply = harness.command("pin", version=version, reason="outage")

    assert reply.ok, reply.message
    assert harness.route().baseline.entry == harness.worker.models[version].hash


def test_nor_one_of_a_model_that_only_a_few_workers_have(harness, staging, cli, monkeypatch):
    monkeypatch.setattr("litecanary.services.rollouts.SWITCH_SECONDS", 0)
    staging.report(id="staging-2")
    harness.worker.models["spare"] = entry("spare")
    harness.worker.report()
    harness.store.redis.call("DEL", keys.LEADER)

    printed = cli("pin", "support", "spare", "--reason", "outage")

    assert harness.route().baseline.name == "spare"
    assert "no spare, and serve support's own entry: staging, staging-2" in printed


def test_nor_is_a_promotion_by_hand_unless_no_worker_has_the_candidate(harness):
    harness.start()
    staging = FakeWorker(harness.url, name="staging")
    for worker in (staging, harness.worker):
        worker.models["support-v2"] = entry("cheap")
        worker.report()
    assert "has changed" in harness.command("promote", reason="the baseline is down").message

    harness.worker.models["support-v2"] = entry("support-v2")

    assert harness.command("promote", reason="the baseline is down").ok


def test_doctor_names_the_workers_whose_configs_differ(harness, staging, cli):
    (line,) = [line for line in cli("doctor", "--json", code=1).splitlines() if "configs differ" in line]

    assert "on support, support-v2, support-v3" in line
    assert all(name in line for name in ("[staging]", "[worker]"))
