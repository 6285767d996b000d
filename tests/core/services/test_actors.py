"""Who is named, and what a name may do, where Redis refuses ACL WHOAMI."""

import json

import pytest

from litecanary.errors import Conflict, Forbidden, InputError, NotFound
from litecanary.models.actor import Actor
from litecanary.models.command import Action
from litecanary.services import approvals, rollouts, status
from litecanary.services.rollouts import StartRequest
from litecanary.store import Connection, connect
from tests.support.cli_process import controller_thread
from tests.support.release_team import ReleaseTeam, logins

ALICE = Actor("alice", verified=True)


@pytest.fixture
def nameless(redis_url, monkeypatch):
    """The URL of a login that may do anything but ask for its name."""
    admin = Connection(redis_url)
    admin.call("ACL SETUSER", "managed", "reset", "on", ">secret", "~*", "+@all", "-acl")
    monkeypatch.setenv("LOGNAME", "lead")
    yield redis_url.replace("://", "://managed:secret@")
    admin.call("ACL DELUSER", "managed")


@pytest.fixture
def team(real_harness, cli, tmp_path, nameless):
    with logins(real_harness.url) as urls:
        yield ReleaseTeam(real_harness, cli, tmp_path, urls | {"nameless": nameless})


def test_commands_work_under_a_name_marked_as_unverified(worker, nameless, redis_url, cli, tmp_path):
    (tmp_path / "releases.yaml").write_text("aliases: {support: }")
    cli("apply", tmp_path / "releases.yaml", redis=nameless)
    with controller_thread(redis_url):
        cli("start", "support", "support-v2", redis=nameless)
    cli("rollback", "support", redis=nameless)

    steps = json.loads(cli("history", "support", "--json"))
    assert [step["event"] for step in steps] == ["configured", "started", "rolled_back"]
    assert {step["by"] for step in steps} == {"lead (unverified)"}
    assert "ACL WHOAMI is refused" in cli("doctor", redis=nameless, code=1)


def test_an_unverified_name_is_never_the_second_person(team):
    assert "need a verified name" in team.approve("nameless", team.publish("INCONCLUSIVE"), code=2)
    assert "INCONCLUSIVE" in team.refusal()
    assert "need a verified name" in team.waive("nameless", team.publish("BLOCK"), code=2)
    assert "has no waiver" in team.refusal()


def test_publishing_unverified_does_not_let_the_same_person_approve(team):
    names = "--alias", "support", "--candidate-version", "support-v2", "--author", "somebody"
    printed = team.run("nameless", "gate", *team.results("INCONCLUSIVE"), "--publish", *names, code=3)
    record = printed.rpartition("record ")[2][:12]

    assert "published by lead (unverified)" in team.cli("records", "support", record)
    assert "it takes a second person" in team.approve("lead", record, code=2)
    team.approve("reviewer", record)
    assert team.admission().basis == "approved"


def test_the_actor_signs_whatever_the_redis_login(team):
    record, store = team.publish("INCONCLUSIVE"), connect(team.urls["nameless"])

    with pytest.raises(Forbidden, match="is the author"):
        approvals.approve(store, Actor("author", verified=True), "support", record, "fine")
    approvals.approve(store, ALICE, "support", record, "fine")

    assert team.admission().note == "approved by alice: fine"


def test_a_refusal_keeps_its_kind_on_the_way_back_from_the_controller(team, worker, redis_url):
    def refused(call, *arguments):
        with pytest.raises(InputError) as raised:
            call(connect(), *arguments)
        return raised.type

    team.harness.store.redis.call("DEL", "{litecanary}:leader")
    with controller_thread(redis_url):
        assert refused(rollouts.start, ALICE, StartRequest("support", "support-v2")) is Forbidden
        assert refused(rollouts.start, ALICE, StartRequest("support", "suport-v2")) is NotFound
        assert refused(rollouts.start, ALICE, StartRequest("support", "support-v2", {"x": 1})) is InputError
        assert refused(rollouts.steer, ALICE, Action.RESUME, "support") is Conflict
    assert refused(status.transitions, "nope") is NotFound
