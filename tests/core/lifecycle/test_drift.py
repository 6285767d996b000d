"""An alias against its own record. `python -m benchmarks.health` measures the same over 90 days."""

from copy import deepcopy

import pytest

from litecanary.common.durations import DAY
from litecanary.common.serialization import encode
from litecanary.lifecycle import provider_models
from litecanary.lifecycle.health_review import warnings
from litecanary.models.health import Health
from tests.support.alias_traffic import AliasTraffic


@pytest.fixture(scope="module")
def three_days():
    traffic = AliasTraffic()
    traffic.go(3)
    return traffic


@pytest.fixture
def steady(three_days):
    return deepcopy(three_days)


def test_a_daily_rhythm_raises_no_notice_and_the_state_stops_growing(steady):
    size = len(encode(steady.state))
    steady.go(3)

    assert steady.notices == []
    assert len(encode(steady.state)) < 1.25 * size < 10_000


@pytest.mark.parametrize(
    ("added", "words"),
    [
        ("errors", "calls fail"),
        ("malformed", "answers are malformed"),
        ("refusals", "answers are refusals"),
        ("fenced", "answers are in a code fence"),
    ],
)
def test_a_change_is_told_once_and_so_is_its_end(steady, added, words):
    steady.added = {added: 0.3}
    (notice,) = steady.go(0.3)
    assert words in notice.reason and len(warnings(steady.state)) == 1

    steady.added = {}
    assert (steady.go(0.3), warnings(steady.state)) == ([], {})


def test_an_incident_does_not_hide_the_next(steady):
    for _ in range(2):
        steady.added = {"malformed": 0.4}
        assert len(steady.go(0.2)) == 1
        steady.added = {}
        steady.go(0.3)


@pytest.mark.parametrize(("fault", "first_day"), [("errors", 0.5), ("malformed", 1.5), ("refusals", 1.5)])
def test_a_moderate_incident_is_announced_however_often_it_has_happened(fault, first_day):
    traffic = AliasTraffic()
    traffic.go(first_day)

    for _ in range(5):
        traffic.added = {fault: 0.2}
        assert any(f"range of {fault}" in notice.reason for notice in traffic.go(0.2))
        traffic.added = {}
        traffic.go(0.5)


def notices_by_day(traffic, shares):
    """Each day has two hours with so many more errors."""
    counts = []
    for share in shares:
        traffic.added, began = {"errors": share}, traffic.now
        counts.append(len(traffic.go(2 / 24)))
        traffic.added = {}
        counts[-1] += len(traffic.go(1 - (traffic.now - began) / DAY))
    return counts


def test_a_new_daily_job_is_announced_twice_and_hides_nothing_else(steady):
    assert notices_by_day(steady, [0.2, 0.2, 0.2, 0.2, 0.9]) == [1, 1, 0, 0, 1]

    steady.go(0.5)
    steady.added = {"errors": 0.2}
    assert len(steady.go(0.25)) == 1


def test_a_daily_job_that_was_there_from_the_first_day_is_announced_once():
    traffic = AliasTraffic()
    traffic.now += (4 / 24 - traffic.now / DAY) % 1 * DAY
    traffic.go(0.45)  # to the afternoon, whose traffic can show it on a first day

    assert notices_by_day(traffic, [0.2] * 4) == [1, 0, 0, 0]


def test_a_level_that_lasts_a_day_becomes_the_record(steady):
    steady.added = {"refusals": 0.3}

    assert (len(steady.go(2)), warnings(steady.state)) == (1, {})


def test_fewer_faults_are_no_news():
    traffic = AliasTraffic(added={"errors": 0.08, "refusals": 0.3})
    traffic.go(1.5)
    traffic.added = {}

    assert traffic.go(0.5) == []


def test_only_a_new_name_from_one_source_is_a_change_of_model():
    health = Health()
    for _ in range(20):
        provider_models.note(health, "east", "gpt-2024-05", 10, 0)
        provider_models.note(health, "west", "gpt-2024-08", 10, 0)
        provider_models.note(health, "east", "a stray", 1, 0)
    provider_models.note(health, "edited entry", "claude", 10, 0)
    assert health.model_change is None

    provider_models.note(health, "east", "gpt-2025-01", 10, 0)
    assert (health.model_change.before, health.model_change.after) == ("gpt-2024-05", "gpt-2025-01")

    health.model_change = None
    provider_models.note(health, "west", "gpt-2025-01", 10, 0)
    assert health.model_change is None


def test_names_without_end_take_bounded_room_and_few_notices():
    health, changes = Health(), set()
    for number in range(1000):
        provider_models.note(health, "router", f"model-{number}", 10, number)
        provider_models.note(health, f"source-{number}", "model", 10, number)
        changes.add(health.model_change and health.model_change.at)

    assert len(encode(health)) < 2000 and len(changes - {None}) == 3


@pytest.mark.parametrize("fault", ["malformed", "refusals"])
def test_a_gross_incident_is_announced_however_often_it_has_happened(fault):
    traffic = AliasTraffic(per_minute=3)
    traffic.go(1.5)

    for _ in range(4):
        traffic.added = {fault: 0.8}
        assert any(f"range of {fault}" in notice.reason for notice in traffic.go(0.15))
        traffic.added = {}
        traffic.go(0.4)
