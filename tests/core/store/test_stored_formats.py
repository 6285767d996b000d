"""Each file in tests/store is a Redis as some release left it, in mid-rollout. All must open whole."""

import json
import time
from base64 import b64decode
from pathlib import Path

import pytest

from litecanary.models import request_id
from litecanary.reporting.markdown import markdown_report
from litecanary.services.reports import rollout_report
from litecanary.store import connect, keys
from litecanary.store.failed_requests import read_failures
from litecanary.store.gateway import GatewayStore
from litecanary.store.release_records import published_records, read_open_exceptions
from litecanary.store.rollouts import read_rollout, read_timeline
from litecanary_controller.web.page.rendering import html_report
from tests.support.controller_harness import ControllerHarness

SNAPSHOTS = sorted((Path(__file__).parents[2] / "store").glob("format-*.json"))


@pytest.fixture(params=SNAPSHOTS, ids=lambda path: path.stem)
def snapshot(request, redis_url):
    content, redis = json.loads(request.param.read_text()), connect().redis
    for command in content["commands"]:
        redis.call(*(b64decode(part["base64"]) if isinstance(part, dict) else part for part in command))
    return content


def test_everything_stored_can_be_read(snapshot):
    store = connect()
    state, gateway = store.state("support"), GatewayStore(store.redis)

    assert [step.event for step in store.history("support")] == ["started", "pinned", "configured"]
    assert gateway.routes()[0] == [state.route()]
    assert store.version("terse").prompt.text == "Be brief."
    assert store.alias_settings("support").approvers == ["reviewer"]
    (published,) = published_records(store, "support", state.rollout.candidate.hash)
    assert (published.damage or None, published.approvals[0].by) == (None, "reviewer")
    assert [owed.version for owed in read_open_exceptions(store, [state], time.time())] == ["support-v2"]
    assert request_id.read(snapshot["request_id"], gateway.secret()).version == "terse"
    assert sum(bad.cause == "quality" for bad in read_failures(store, "support")) == 6
    assert read_timeline(store, "support", state.rollout.id).points
    assert not store.fleet(last_known=True).has_changed(state.rollout.candidate)


def test_the_rollout_goes_on_with_its_evidence(snapshot, redis_url):
    harness = ControllerHarness(redis_url)
    harness.ahead = snapshot["at"] - time.time()
    harness.restart()

    harness.step()

    rollout = harness.state().rollout
    counts = {check.name: sum(check.counts.values()) for check in rollout.checks}
    assert (rollout.phase, rollout.weight) == ("running", 0.25)
    assert sum(rollout.requests.values()) == counts["errors"] == 310  # ten were still in the stream
    assert counts["quality"] == 30
    assert not {"malformed", "behaviour"} & counts.keys()
    assert (harness.route().needs, harness.route().answer_checks) == ([], {})


def test_rollouts_and_their_plots_are_carried_over(snapshot, redis_url):
    store = connect()
    started, pinned, _ = (step.rollout for step in store.history("support"))
    plot = read_timeline(store, "support", started.id)
    harness = ControllerHarness(redis_url)

    harness.command("rollback")
    harness.start("support-v3")

    store.redis.call("DEL", keys.history("support"))
    state = harness.state()
    assert state.rollout_ids == [pinned.id, started.id, state.rollout.id]
    assert read_rollout(store, state, pinned.id) == pinned
    assert read_rollout(store, state, started.id).phase == "rolled_back"
    assert read_timeline(store, "support", started.id).points[0] == plot.points[0]


def test_a_stored_rollout_has_a_report(snapshot):
    report = rollout_report(connect(), "support")

    for text in (markdown_report(report), html_report(report)):
        assert "Be brief." in text and "reviewer" in text and report.record.short in text
    assert report.served == report.rollout.requests and sum(report.served.values())
