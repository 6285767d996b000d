import pytest
from msgspec import convert

from litecanary.models.audience import Caller, Callers, Rule


@pytest.mark.parametrize(
    ("recorded", "claimed", "is_excluded", "is_let_in"),
    [
        ({"users": ["ann"]}, {"users": ["bob"]}, True, True),
        ({"users": ["bob"]}, {"users": ["ann"]}, True, False),
        ({"tags": ["paying"]}, {"tags": ["beta"]}, True, False),
        ({"teams": ["red"]}, {"tags": ["beta"]}, True, True),
        ({"teams": ["ann"]}, {}, False, False),
    ],
)
def test_a_request_cannot_contradict_its_keys_record(recorded, claimed, is_excluded, is_let_in):
    caller = Caller(convert(recorded, Callers), convert(claimed, Callers))
    named = convert({"users": ["ann"], "tags": ["beta"]}, Callers)

    assert Rule(named).excludes(caller) is is_excluded
    assert Rule(named, only=True).excludes(caller) is not is_let_in


def test_a_longer_exclude_and_a_shorter_only_exclude_more():
    one, two = Callers(teams=frozenset("a")), Callers(teams=frozenset("ab"))

    assert Rule(two).covers(Rule(one)) and not Rule(one).covers(Rule(two))
    assert Rule(one, only=True).covers(Rule(two, only=True))
    assert not Rule(two, only=True).covers(Rule(one, only=True))
