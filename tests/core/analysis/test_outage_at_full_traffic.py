"""At 100% the baseline has no traffic, so failures that it did not answer may be an outage of both."""

import pytest

from litecanary import Canary, Outcomes
from tests.support.stream_traffic import StreamTraffic


@pytest.mark.parametrize("per_second", [1, 20])
@pytest.mark.parametrize("share", [0.3, 1])
@pytest.mark.parametrize("seconds", [10, 120, 600])
def test_an_equal_candidate_outlasts_an_outage_that_breaks_streams(seconds, share, per_second):
    traffic = StreamTraffic(per_second=per_second).run(30).run(seconds, both=share)

    assert traffic.canary.phase == "running"
    assert traffic.weights in ([1], [1, 0.5])
    assert traffic.ending() == "promoted"


@pytest.mark.parametrize("traffic", [{"both": 0.5, "rescues": True}, {"both": 1, "sessions": 30}], ids=str)
def test_so_it_does_where_rescues_fail_at_random_or_sessions_are_few(traffic):
    assert StreamTraffic().run(30).run(300, **traffic).ending() == "promoted"


@pytest.mark.parametrize("stages", [[5, 100], [90, 100]], ids=str)
def test_the_split_is_even_whatever_the_stages(stages):
    traffic = StreamTraffic(stages=stages).run(60, both=1)

    assert traffic.ending() == "promoted"
    assert traffic.weights == [1, 0.5, 1]


def test_it_says_what_it_is_doing_and_its_checks_keep_their_pass():
    traffic = StreamTraffic().run(30).run(400, both=0.3)
    canary = traffic.canary

    assert canary.reason.startswith("Stepped back from 100% because ")
    assert "The baseline has failed too" in canary.reason
    assert (canary.is_rechecking, canary.stage, canary.obstacle) == (True, 3, "outage")
    assert {check.verdict for check in canary.checks if check.enforced} == {"PASS"}

    traffic.run(100)
    assert canary.obstacle == ""
    assert canary.time_left(traffic.now) == pytest.approx(200 + 300, abs=30)


def test_it_stays_back_while_the_outage_comes_in_bursts():
    traffic = StreamTraffic()
    for _ in range(8):
        traffic.run(10, both=1).run(200, tick=10)

    assert traffic.weights == [1, 0.5]
    assert traffic.ending() == "promoted"


def test_a_stumble_that_is_over_too_soon_to_compare_does_not_count_against_it_in_a_later_outage():
    traffic = StreamTraffic().run(30).run(2, both=1).run(400)
    assert traffic.weights == [1, 0.5, 1]

    assert traffic.run(120, both=1).ending() == "promoted"


@pytest.mark.parametrize(("share", "most"), [(0.2, 250), (1, 50)])
@pytest.mark.parametrize("seed", range(3))
def test_a_candidate_that_alone_breaks_streams_is_rolled_back(share, most, seed):
    traffic = StreamTraffic(seed, per_second=2).run(30).run(1200, candidate=share)

    assert traffic.weights == [1, 0.5, 0]
    assert traffic.broken <= most
    assert "at an even split it then failed" in traffic.canary.reason


def test_so_it_is_in_an_outage_of_both():
    assert StreamTraffic().run(300, both=0.2, candidate=0.4).canary.phase == "rolled_back"


def test_so_it_is_where_sessions_are_too_few_for_a_proof():
    assert StreamTraffic().run(120, candidate=1, sessions=24).canary.phase == "rolled_back"


@pytest.mark.parametrize("share", [0.2, 1])
@pytest.mark.parametrize("seed", range(3))
def test_one_that_breaks_them_only_under_full_load_is_rolled_back_the_second_time(share, seed):
    traffic = StreamTraffic(seed).run(900, at_full=share)

    assert traffic.weights == [1, 0.5, 1, 0.5, 0]
    assert "second time" in traffic.canary.reason
    assert [check.name for check in traffic.canary.checks if check.verdict == "BLOCK"] == ["errors"]


def test_an_outage_does_not_raise_the_ceiling_for_it():
    traffic = StreamTraffic().run(1800, both=0.4, tick=10)

    assert traffic.ending(at_full=0.2) == "rolled_back"


def test_failures_that_the_baseline_answers_need_no_step_back():
    assert StreamTraffic().run(60, candidate=1, rescues=True).weights == [1, 0]


def test_outages_that_come_with_every_return_to_full_traffic_end_in_a_hold():
    traffic = StreamTraffic()
    for _ in range(5):
        traffic.run(20, both=1).run(340, tick=10)

    assert traffic.weights == [1, 0.5] * 4 + [1, 0.05]
    assert traffic.canary.reason.startswith(
        "Held because errors at full traffic went over the ceiling 5 times"
    )

    traffic.canary.resume(traffic.now)
    assert traffic.run(20, both=1).ending() == "promoted"


@pytest.mark.parametrize(("fault", "weights"), [("both", [1, 0.5]), ("candidate", [1, 0.5, 0])])
def test_a_paused_rollout_steps_back_too_and_does_not_come_forward(fault, weights):
    traffic = StreamTraffic()
    traffic.canary.pause(traffic.now)

    assert traffic.run(60, **{fault: 1}).run(900, tick=10).weights == weights


def test_a_restart_forgets_no_step_back():
    traffic = StreamTraffic().run(60, at_full=1)
    traffic.canary = Canary.restore(traffic.canary.checkpoint())

    assert traffic.run(900, at_full=1).weights == [1, 0.5, 1, 0.5, 0]


def test_open_conversations_that_cannot_leave_the_candidate_are_no_wrong_split():
    traffic = StreamTraffic().run(10, both=1).run(10)

    traffic.canary.observe(Outcomes([traffic.now] * 500, [True] * 500, [False] * 500, unit=range(1, 501)))

    assert traffic.ending() == "promoted"


def test_the_split_goes_on_until_the_baseline_has_had_its_requests():
    traffic = StreamTraffic(per_second=1).run(60, at_full=1)
    canary, now = traffic.canary, traffic.now + 400

    canary.observe(Outcomes([now - 1] * 200, [True] * 200, [False] * 200, unit=range(1, 201)))
    canary.decide(now)

    assert canary.weight == 0.5
    assert "The comparison needs 50 baseline requests" in canary.reason


def test_long_calls_that_break_only_under_full_load_are_rolled_back_the_second_time():
    traffic = StreamTraffic(per_second=1, longest=400).run(3600, at_full=0.5, tick=10)

    assert traffic.weights == [1, 0.5, 1, 0.5, 0]


@pytest.mark.parametrize(("failures", "phase"), [(0, "promoted"), (4, "running")])
def test_a_few_calls_that_may_be_under_the_ceiling_by_chance_do_not_promote(failures, phase):
    traffic = StreamTraffic()
    canary, now = traffic.canary, traffic.now

    def serve(calls, failed, at):
        canary.observe(Outcomes([at - 1] * calls, [True] * calls, [call < failed for call in range(calls)]))
        canary.decide(at)

    for turn in range(1, 7):
        serve(10, turn <= failures, now + 50 * turn)
    assert canary.phase == phase
    assert ("4 of 60 calls failed at full traffic" in canary.reason) == bool(failures)

    serve(100, 0, now + 310)
    assert canary.phase == "promoted"


def test_sessions_that_gave_up_in_an_outage_are_not_compared_with_those_that_went_on():
    traffic = StreamTraffic(per_second=1)
    while traffic.canary.weight == 1:
        traffic.run(2, both=1)
    canary, now = traffic.canary, traffic.now

    def serve(sessions, failed, at):
        arms = [session == 1 for session in sessions]
        canary.observe(Outcomes([at - 1] * len(arms), arms, [failed] * len(arms), unit=sessions))
        canary.decide(at)

    serve([1, 2, 3, 4] * 2, True, now + 10)
    assert "The baseline has failed too" in canary.reason
    serve([2, 3, 4] * 100, False, now + 100)

    assert canary.phase == "running"


def test_it_does_not_keep_half_of_the_traffic_on_a_baseline_that_stays_down():
    traffic = StreamTraffic().run(60, both=1).run(100, both=1, candidate=-1)
    assert (traffic.canary.weight, traffic.canary.obstacle) == (0.5, "")

    assert traffic.run(700, both=1, candidate=-1, tick=10).canary.phase == "promoted"
