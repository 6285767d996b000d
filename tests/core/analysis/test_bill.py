"""What the list price of one call hides: a lost prompt cache, and more calls for each task."""

import numpy as np
import pytest

from litecanary import Canary, Outcomes, Policy
from litecanary.analysis.evidence.session_totals import KEPT
from litecanary.analysis.observations import Pairs
from litecanary.errors import InputError
from tests.support.agent_traffic import Agents, Model
from tests.support.canary_traffic import Drive

USUAL, UNCACHED, MORE_CALLS = Model(), Model(caches=False, price=0.8), Model(calls=5, price=0.8)
NEITHER = {"billed_cost": "off", "session_cost": "off"}


@pytest.mark.parametrize("stages", [[5, 25, 50, 100], [50, 100], [5, 25, 100]])
def test_a_cheaper_model_that_loses_the_cache_is_held_at_the_last_compared_stage(stages):
    agents = Agents(USUAL, Model(caches=False, price=0.95), stages=stages)

    canary = agents.run()

    assert (canary.phase, canary.held_by, canary.weight) == ("held", "billed_cost", stages[0] / 100)
    assert canary.stage == len(stages) - 2
    assert "the bill is higher" in canary.reason
    assert agents.check("cost").estimate < 0.1
    assert agents.check("billed_cost").estimate > 3


def test_the_bill_is_compared_as_it_is():
    drive = Drive()

    canary = drive.run(cost=(0.010, 0.008), billed_cost=(0.002, 0.008))

    check = drive.check("billed_cost")
    assert (canary.phase, check.verdict) == ("held", "BLOCK")
    assert (check.baseline, check.candidate, check.estimate) == pytest.approx((0.002, 0.008, 3), rel=1e-3)
    assert check.interval[0] < 3 <= check.interval[1]


@pytest.mark.parametrize("stages", [[5, 25, 50, 100], [5, 100]])
@pytest.mark.parametrize("seed", range(2))
def test_an_identical_model_whose_cache_is_cold_at_first_is_promoted(stages, seed):
    agents = Agents(USUAL, USUAL, seed, tenants=200, stages=stages)
    agents.run(until=lambda _: agents.now >= 100)
    assert agents.check("billed_cost").estimate > 0.1

    assert agents.run(7200).phase == "promoted"


def test_long_conversations_that_a_step_moves_to_a_cold_cache_do_not_stop_an_identical_model():
    forty_turns = Model(calls=40, seconds=10)

    assert Agents(forty_turns, forty_turns, rate=1.5).run().phase == "promoted"


@pytest.mark.parametrize("seconds", [0.5, 3, 40])
def test_five_calls_in_place_of_two_are_held_however_slowly_they_come(seconds):
    agents = Agents(Model(seconds=seconds), Model(calls=5, price=0.8, seconds=seconds), min_stage_time=0)

    canary = agents.run()

    assert (canary.phase, canary.held_by) == ("held", "session_cost")
    assert agents.check("cost").estimate < 0
    calls = agents.check("session_calls")
    assert (calls.baseline, calls.candidate) == pytest.approx((2, 5), rel=0.25)
    assert "calls" in canary.reason


@pytest.mark.parametrize("seconds", [(12, 2), (2, 12)], ids=["faster", "slower"])
def test_open_sessions_do_not_bias_the_comparison(seconds):
    agents = Agents(
        *(Model(calls=10, seconds=pace) for pace in seconds), stages=[50, 100], min_stage_time=900
    )

    assert agents.run().phase == "promoted"
    assert agents.check("session_calls").estimate == pytest.approx(0, abs=0.04)


def test_more_calls_that_cost_less_in_all_are_promoted():
    assert Agents(USUAL, Model(calls=5, price=0.3)).run().phase == "promoted"


def test_sessions_that_never_end_hold_nothing_up():
    drive, users = Drive(), np.random.default_rng(1).random(2000)
    while drive.canary.phase == "running" and drive.now < 5000:
        unit = drive.random.integers(1, len(users), 500)
        arm = users[unit] < drive.canary.weight
        started = drive.now + np.arange(500) / 10
        drive.canary.observe(Outcomes(started, arm, np.zeros(500), cost=np.full(500, 0.01), unit=unit))
        drive.wait(50)

    assert drive.canary.phase == "promoted"


def test_more_open_sessions_than_are_kept_are_sampled_whole():
    agents = Agents(Model(seconds=15), Model(calls=5, price=0.8, seconds=15), rate=70, stages=[50, 100])

    assert agents.run().held_by == "session_cost"
    assert agents.check("session_calls").estimate == pytest.approx(1.5, abs=0.3)
    assert len(agents.canary._state.evidence.session_totals.units) <= KEPT + 1024


@pytest.mark.parametrize(("model", "name"), [(UNCACHED, "billed_cost"), (MORE_CALLS, "session_cost")])
class TestEitherCheck:
    def test_it_survives_a_restart_and_a_person_can_accept_it(self, model, name):
        agents = Agents(USUAL, model)
        with pytest.raises(InputError, match="not held for its cost"):
            agents.canary.accept_cost(0)
        agents.canary = Canary.restore(agents.run().checkpoint())
        agents.canary.resume(agents.now)
        assert agents.run().held_by == name

        assert agents.canary.accept_cost(agents.now) == name
        assert agents.run().phase == "promoted"

    @pytest.mark.parametrize("mode", ["watch", "off"])
    @pytest.mark.parametrize("key", ["own", "cost"])
    def test_it_can_be_watched_or_off_and_follows_cost(self, model, name, mode, key):
        agents = Agents(USUAL, model, checks={name if key == "own" else key: mode})

        assert agents.run().phase == "promoted"
        assert (agents.check(name) is None) == (mode == "off")

    def test_a_wider_cost_limit_widens_it(self, model, name):
        assert Agents(USUAL, model, checks={"cost": {"max_increase": 6}}).run().phase == "promoted"


def test_without_the_new_column_or_sessions_nothing_changes():
    ours, without = Drive(), Drive(checks=NEITHER)

    assert ours.run(cost=(0.01, 0.01)).checks == without.run(cost=(0.01, 0.01)).checks
    assert (ours.canary.phase, ours.now) == ("promoted", without.now)


def test_the_shadow_stage_shows_the_bill_and_does_not_act_on_it():
    canary = Canary(Policy.parse({"shadow": {}}), 0.0)
    canary.observe(Pairs([0] * 50, [(0, 0)] * 50, cost=[(1, 1)] * 50, billed_cost=[(0.2, 1)] * 50))

    check = next(check for check in canary.checks if check.name == "billed_cost")
    assert (check.estimate, check.enforced) == (pytest.approx(4), False)
