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
