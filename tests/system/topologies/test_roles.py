"""The shipped ACL roles, with the real commands and store code."""

import re
import time
from types import SimpleNamespace

import pytest

from litecanary.errors import StoreError
from litecanary.models import request_id
from litecanary.models.alias import AliasState
from litecanary.store import Connection, connect, keys
from litecanary.store.commit import Commit
from litecanary.store.connection import NotPermitted
from litecanary.store.leadership import Leadership
from litecanary.store.repair import REPAIRABLE, repair
from litecanary.store.served_ids import KnownId, ServedId, ServedIds
from tests.support import redis_layouts
from tests.support.cli_in_process import cli  # noqa: F401
from tests.support.cli_process import controller_thread
from tests.support.controller_harness import FakeWorker
from tests.support.redis_roles import CONFIG, ROLES, login, user_line, users_file
from tests.support.servers import eventually, redis_server

pytestmark = pytest.mark.xdist_group("roles")

NAMED = [
    value for name, value in vars(keys).items() if name.isupper() and name.isalpha() and name != "PREFIX"
]
KEYS = {key.removeprefix(keys.PREFIX) for key in NAMED} - {"records"}
KEYS |= {"records:a", "approvals:a", "history:a", "failures:a", "labels:1", "rollouts:a"}
ROUTING = {"revisions", "states", "routes", "changes", "notices", "history:a", "rollouts:a"}
RESERVED = {"tokens", "owners", "versions", "policies", "records:a", "approvals", "approvals:a"}
WRITES = [
    "SET {} v",
    "HSET {} f v",
    "HSETNX {} f v",
    "XADD {} * f v",
    "LPUSH {} v",
    "HDEL {} f",
    "XTRIM {} MAXLEN 0",
    "DEL {}",
]
READS = ["GET {}", "HGETALL {}", "XREVRANGE {} + -", "DUMP {}", "GETDEL {}", "SET {} v GET"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("roles")
    with redis_server(folder, "--aclfile", str(users_file(folder))) as server:
        yield server


@pytest.fixture
def team(server, request, tmp_path):
    urls = {user: login(server.url, user) for user in ("root", *ROLES)}
    root = Connection(urls["root"])
    root.call("FLUSHALL")
    root.call("ACL", "LOG", "RESET")
    run = request.getfixturevalue("cli")
    manifest = tmp_path / "releases.yaml"
    manifest.write_text("versions: {terse: {model: support-v2}}\naliases: {support: {require_gate: true}}")
    return SimpleNamespace(
        urls=urls,
        root=root,
        manifest=manifest,
        worker=FakeWorker(urls["gateway"]),
        run=lambda role, *arguments, code=0: run(*arguments, code=code, redis=urls[role]),
    )


def contents(team):
    return {key: team.root.call("DUMP", key, NEVER_DECODE=[]) for key in team.root.call("KEYS", "*")}


def allowed(redis, template, key):
    try:
        redis.call(*template.format(key).split(), NEVER_DECODE=[])
    except StoreError as error:
        assert isinstance(error, NotPermitted) or "WRONGTYPE" in str(error)
        return not isinstance(error, NotPermitted)
    return True


def reach(team, role, templates):
    redis = Connection(team.urls[role])
    assert not any(allowed(redis, template, "litellm:cache") for template in templates)
    return {key for key in KEYS if any(allowed(redis, template, keys.PREFIX + key) for template in templates)}


def publish_inconclusive(team, role, folder, code=3):
    for name, wrong in (("baseline", 0), ("candidate", 12)):
        (folder / f"{name}.csv").write_text(
            "id,score\n" + "".join(f"{n},{int(n >= wrong)}\n" for n in range(400))
        )
    names = "--alias", "support", "--candidate-version", "terse"
    return team.run(
        role, "gate", folder / "baseline.csv", folder / "candidate.csv", "--publish", *names, code=code
    )


@pytest.mark.parametrize(
    ("role", "readable", "writable"),
    [
        (
            "gateway",
            {"routes", "changes", "versions", "secret", "heartbeat", "catalogs", "sessions"},
            {"outcomes", "workers", "catalogs", "sessions", "served"},
        ),
        ("controller", KEYS, KEYS - {"sessions", "served"}),
        ("viewer", KEYS - {"secret", "sessions", "served"}, set()),
        ("approver", KEYS - {"secret", "sessions", "served"}, {"approvals", "approvals:a"}),
        ("release-manager", KEYS, {"commands", "records:a"}),
        ("on-call", KEYS, {"commands", "records:a"} | ROUTING),
        ("admin", KEYS, KEYS),
    ],
)
def test_each_role_reaches_only_its_own_keys(team, role, readable, writable):
    assert reach(team, role, READS) == readable
    assert reach(team, role, WRITES) == writable
    for command in ("FLUSHALL", "KEYS *", "SCAN 0", "CONFIG GET dir", "ACL SETUSER x", "SCRIPT FLUSH"):
        assert not allowed(Connection(team.urls[role]), command, "")


def test_a_gateway_can_file_and_find_ids(team):
    index, known = (
        ServedIds(Connection(team.urls["gateway"]), b"secret"),
        [KnownId("a", text) for text in "12"],
    )

    index.add([ServedId(one, "owner", "request") for one in known], in_rollout=True, kept=1)

    assert [bool(match) for match in index.find(known, "owner")] == [False, True]


def test_nobody_but_an_admin_changes_a_record(team):
    for role in set(ROLES) - {"admin"}:
        for_the_api = {"versions", "policies", "tokens", "owners"} if role == "controller" else set()
        assert reach(team, role, ["HSET {} f v"]) & RESERVED == for_the_api
        assert not reach(team, role, ["HDEL {} f", "DEL {}"]) & RESERVED


def test_a_release_goes_through_with_each_role_doing_its_part(team, tmp_path):
    worker, store = team.worker, connect(team.urls["viewer"])
    with controller_thread(team.urls["controller"]):
        team.run("admin", "apply", team.manifest)
        record = re.search(r"record (\w+):", publish_inconclusive(team, "release-manager", tmp_path))[1]
        team.run("approver", "approve", "support", record, "--reason", "read the losses")
        worker.report()
        team.run("release-manager", "start", "support", "terse")
        rows = worker.serve(1000, errors=1)
        worker.emit(feedback=[worker.label(rows[0], 0.0)])
        eventually(lambda: store.state("support").rollout.phase == "rolled_back")
        served = request_id.RequestClaims(
            alias="support", rollout="", version="support", candidate=False, weight=0, started=time.time()
        )
        token = request_id.mint(served, team.root.call("GET", keys.SECRET))

        assert "baseline" in team.run("release-manager", "trace", token)
        assert "rolled back" in team.run("viewer", "status", "support")
        assert ", by release-manager (unverified)" in team.run("viewer", "history", "support")
        assert "provider_error" in team.run("viewer", "failures", "support")
        assert "approved by approver" in team.run("viewer", "records", "support", record)
        team.run("viewer", "owed")
        worker.store.leave(worker.name)

    assert team.root.call("ACL", "LOG") == []
    assert "role does not allow" in team.run("viewer", "trace", token, code=2)


def test_commands_beyond_a_role_are_refused_and_change_nothing(team, tmp_path):
    team.run("admin", "apply", team.manifest)
    record = re.search(r"record (\w+):", publish_inconclusive(team, "admin", tmp_path))[1]
    team.manifest.write_text("aliases: {support: {require_gate: false}}")
    team.root.call("SET", keys.LEADER, "a controller")
    before = contents(team)

    for roles, arguments in (
        (set(ROLES) - {"admin", "controller"}, ["apply", team.manifest]),
        (
            set(ROLES) - {"admin", "approver", "controller"},
            ["approve", "support", record, "--reason", "fine"],
        ),
        ({"gateway", "viewer", "approver"}, ["start", "support", "terse"]),
        ({"gateway", "viewer", "approver"}, ["pin", "support", "terse", "--reason", "outage"]),
    ):
        for role in roles:
            assert "role does not allow" in team.run(role, *arguments, code=2), (role, arguments)
    assert "role does not allow" in publish_inconclusive(team, "approver", tmp_path, code=2)

    assert contents(team) == before


def test_with_no_controller_on_call_and_admin_move_traffic_at_once(team, monkeypatch):
    monkeypatch.setattr("litecanary.services.rollouts.SWITCH_SECONDS", 0)  # the stand-in never switches
    team.run("on-call", "pin", "support", "support-v2", "--reason", "outage")
    team.run("admin", "rollback", "support")

    history = connect(team.urls["viewer"]).history("support")
    assert [(step.event, step.by) for step in history] == [("rolled_back", "admin"), ("pinned", "on-call")]


def test_on_call_and_the_controller_take_back_keys_that_were_overwritten(team, monkeypatch):
    def overwrite(*shared):
        for key in shared:
            team.root.call("DEL", key)
            team.root.call("SADD", key, "not ours")

    monkeypatch.setattr("litecanary.services.rollouts.SWITCH_SECONDS", 0)
    overwrite(keys.STATES, keys.REVISIONS, keys.ROUTES, keys.CHANGES)
    team.run("on-call", "pin", "support", "support-v2", "--reason", "outage")
    overwrite(*REPAIRABLE)

    assert not repair(connect(team.urls["release-manager"]))
    assert Leadership.claim(connect(team.urls["controller"]), "leader").moved_at_claim.keys() == {*REPAIRABLE}


def test_with_no_controller_a_release_managers_pin_waits_for_one(team, monkeypatch):
    monkeypatch.setattr("litecanary.services.rollouts.REPLY_SECONDS", 0.1)
    store = connect(team.urls["viewer"])

    assert "queued" in team.run("release-manager", "pin", "support", "support-v2", "--reason", "x", code=2)
    assert store.state("support") is None

    with controller_thread(team.urls["controller"]):
        assert eventually(lambda: store.state("support")).baseline.name == "support-v2"


def test_a_commit_with_one_forbidden_write_writes_nothing(team):
    before, commit = contents(team), Commit()
    state = AliasState.new("support")
    commit.record(state.transition("configured", "on-call", "", time.time()))
    commit.save(state, read_at=0)
    commit.write("HSET", keys.SETTINGS, "support", "{}")

    with pytest.raises(NotPermitted, match=r"HSET on \S+:policies"):
        commit.apply(Connection(team.urls["on-call"]))

    assert contents(team) == before


@pytest.mark.parametrize("role", ["gateway", "viewer", "approver", "release-manager", "on-call"])
def test_other_roles_cannot_lead(team, role):
    with pytest.raises(NotPermitted):
        Leadership.claim(connect(team.urls[role]), "impostor")


def test_the_shipped_file_lets_nobody_in(tmp_path):
    with redis_server(tmp_path, "--aclfile", str(CONFIG / "roles.acl")) as server:
        for user in ("", *(f"{role}:{role}@" for role in ("default", *ROLES))):
            with pytest.raises(StoreError, match=r"(?i)authenticat|invalid username-password"):
                Connection(server.url.replace("://", f"://{user}")).call("PING")


@pytest.mark.parametrize(
    ("name", "role", "password", "cause"),
    [
        ("a b", "viewer", "x" * 16, "a name has"),
        ("default", "viewer", "x" * 16, "a name has"),
        ("someone", "default", "x" * 16, "use one of gateway controller"),
        ("someone", "viewer", "short", "16 characters"),
    ],
)
def test_a_bad_user_is_refused(name, role, password, cause):
    done = user_line(name, role, password)

    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


@pytest.mark.parametrize(
    "layout", [redis_layouts.sentinel, pytest.param(redis_layouts.cluster, marks=pytest.mark.slow)]
)
def test_the_roles_can_find_their_server_in_each_topology(layout, tmp_path):
    with layout(tmp_path) as redis:
        for server in redis.servers:
            for role in ROLES:
                redis_layouts.ask(server, "ACL", "SETUSER", role, *user_line(role, role).stdout.split()[2:])

        assert [connect(login(redis.url, role)).identity() for role in ROLES] == list(ROLES)
        assert Leadership.claim(connect(login(redis.url, "controller")), "controller")
        assert FakeWorker(login(redis.url, "gateway")).routes() == {}
        assert not any(redis_layouts.ask(server, "ACL", "LOG") for server in redis.servers)
