"""A session is one observation, but a candidate that is bad for one busy tenant must not be promoted."""

import numpy as np
import pytest

from litecanary import Canary, Outcomes, Policy

BATCH, TENANT, HOUR = 50, 7, 3600
USUAL = {"refusals": 0.02, "output": 1, "input": 1, "latency": 1}


class Traffic:
    """One tenant sends one session id, among sessions of one request. `joins_at` is its place in the draw."""

    def __init__(self, joins_at, share=0.25, per_second=10, **policy):
        self.canary, self.now = Canary(Policy.parse({"min_stage_time": 60, **policy}), 0), 0.0
        self.joins_at, self.share, self.per_second = joins_at, share, per_second
        self.random, self.exposed = np.random.default_rng(0), 0
        self.others = (100, 2**60)  # the range of the other sessions' ids

    def run(self, on_candidate, on_baseline=None):
        """Each changes USUAL for the tenant: its share of refusals, and factors for the rest."""
        while self.canary.phase == "running" and sum(self.canary.requests.values()) < 40_000:
            self.send(USUAL | on_candidate, USUAL | (on_baseline or {}))
        return self.canary

    def send(self, on_candidate, on_baseline, failures=0):
        is_tenant = self.random.random(BATCH) < self.share
        arm = np.where(is_tenant, self.joins_at, self.random.random(BATCH)) < self.canary.weight
        self.exposed += np.count_nonzero(is_tenant & arm)
        refusals, output, given, latency = (
            np.where(is_tenant, np.where(arm, on_candidate[name], on_baseline[name]), usual)
            for name, usual in USUAL.items()
        )
        noise = self.random.lognormal(0, 0.3, (3, BATCH))
        output, given, latency = 200 * output * noise[0], 600 * given * noise[1], 0.2 * latency * noise[2]
        self.canary.observe(
            Outcomes(
                self.now + np.arange(BATCH) / self.per_second,
                arm,
                np.arange(BATCH) < failures * BATCH,
                refused=self.random.random(BATCH) < refusals,
                latency=latency,
                output_tokens=output,
                cost=(given + 4 * output) / 1e6,
                unit=np.where(is_tenant, TENANT, self.random.integers(*self.others, BATCH)),
            )
        )
        self.now += BATCH / self.per_second
        self.canary.decide(self.now)


@pytest.mark.parametrize("joins_at", [0.2, 0.9])
@pytest.mark.parametrize(
    ("harm", "words"),
    [
        ({"refusals": 1}, "was refused in"),
        ({"refusals": 0.6}, "was refused in"),
        ({"output": 10}, "gets longer answers from the candidate, which cost"),
        ({"latency": 4}, "s on average for the candidate, against"),
    ],
)
def test_a_candidate_that_is_far_worse_for_one_tenant_is_held(joins_at, harm, words):
    traffic = Traffic(joins_at)

    canary = traffic.run(harm)

    assert (canary.phase, canary.weight) == ("held", 0.05)
    assert "Held because one busy session, with" in canary.reason and words in canary.reason
    assert traffic.exposed <= 100


def test_on_thin_traffic_the_last_stage_waits_for_a_tenant_that_has_just_moved():
    traffic = Traffic(0.9, share=0.1, per_second=0.1)
    while not traffic.exposed:
        traffic.send(USUAL | {"refusals": 1}, USUAL)
    traffic.send(USUAL | {"refusals": 1}, USUAL)

    assert traffic.canary.reason.startswith("Waiting to see whether this goes on: one busy session")
    assert traffic.run({"refusals": 1}).phase == "held"


@pytest.mark.parametrize(
    ("share", "refusals", "phase", "least", "most"),
    [(0.1, 0.5, "held", 64, 100), (0.03, 1, "held", 64, 100), (0.05, 0.02, "promoted", 20, 35)],
)
def test_on_thin_traffic_a_tenant_tries_the_candidate_before_a_promotion(share, refusals, phase, least, most):
    traffic = Traffic(0.9, share, per_second=0.1)

    assert traffic.run({"refusals": refusals}).phase == phase
    assert least <= traffic.exposed <= most


def absent_at_full_traffic(per_second=0.1, **policy):
    traffic = Traffic(0.9, per_second=per_second, **policy)
    while traffic.canary.weight < 1:
        traffic.send(USUAL, USUAL)
    traffic.share = 0
    for _ in range(10):
        traffic.send(USUAL, USUAL)
    return traffic


def test_a_promotion_waits_for_a_tenant_that_pauses():
    traffic = absent_at_full_traffic()
    assert traffic.canary.reason.startswith("Waiting at most 23h") and "0 of the 64" in traffic.canary.reason
    assert traffic.canary.time_left(traffic.now) is None
    traffic.share = 0.25

    assert traffic.run({"refusals": 1}).phase == "held"


def test_a_job_of_under_an_hour_is_waited_for_twice_as_long_as_it_had_lasted():
    traffic = absent_at_full_traffic(per_second=5)
    assert traffic.now < HOUR
    lasted = sum(traffic.canary.requests.values()) - 10 * BATCH

    assert traffic.run({}).phase == "promoted"
    assert sum(traffic.canary.requests.values()) == pytest.approx(3 * lasted, abs=2 * BATCH)


def after_a_shift_of(hours):
    traffic = Traffic(0.9, share=0.5, per_second=0.1)
    while traffic.now < hours * HOUR:
        traffic.send(USUAL, USUAL)
    traffic.share = 0
    return traffic


@pytest.mark.parametrize("hours", [2, 6])
def test_a_tenant_that_works_a_few_hours_a_day_is_waited_for_overnight(hours):
    traffic = after_a_shift_of(hours)
    while traffic.now < 24 * HOUR and traffic.canary.phase == "running":
        traffic.send(USUAL, USUAL)
    assert traffic.canary.weight == 1
    traffic.canary, traffic.share = Canary.restore(traffic.canary.checkpoint()), 0.5

    assert traffic.run({"refusals": 1}).phase == "held"


def test_short_jobs_with_more_requests_do_not_take_the_record_of_a_tenant_that_is_away():
    traffic = after_a_shift_of(6)
    single_requests, traffic.others, traffic.per_second = traffic.others, (100, 116), 20
    for _ in range(500):
        traffic.send(USUAL, USUAL)
    traffic.others, traffic.per_second = single_requests, 0.1
    while traffic.now < 24 * HOUR and traffic.canary.phase == "running":
        traffic.send(USUAL, USUAL)
    traffic.share = 0.5

    reason = traffic.run({"refusals": 1}).reason
    assert "Held because one busy session" in reason and "of its calls to the baseline" in reason


def test_small_agents_of_some_hours_do_not_take_the_record_of_a_new_tenant():
    traffic = Traffic(0.9, share=0, per_second=0.1)
    single_requests, traffic.others = traffic.others, (100, 108)
    while traffic.now < 2 * HOUR:
        traffic.send(USUAL, USUAL)
    traffic.per_second = 5
    for share, others in ((0.5, single_requests), (0, (200, 208))):
        traffic.share, traffic.others = share, others
        for _ in range(30):
            traffic.send(USUAL, USUAL)
    traffic.share, traffic.others, traffic.joins_at = 0.5, single_requests, 0

    assert "s on average for the candidate, against" in traffic.run({"latency": 4}).reason


def test_a_job_of_some_hours_is_given_up_a_day_after_its_last_call():
    traffic = after_a_shift_of(2)

    assert traffic.run({}).phase == "promoted"
    assert traffic.now / HOUR == pytest.approx(2 + 24, abs=0.5)


def last_call(traffic, started):
    traffic.canary.observe(Outcomes([started], [False], [False], unit=[TENANT]))


def test_a_long_call_that_ends_last_does_not_shorten_a_session():
    traffic = after_a_shift_of(1.5)
    last_call(traffic, started=0.9 * HOUR)

    assert traffic.run({}).phase == "promoted"
    assert traffic.now / HOUR == pytest.approx(1.5 + 24, abs=0.5)


@pytest.mark.parametrize("hours", [0.5, 2])
def test_a_worker_whose_clock_is_ahead_does_not_lengthen_a_session(hours):
    right, ahead = after_a_shift_of(hours), after_a_shift_of(hours)
    for traffic, error in ((right, 0), (ahead, 100 * HOUR)):
        last_call(traffic, started=traffic.now + error)
        assert traffic.run({}).phase == "promoted"

    assert ahead.now == pytest.approx(right.now, abs=0.5 * HOUR)


def test_the_wait_for_a_tenant_ends_after_a_day_and_the_promotion_says_so():
    traffic = absent_at_full_traffic()
    canary, a_day_in = traffic.canary, traffic.now - 10 * BATCH / traffic.per_second + 24 * HOUR

    canary.decide(a_day_in - 1)
    assert canary.phase == "running"
    canary.decide(a_day_in)

    assert canary.phase == "promoted"
    assert "passed, but one busy session" in canary.reason and "0 of the 64 answers" in canary.reason


def test_the_wait_for_a_tenant_ends_at_the_deadline():
    canary = absent_at_full_traffic(max_duration="20h").canary
    assert canary.phase == "running"

    canary.decide(20 * HOUR)

    assert canary.phase == "promoted"


@pytest.mark.parametrize(("calls", "phase"), [(1, "promoted"), (2, "promoted"), (20, "held")])
def test_a_tenant_that_leaves_after_only_refusals_holds_the_rollout_unless_they_are_few(calls, phase):
    traffic = absent_at_full_traffic()
    canary, every = traffic.canary, np.ones(calls)
    canary.observe(
        Outcomes(traffic.now * every, every, 0 * every, refused=every, unit=np.full(calls, TENANT))
    )

    canary.decide(traffic.now)
    assert canary.reason.startswith("Waiting to see whether this goes on")
    canary.decide(canary.policy.max_duration)

    assert canary.phase == phase


def test_one_refusal_of_a_tenant_does_not_delay_an_earlier_stage():
    traffic = Traffic(0.4, per_second=0.1)
    while traffic.canary.weight < 0.5:
        traffic.send(USUAL, USUAL)
    traffic.share, one = 0, np.ones(1)
    traffic.canary.observe(Outcomes(traffic.now * one, one, 0 * one, refused=one, unit=np.full(1, TENANT)))
    while traffic.canary.weight < 1:
        traffic.send(USUAL, USUAL)
        assert traffic.canary.weight == 1 or "busy session" not in traffic.canary.reason

    assert "was refused in 1 of its last 1 calls" in traffic.canary.reason


def test_a_rollout_is_held_if_half_of_a_tenants_answers_are_far_longer():
    traffic = Traffic(0.4)
    while traffic.canary.phase == "running":
        traffic.send(USUAL | {"output": traffic.random.choice([1, 10], BATCH)}, USUAL)

    assert "gets longer answers" in traffic.canary.reason


def test_a_tenant_keeps_its_record_through_a_pause_among_many_busy_sessions():
    traffic = Traffic(0.9)
    for _ in range(20):
        traffic.send(USUAL, USUAL)
    for agents in np.arange(1000, 1060).reshape(3, 20):
        units, started = np.tile(agents, 50), np.full(1000, traffic.now)
        traffic.canary.observe(Outcomes(started, units % 20 == 0, np.zeros(1000), unit=units))
    traffic.joins_at = 0

    assert "gets longer answers" in traffic.run({"output": 10}).reason


def test_an_outage_at_full_traffic_is_not_held_against_a_tenant_after_the_step_back():
    traffic = Traffic(0.9)
    while traffic.canary.weight < 1:
        traffic.send(USUAL, USUAL)
    while traffic.canary.weight == 1:
        traffic.send(USUAL | {"latency": 10}, USUAL, failures=0.5)

    assert traffic.canary.weight == 0.5
    assert traffic.run({}).phase == "promoted"


def test_a_tenant_that_is_back_on_the_baseline_is_not_waited_for():
    traffic = Traffic(0.4)
    while not traffic.exposed:
        traffic.send(USUAL | {"refusals": 1}, USUAL)
    traffic.joins_at = 0.9

    assert traffic.run({}).phase == "promoted"


def test_a_tenant_that_is_refused_from_its_first_call_holds_once_and_a_person_can_resume():
    traffic = Traffic(0.01)
    assert "of all calls to the baseline" in traffic.run({"refusals": 1}).reason

    traffic.canary = Canary.restore(traffic.canary.checkpoint())
    traffic.canary.resume(traffic.now)

    assert traffic.run({"refusals": 1}).phase == "promoted"


def test_where_the_baseline_refuses_whole_sessions_a_new_one_that_is_refused_holds_nothing():
    traffic = Traffic(0.01)
    for _ in range(6):
        started, unit = np.full(BATCH, traffic.now), np.full(BATCH, TENANT + 1)
        traffic.canary.observe(Outcomes(started, *np.zeros((2, BATCH)), refused=np.ones(BATCH), unit=unit))

    assert traffic.run({"refusals": 1}).phase == "promoted"


@pytest.mark.parametrize("own", [{}, {"refusals": 1}, {"refusals": 0.4}, {"output": 10, "latency": 10}])
def test_a_tenant_that_differs_from_the_others_on_both_versions_holds_nothing(own):
    assert Traffic(0.4).run(own, own).phase == "promoted"


@pytest.mark.parametrize(
    ("share", "change", "checks"),
    [(0.25, {"input": 5}, {}), (0.25, {"output": 10}, {"cost": "watch"}), (0.02, {"output": 3}, {})],
    ids=["its history grows", "cost is only watched", "the bill hardly changes"],
)
def test_a_tenant_that_costs_more_holds_nothing_if(share, change, checks):
    assert Traffic(0.4, share, checks=checks).run(change).phase == "promoted"


def test_a_rise_that_begins_well_after_the_move_is_taken_for_the_tenants_own():
    traffic = Traffic(0.4)
    while traffic.exposed < 50:
        traffic.send(USUAL, USUAL)

    assert traffic.run({"output": 10, "latency": 10}).phase == "promoted"
