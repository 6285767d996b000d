"""The promoted model's entry is renamed or edited, and the proxy restarted."""

import json

import pytest

from litecanary.common.serialization import decode
from litecanary.models.history import Transition
from litecanary.store import keys
from litecanary_controller.webhooks.payloads import plain
from tests.support.controller_harness import FakeWorker, entry
from tests.support.readings import readings


@pytest.fixture
def harness(real_harness):
    real_harness.start()
    real_harness.command("promote", reason="fine")
    return real_harness


def rename(harness, old, new, worker=None):
    worker = worker or harness.worker
    worker.models[new] = worker.models.pop(old)
    worker.report()
    harness.step()


def gauge(harness, name):
    return readings(harness.state(), name)[0]


def test_everything_says_what_is_really_served(harness, cli):
    rename(harness, "support-v2", "renamed")
    harness.restart()
    harness.step()

    status = json.loads(cli("status", "support", "--json"))
    notice = plain("", decode(harness.store.redis.newest(keys.NOTICES)[0].fields[b"transition"], Transition))
    assert (status["serving"], notice["serving"], notice["event"]) == (
        "support",
        "support",
        "baseline_missing",
    )
    assert "litecanary pin support renamed" in notice["reason"]
    assert notice["reason"] in status["notes"]
    assert "promoted support-v2; serves support\n" in cli("status", "support")
    assert harness.events() == ["started", "promoted", "baseline_missing"]
    assert gauge(harness, "alias_info")[0]["version"] == "support"
    assert gauge(harness, "alias_baseline_missing")[1]


def test_restoring_the_entry_is_recorded(harness):
    rename(harness, "support-v2", "renamed")
    rename(harness, "renamed", "support-v2")

    assert harness.events()[2:] == ["baseline_missing", "baseline_restored"]
    assert harness.state().serving.name == "support-v2"
    assert not gauge(harness, "alias_baseline_missing")[1]


def test_the_pin_that_it_gives_puts_it_right(harness):
    rename(harness, "support-v2", "renamed")

    assert harness.command("pin", version="renamed", reason="renamed").ok

    assert (harness.events()[-1], harness.state().serving.name) == ("pinned", "renamed")
    assert not gauge(harness, "alias_baseline_missing")[1]


def test_one_worker_without_it_is_reported_and_one_without_the_alias_is_not(harness):
    other = FakeWorker(harness.url, name="other")
    del other.models["support"]
    rename(harness, "support-v2", "renamed", other)
    assert harness.events()[-1] == "promoted"

    rename(harness, "support-v3", "support", other)

    assert "some workers" in next(harness.store.history("support")).reason
    assert harness.state().serving.name == "support-v2"
    assert gauge(harness, "alias_baseline_missing")[1]


def test_handing_back_and_removing_the_entry_at_once_is_no_loss(harness):
    harness.command("release")

    rename(harness, "support-v2", "support", FakeWorker(harness.url, name="upgraded"))
    rename(harness, "support-v2", "support")

    assert harness.events()[2:] == ["releasing", "released"]


def test_status_says_that_the_promoted_entry_was_edited(harness, cli):
    harness.worker.models["support-v2"] = entry("another")
    harness.worker.report()

    assert "the LiteLLM entry support-v2 has been edited" in cli("status", "support")


def test_with_the_entry_gone_the_pin_that_it_gives_can_be_typed_as_it_stands(harness, cli):
    del harness.worker.models["support-v2"]
    harness.worker.report()
    harness.step()
    assert "`litecanary pin support support --reason 'support-v2 is gone'`" in cli("status", "support")

    assert harness.command("pin", version="support", reason="support-v2 is gone").ok
    assert not gauge(harness, "alias_baseline_missing")[1]
