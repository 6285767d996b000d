"""The day after a promotion, in the controller."""

import pytest

from litecanary.reporting import status
from litecanary.reporting.checks import cells
from litecanary.reporting.rollback_window import window_note
from tests.support.controller_harness import entry


@pytest.fixture
def promoted(harness):
    """With 1,000 requests at 50% behind it, which have no labels yet."""
    harness.start(stages=[50, 100], min_stage_time="1h")
    harness.rows = harness.serve(1000)
    reply = harness.command("promote", reason="urgent")
    assert "can be rolled back automatically for" in reply.message
    return harness


def serve(harness, count=40, version="support-v2", failure="", is_shared=None, **fields):
    rows = harness.worker.outcomes(count, harness.route(), started=harness.now())
    for row in rows:
        row.version, row.failure, row.candidate, row.weight = version, failure, version == "support-v2", 1.0
        row.rollout = harness.route().rollout if row.candidate else ""
        row.flags = {} if is_shared is None else {"shared_failure": is_shared}
        for name, value in fields.items():
            setattr(row, name, value)
    harness.worker.emit(outcomes=rows)
    harness.step()


def label_late(harness):
    labels = [
        harness.worker.label(row, float(index % 100 < (56 if row.candidate else 80)))
        for index, row in enumerate(harness.rows)
    ]
    harness.worker.emit(feedback=labels)
    harness.step()


def wait(harness, seconds):
    harness.ahead += seconds
    harness.worker.report()
    harness.step()


def serving(harness):
    return harness.state().rollout.phase, harness.route().baseline.name


def test_a_promotion_by_the_checks_opens_the_window_and_older_workers_see_only_the_new_version(harness):
    harness.start()
    harness.serve_until(lambda rollout: rollout.phase == "promoted")

    route = harness.route()
    assert (route.baseline.name, route.candidate, route.weight) == ("support-v2", None, 0)
    assert (route.fallback.previous.name, route.fallback.holdback) == ("support", 0)
    assert route.fallback.ends_at == pytest.approx(harness.now() + 86400, abs=5)


def test_rescued_failures_roll_back_also_after_a_restart(promoted):
    serve(promoted, 20, failure="provider_error", is_shared=False, status_code=503)
    promoted.restart()
    wait(promoted, 25)
    wait(promoted, 25)
    assert serving(promoted) == ("promoted", "support-v2")
    promoted.ahead += 10
    serve(promoted, 20, failure="provider_error", is_shared=False, status_code=503)

    assert serving(promoted) == ("rolled_back", "support")
    assert (promoted.route().fallback, promoted.route().reverted) == (None, "support-v2")
    assert "the previous version answered 40 of them" in promoted.state().rollout.reason
    assert "HTTP 503" in promoted.state().rollout.reason
    assert promoted.events() == ["started", "promoted", "baseline_down", "rolled_back"]
    assert (
        "To go back now: `litecanary rollback support`" in list(promoted.store.history("support"))[1].reason
    )
    (errors,) = (check for check in promoted.state().rollout.checks if check.name == "errors")
    assert cells(errors) == ["errors", "40", "100.0%", "100.0%", "limit 10.0%", "BLOCK"]
    assert "already rolled back" in promoted.command("rollback").message


def test_late_labels_roll_back_once_the_previous_version_has_answered(promoted):
    label_late(promoted)
    assert (serving(promoted), promoted.route().fallback.use) == (("promoted", "support-v2"), "probe")

    promoted.restart()
    serve(promoted, 3, version="support")

    assert serving(promoted) == ("rolled_back", "support")
    assert [check.name for check in promoted.state().rollout.checks if check.verdict == "BLOCK"] == [
        "quality"
    ]


def test_late_labels_roll_back_with_no_traffic_and_whatever_callers_got_wrong(promoted):
    serve(promoted, 8, failure="rejected", status_code=400, is_shared=True)
    label_late(promoted)
    wait(promoted, 5)

    assert serving(promoted) == ("rolled_back", "support")


def test_a_probe_waits_for_a_previous_version_that_is_slow_to_show_itself(promoted):
    label_late(promoted)
    wait(promoted, 2)
    serve(promoted)
    wait(promoted, 60)

    assert serving(promoted) == ("promoted", "support-v2")


def test_it_never_goes_back_to_a_failing_version_and_does_when_that_recovers(promoted):
    label_late(promoted)
    serve(promoted, 5, version="support", failure="rejected", status_code=404, rescued=True)
    assert promoted.route().fallback.use == "nothing"
    assert "no going back to support, because it is failing" in window_note(promoted.state(), promoted.now())

    wait(promoted, 30)
    wait(promoted, 600)
    assert serving(promoted) == ("promoted", "support-v2")

    serve(promoted, 5, version="support")
    assert promoted.events() == ["started", "promoted", "rollback_blocked", "rolled_back"]


@pytest.mark.parametrize("is_edited", [False, True])
def test_it_never_goes_back_to_an_entry_that_is_gone(promoted, is_edited):
    del promoted.worker.models["support"]
    if is_edited:
        promoted.worker.models["support"] = entry("another")
    promoted.worker.report()
    label_late(promoted)
    wait(promoted, 600)
    assert "its LiteLLM entry has changed or gone" in window_note(promoted.state(), promoted.now())

    wait(promoted, 86400)
    assert serving(promoted) == ("promoted", "support-v2")
    assert promoted.events() == ["started", "promoted", "rollback_blocked", "finalized"]


def test_in_a_shared_outage_the_previous_version_is_spared_for_a_while(promoted):
    serve(promoted, 200, failure="provider_error", is_shared=True)
    assert promoted.route().fallback.use == "nothing"

    wait(promoted, 30)
    serve(promoted, 200)
    assert (serving(promoted), promoted.route().fallback.use) == (("promoted", "support-v2"), "rescue")


def test_a_shared_outage_of_calls_that_cannot_be_rescued_undoes_nothing_afterwards(promoted):
    ends_at = promoted.route().fallback.ends_at
    for _ in range(4):
        wait(promoted, 21)
        serve(promoted, failure="broken_stream")
    assert promoted.route().fallback.use == "probe"

    promoted.restart()
    serve(promoted, 5, version="support", failure="broken_stream")
    wait(promoted, 25)
    serve(promoted, 5, version="support")
    serve(promoted)

    assert promoted.events() == ["started", "promoted", "baseline_down", "baseline_recovered"]
    assert (promoted.route().fallback.use, promoted.route().fallback.ends_at) == ("rescue", ends_at)
    assert "BLOCK" not in [check.verdict for check in promoted.state().rollout.checks]
    label_late(promoted)
    wait(promoted, 6)
    assert serving(promoted) == ("rolled_back", "support")


def break_streams(harness, seconds, new, old, bound=0.0):
    """Five calls a second, routed as a gateway would. `bound` of them break, and cannot change version."""
    for _ in range(seconds // 20):
        route = harness.route()
        if not route.fallback:
            return
        rows, use = harness.worker.outcomes(100, route, started=harness.now()), route.fallback.use
        for row, (coin, luck, tie) in zip(rows, harness.worker.random.random((100, 3)), strict=True):
            if use == "rescue":
                row.rollout, row.candidate, row.weight = route.rollout, True, 1.0
            elif use == "probe" and tie < bound:
                row.left_out = "open_conversation"
            elif use == "probe" and coin < 0.5:
                row.version = "support"
            is_broken = tie < bound or luck < (old if row.version == "support" else new)
            row.failure = "broken_stream" if is_broken else ""
        harness.worker.emit(outcomes=rows)
        wait(harness, 19)


@pytest.mark.parametrize("rate", [0.2, 0.45])
def test_a_partial_outage_of_calls_that_cannot_be_rescued_undoes_nothing(promoted, rate):
    break_streams(promoted, 500, rate, rate)
    assert promoted.state().window.probes

    break_streams(promoted, 300, 0, 0)
    assert (serving(promoted), promoted.route().fallback.use) == (("promoted", "support-v2"), "rescue")
    assert not {"rolled_back", "rollback_blocked"} & set(promoted.events())
    assert "BLOCK" not in [check.verdict for check in promoted.state().rollout.checks]


@pytest.mark.parametrize(("new", "old"), [(1, 0), (0.3, 0), (0.8, 0.3)])
def test_streams_that_break_more_often_on_the_new_version_roll_it_back(promoted, new, old):
    break_streams(promoted, 300, new, old)

    rollout = promoted.state().rollout
    assert serving(promoted) == ("rolled_back", "support")
    assert "With requests split at random, it then failed" in rollout.reason
    assert [check.name for check in rollout.checks if check.verdict == "BLOCK"] == ["errors"]


@pytest.mark.parametrize("bound", [0.4, 1])
def test_failures_of_calls_that_no_probe_can_move_roll_back(promoted, bound):
    break_streams(promoted, 500, 0, 0, bound)

    assert serving(promoted) == ("rolled_back", "support")
    assert "calls that could not be sent to support" in promoted.state().rollout.reason


def test_a_probe_is_shown_outlasts_a_silence_and_a_restart_and_lets_late_labels_count(promoted):
    break_streams(promoted, 100, 0.3, 0.3)
    promoted.restart()
    wait(promoted, 25)
    assert "so support gets half of the requests" in window_note(promoted.state(), promoted.now())
    assert "each serve half of traffic" in status.serving(promoted.state(), controlled=True)

    label_late(promoted)
    serve(promoted, 8, version="support")
    assert serving(promoted) == ("rolled_back", "support")
    assert "after its promotion: quality" in promoted.state().rollout.reason


def test_broken_streams_with_no_version_to_go_back_to_need_a_person(promoted):
    del promoted.worker.models["support"]
    for _ in range(4):
        wait(promoted, 21)
        serve(promoted, failure="broken_stream")

    assert "rollback_blocked" in promoted.events()


@pytest.mark.parametrize(
    ("action", "fields", "served"),
    [
        ("start", {"candidate": "support-v3"}, "support-v2"),
        ("pin", {"version": "support-v3", "reason": "another"}, "support-v3"),
        ("pin", {"version": "support-v2", "reason": "for good"}, "support-v2"),
        ("release", {}, "support-v2"),
    ],
)
def test_a_persons_next_move_makes_the_promotion_final_and_says_so(promoted, action, fields, served):
    assert "the promotion of support-v2 is now final" in promoted.command(action, **fields).message

    label_late(promoted)
    wait(promoted, 10)
    assert (promoted.route().baseline.name, promoted.route().fallback) == (served, None)
    assert "rolled_back" not in promoted.events()


def test_the_reply_to_a_promotion_leaves_the_holdback_out_of_all_traffic(harness):
    harness.start(holdback=5)
    assert "takes all traffic but the holdback" in harness.command("promote", reason="urgent").message


def test_a_refused_command_leaves_the_window_open(promoted):
    assert not promoted.command("start", candidate="mistyped").ok
    assert promoted.route().fallback


def test_the_window_closes_after_a_day(promoted):
    wait(promoted, 86400)
    label_late(promoted)
    wait(promoted, 10)

    assert (serving(promoted), promoted.route().fallback) == (("promoted", "support-v2"), None)
    assert promoted.events() == ["started", "promoted", "finalized"]


def test_unusable_evidence_does_not_undo_a_promotion(promoted):
    promoted.store.redis.call("HSET", "{litecanary}:evidence", "support", "garbage")
    promoted.restart()
    wait(promoted, 10)

    assert (serving(promoted), promoted.route().fallback.use) == (("promoted", "support-v2"), "rescue")
