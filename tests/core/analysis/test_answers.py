"""The checks `malformed` and `behaviour`."""

import numpy as np
import pytest
from scipy.stats import binom

from litecanary import Canary, Outcomes, Policy
from litecanary.analysis.observations import Pairs
from litecanary.errors import InputError
from litecanary.models.answers import TRAIT_BITS
from tests.support.canary_traffic import Drive

WORD, FENCE, ONE, SEVERAL, CHINESE = (
    TRAIT_BITS[name] for name in ("opens_word", "opens_fence", "one_call", "several_calls", "Chinese")
)
FENCED = {"traits": (WORD, FENCE)}


def mixed(drive, baseline, candidate, rare=SEVERAL, usual=ONE):
    """A column in which each arm has its own share of the rare value."""
    return lambda arm: np.where(drive.chance(len(arm), np.where(arm, candidate, baseline)), rare, usual)


def held(**policy):
    drive = Drive(**policy)
    assert drive.run(count=100, **FENCED).phase == "held"
    return drive


def test_malformed_answers_roll_back_unless_the_baseline_gives_as_many():
    worse, alike = Drive(), Drive()

    assert worse.run(count=100, malformed=mixed(worse, 0.02, 0.3, 1, 0)).phase == "rolled_back"
    assert worse.check("malformed").verdict == "BLOCK"
    assert worse.canary.requests["candidate"] < 60
    assert alike.run(malformed=mixed(alike, 0.04, 0.04, 1, 0)).phase == "promoted"


def test_a_change_holds_at_weight_zero_and_says_what_changed():
    drive = held()

    assert (drive.canary.weight, drive.check("behaviour").verdict) == (0, "BLOCK")
    assert "100% of the candidate's answers are in a code fence, against 0% (format)" in drive.canary.reason
    assert drive.canary.requests["candidate"] < 30
    assert drive.canary.change_shown_by(FENCE, 9).aspect == "format"
    assert drive.canary.change_shown_by(WORD, 9) is None


@pytest.mark.parametrize(("baseline", "candidate"), [(0.35, 0.1), (0.1, 0.35), (0.5, 0.58)])
def test_a_share_that_moves_either_way_is_held(baseline, candidate):
    drive = Drive()
    assert drive.run(traits=mixed(drive, baseline, candidate, SEVERAL, 0)).phase == "held"
    assert drive.canary.changes == [("several_calls", candidate > baseline)]


def test_like_answers_are_promoted_but_only_once_that_is_proved():
    read, unread = Drive(), Drive()

    assert read.run(count=100, traits=mixed(read, 0.5, 0.5)).phase == "promoted"
    assert unread.run(count=100).phase == "promoted"
    assert sum(read.canary.requests.values()) > 1.3 * sum(unread.canary.requests.values())
    assert [unread.check(name).detail for name in ("malformed", "behaviour")] == ["not reported"] * 2


@pytest.mark.parametrize(("factor", "words"), [(0.1, "far shorter"), (10, "far longer"), (1.3, "Promoted")])
def test_length_counts_only_far_outside_the_baselines_range(factor, words):
    drive = Drive()

    def characters(arm):
        return drive.random.lognormal(6, 0.5, len(arm)) * np.where(arm, factor, 1)

    assert words in drive.run(traits=(WORD, WORD), characters=characters).reason


def test_a_drift_of_both_versions_as_the_weight_rises_is_no_change():
    drive = Drive()

    def traits(arm):
        return np.where(drive.chance(len(arm), 0.1 + 1.6 * drive.canary.weight), SEVERAL, ONE)

    assert drive.run(traits=traits).phase == "promoted"


def test_a_session_is_one_observation():
    """One long session, all in code fences, happens to be the candidate's."""
    drive, serial = Drive(), iter(range(2, 10**6))

    def unit(arm):
        return np.where(arm & (np.arange(len(arm)) % 3 == 0), 1, [next(serial) for _ in arm])

    for _ in range(10):
        drive.send(300, unit=unit, traits=lambda arm: np.where(unit(arm) == 1, FENCE, WORD))
    assert drive.canary.changes == []
    assert 0 < drive.check("behaviour").candidate < 0.05


def test_answers_that_look_different_because_they_are_malformed_are_rolled_back_and_not_held():
    for seed in range(5):
        drive = Drive(seed=seed)
        assert drive.run(count=20, malformed=(False, True), **FENCED).phase == "rolled_back"


@pytest.mark.parametrize("behaviour", ["watch", "off", {"expected": "format"}, {"expected": ["all"]}])
def test_a_change_that_is_declared_or_not_enforced_goes_through(behaviour):
    drive = Drive(checks={"behaviour": behaviour})
    assert drive.run(**FENCED).phase == "promoted"
    assert [c.verdict for c in drive.canary.checks if c.name == "behaviour" and c.verdict == "BLOCK"] == (
        ["BLOCK"] if behaviour == "watch" else []
    )


def test_declaring_one_change_does_not_cover_another():
    drive = Drive(checks={"behaviour": {"expected": ["format"]}})
    assert "in Chinese script" in drive.run(traits=(WORD, FENCE | CHINESE)).reason
    with pytest.raises(InputError, match="'tone' is not a kind of change: use tools, format"):
        Policy.parse({"checks": {"behaviour": {"expected": ["tone"]}}})


def test_a_quality_signal_decides_in_its_place():
    drive = Drive(labelled=True)
    assert drive.run(labels={"quality": (0.7, 0.9)}, **FENCED).phase == "promoted"
    assert (drive.check("behaviour").verdict, drive.check("behaviour").enforced) == ("BLOCK", False)


def test_it_waits_for_labels_that_are_said_to_be_on_their_way():
    drive = Drive(feedback_delay="5m")
    assert drive.run(most=3000, count=100, **FENCED).phase == "running"
    assert drive.run(count=100, **FENCED).phase == "held"


def test_an_accepted_change_goes_on_after_a_restart_and_another_holds_again():
    drive = held()
    drive.send(3000, **FENCED)  # all the baseline's, which must not look like a wrong split
    drive.canary = Canary.restore(drive.canary.checkpoint())
    with pytest.raises(InputError, match="accept the change or roll back"):
        drive.canary.resume(drive.now)

    assert drive.canary.accept(drive.now) == ["format"]
    assert (drive.canary.phase, drive.canary.weight) == ("running", 0.05)
    with pytest.raises(InputError, match="not waiting on any change"):
        drive.canary.accept(drive.now)
    assert "Chinese" in drive.run(count=100, traits=(WORD, FENCE | CHINESE)).reason
    assert drive.canary.accept(drive.now) == ["language"]
    assert drive.run(traits=(WORD, FENCE | CHINESE)).phase == "promoted"


def test_failures_that_were_in_flight_still_roll_a_held_rollout_back():
    drive = held()
    drive.canary.observe(Outcomes(np.linspace(0, drive.now - 1, 40), np.ones(40), np.ones(40)))
    drive.wait(600)
    assert drive.canary.phase == "rolled_back"


def test_a_paused_rollout_is_held_too():
    drive = Drive()
    drive.canary.pause(0)
    drive.send(1000, **FENCED)
    assert (drive.canary.phase, drive.canary.weight) == ("held", 0)


def shadowed(**columns):
    canary = Canary(Policy.parse({"min_stage_time": 0, "shadow": {}}), 0.0)
    for now in range(100):
        if canary.phase == "running" and canary.stage < 0:
            paired = {name: [pair] * 10 for name, pair in columns.items()}
            canary.observe(Pairs(np.full(10, now), np.zeros((10, 2)), **paired))
            canary.decide(now + 1)
    return canary


def test_the_shadow_stage_finds_both_with_no_user_exposed():
    assert shadowed(malformed=(0, 1), **FENCED).phase == "rolled_back"
    assert shadowed(malformed=(1, 1), traits=(FENCE, FENCE)).stage == 0
    assert "far shorter" in shadowed(traits=(WORD, WORD), characters=(900, 4)).reason
    changed = shadowed(**FENCED)
    assert (changed.phase, changed.weight) == ("held", 0)
    assert "code fence" in changed.reason and "no user exposed" in changed.reason


def test_the_evidence_does_not_depend_on_how_rows_are_batched():
    random = np.random.default_rng(0)
    columns = {
        "started": np.arange(600.0),
        "candidate": random.random(600) < 0.05,
        "failed": random.random(600) < 0.01,
        "unit": random.integers(1, 200, 600),
        "traits": random.choice([WORD, FENCE, CHINESE, np.nan], 600, p=[0.8, 0.1, 0.01, 0.09]),
        "characters": random.lognormal(5, 2, 600),
    }

    def result(size):
        canary = Canary(Policy(), 0.0)
        for start in range(0, 600, size):
            canary.observe(
                Outcomes(**{name: column[start : start + size] for name, column in columns.items()})
            )
            canary = Canary.restore(canary.checkpoint())
        check = next(check for check in canary.checks if check.name == "behaviour")
        return check.baseline, check.candidate, *check.interval

    assert result(37) == pytest.approx(result(600))


def test_a_signal_may_keep_the_name_of_a_check_that_is_off():
    own = {"signals": {"malformed": {}}}
    assert "malformed" in Policy.parse({"checks": own | {"malformed": "off"}}).signals
    with pytest.raises(InputError, match="'malformed' is the name of a built-in check"):
        Policy.parse({"checks": own})


@pytest.mark.slow
@pytest.mark.parametrize(("gap", "ending", "allowed"), [(0.05, "promoted", 0.05), (0, "held", 0.008)])
def test_behaviour_keeps_its_error_rates(gap, ending, allowed):
    rollouts, wrong = 400, 0
    for seed in range(rollouts):
        drive = Drive(seed=seed)
        wrong += drive.run(most=20_000, traits=mixed(drive, 0.4, 0.4 + gap)).phase == ending

    assert wrong <= binom.ppf(0.99, rollouts, allowed)
