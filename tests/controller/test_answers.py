"""Rollouts that the answers themselves stop, from the rows to what people are told."""

from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from litecanary.models.answers import TRAIT_BITS
from litecanary.models.events import PairRow
from litecanary.reporting.checks import remarks
from litecanary.reporting.next_steps import advice, next_steps
from litecanary.reporting.status import headline
from litecanary.services.status import overview
from litecanary.store.failed_requests import read_failures
from litecanary_cli.output.status import status_text
from litecanary_controller.metrics.counters import Counters
from litecanary_controller.metrics.exporter import Exporter
from litecanary_controller.web.page.views import page_views
from tests.support.controller_harness import ControllerHarness

WORD, FENCE = TRAIT_BITS["opens_word"], TRAIT_BITS["opens_fence"]
SOUND = {"flags": {"malformed": False}, "traits": WORD, "characters": 50}
FENCED = SOUND | {"traits": FENCE, "request_id": "fenced"}
BROKEN = FENCED | {"flags": {"malformed": True}, "defect": "bad_json", "rescued": True}


@pytest.fixture
def harness(redis_url):
    return ControllerHarness(redis_url)


def serve(harness, candidates):
    """Until the rollout stops running."""
    for _ in range(100):
        rows = harness.worker.outcomes(200, harness.route(), started=harness.now())
        harness.worker.emit(outcomes=[replace(row, **candidates if row.candidate else SOUND) for row in rows])
        harness.step()
        if (rollout := harness.state().rollout).phase != "running":
            break
    return rollout


def metrics(harness):
    counters = Counters(harness.store)
    for delta in harness.deltas:
        counters.count(delta)
    exporter = Exporter(harness.store, SimpleNamespace(leading=True, lag=0.0), counters, [])
    return exporter.scrape().decode()


def causes(harness):
    return {(bad.version, bad.cause, bad.request_id) for bad in read_failures(harness.store, "support")}


def test_malformed_answers_roll_back_and_are_named_by_class(harness):
    harness.start()
    assert harness.route().answer_checks == {"malformed": "enforce", "behaviour": "enforce"}
    rollout = serve(harness, BROKEN)

    count = rollout.requests["candidate"]
    assert rollout.phase == "rolled_back"
    assert "malformed 100.0% vs 0.0%" in rollout.reason
    assert f"Its malformed answers: {count} × bad_json." in rollout.reason
    assert causes(harness) == {("support-v2", "bad_json", "fenced")}
    assert f'answers_total{{alias="support",defect="bad_json",version="support-v2"}} {count}.0' in metrics(
        harness
    )
    assert harness.route().answer_checks == {"malformed": "watch", "behaviour": "watch"}  # for its health


def test_a_change_is_held_with_no_traffic_until_it_is_accepted(harness):
    harness.start()
    rollout = serve(harness, FENCED)

    assert (rollout.phase, harness.route().weight, harness.route().shadow) == ("held", 0, False)
    for reason in (rollout.reason, next(iter(harness.store.history("support"))).reason):
        assert "are in a code fence, against 0%" in reason
    told = " ".join(advice(next(iter(harness.store.history("support")))))
    assert "`litecanary accept support`" in told and "`litecanary rollback support`" in told
    page = page_views(harness.store)["/"]({"alias": "support"}).body.decode()
    assert all(
        text in page for text in ('data-check="behaviour"', 'data-check="malformed"', "litecanary accept")
    )
    assert headline(harness.state()) == "support: support-v2 held at 0% against support"
    assert causes(harness) == {("support-v2", "changed_format", "fenced")}
    assert 'rollout_answers_changed{alias="support",aspect="format"} 1.0' in metrics(harness)

    harness.restart()
    refused = harness.command("resume")
    assert (refused.ok, "`litecanary accept support`" in refused.message) == (False, True)
    accepted = harness.command("accept", reason="The new client reads Markdown.")
    assert "accepted support-v2 at 5%\nThe answers may differ in format. The new client" in accepted.message
    assert 'rollout_answers_changed{alias="support",aspect="format"} 0.0' in metrics(harness)
    assert serve(harness, FENCED).phase == "promoted"
    assert harness.events()[:3] == ["started", "held", "accepted"]


def test_the_figures_for_behaviour_name_their_trait(harness):
    harness.start()
    rollout = serve(harness, FENCED)

    named = "behaviour shows the share of answers that are in a code fence"
    assert named in remarks(next(check for check in rollout.checks if check.name == "behaviour"), rollout)
    assert named in status_text(overview(harness.store, "support"))


def test_a_change_can_be_declared_in_the_start_command(harness):
    start = {"candidate": "support-v2", "policy": '{"min_stage_time": 0}'}
    assert "'tone' is not a kind of change" in harness.command("start", **start, expect="tone").message

    reply = harness.command("start", **start, expect="length, format")
    assert "expected to change in: format, length" in reply.message
    assert not harness.command("accept").ok
    assert serve(harness, FENCED).phase == "promoted"


def test_checks_that_only_watch_need_no_newer_worker_and_stop_nothing(harness):
    harness.start(checks={"malformed": "watch", "behaviour": "off"})

    assert (harness.route().needs, harness.route().answer_checks) == ([], {"malformed": "watch"})
    assert serve(harness, BROKEN).phase == "promoted"


def test_traits_and_defects_from_a_later_release_do_no_harm(harness):
    harness.start()
    assert serve(harness, SOUND | {"traits": WORD | 1 << 62}).phase == "promoted"
    harness.start("support-v3")
    assert serve(harness, BROKEN | {"defect": "new_kind"}).phase == "rolled_back"
    assert "new_kind" not in metrics(harness)


def test_a_change_is_held_in_the_shadow_stage(harness):
    harness.start(shadow={})
    alike = {"failed": (False, False), "refused": (False, False), "latency": (1, 1), "cost": (None, None)}
    pair = PairRow("support", harness.route().rollout, harness.now(), score=(None, None), **alike)
    harness.worker.emit(pairs=[replace(pair, traits=(WORD, FENCE), characters=(9, 9))] * 40)
    harness.step()

    rollout = harness.state().rollout
    assert (rollout.phase, rollout.changed_aspects) == ("held", ["format"])
    verbs = [step.command.split()[1] for step in next_steps("support", rollout)]
    assert verbs == ["compare", "accept", "rollback"]  # `failures` lists no copies
