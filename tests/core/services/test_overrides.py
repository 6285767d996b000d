"""Emergency commands: the way back, and workers whose configs differ."""

import re
import shlex

import pytest

from litecanary.store import keys
from tests.support.controller_harness import entry


@pytest.fixture
def harness(real_harness):
    return real_harness


def promote(harness, name):
    harness.start(name)
    assert harness.command("promote", reason="fine").ok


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
