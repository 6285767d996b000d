import json
import os
import time

import msgspec
import pytest

from litecanary.errors import NotFound
from litecanary.models.capture import Capture, CapturedRequest
from litecanary.services.capture import read_capture
from litecanary.store import capture, keys


def add(harness, text, **settings):
    body = {"messages": [{"role": "user", "content": text}]}
    request = CapturedRequest(custom_id=text[:8], url="/v1/chat/completions", body=body, at=time.time())
    capture.add_request(harness.store.redis, "support", Capture(**settings), msgspec.json.encode(request))


def names(harness):
    return [request.custom_id for request in read_capture(harness.store, "support")]


def test_only_apply_turns_it_on_and_off(harness):
    assert not harness.command("start", candidate="support-v2", policy='{"capture": true}').ok
    for stated, expected in [
        ({}, None),
        ({"capture": "on"}, Capture()),
        ({"require_gate": False}, Capture()),
        ({"capture": {"keep": "1h"}}, Capture(keep=3600)),
        ({"capture": False}, None),
    ]:
        harness.apply(aliases={"support": stated})
        assert harness.route().capture == expected


def test_the_newest_are_kept_and_a_long_request_takes_the_room_of_several(harness):
    for number in range(8):
        add(harness, str(number), max_requests=5)
    assert names(harness) == ["3", "4", "5", "6", "7"]
    add(harness, "longlong" + os.urandom(75_000).hex(), max_requests=5)
    assert names(harness) == ["6", "7", "longlong"]


def test_expired_and_unreadable_entries_are_not_read(harness):
    redis = harness.store.redis
    add(harness, "old")
    packed = redis.newest(keys.capture("support"))[0].fields[b"request"]
    capture.erase(redis, "support")
    redis.call("XADD", keys.capture("support"), "1000-0", "request", packed)
    redis.call("XADD", keys.capture("support"), "*", "request", b"garbage")
    add(harness, "new")
    assert names(harness) == ["new"]
    capture.drop_expired(redis, "support", Capture())
    assert redis.call("XLEN", keys.capture("support")) == 2


def test_the_command_writes_json_lines_and_erases(harness, cli, monkeypatch):
    monkeypatch.setenv("LITECANARY_REDIS_URL", harness.url)
    add(harness, "a\n\u2028é")
    assert (
        json.loads(cli("capture", "support").split("\n")[0])["body"]["messages"][0]["content"] == "a\n\u2028é"
    )
    assert "erased" in cli("capture", "support", "--erase")
    with pytest.raises(NotFound, match="capture: on"):
        names(harness)
