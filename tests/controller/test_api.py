"""Tokens, names in the history, the two-person rule, and bad input, over HTTP."""

import json
import subprocess
import sys
import time

import pytest

from litecanary import Client
from litecanary.errors import Conflict, InputError, NotFound, StoreError, TooLarge, Unauthenticated
from litecanary.services import rollouts, tokens
from litecanary.services.use_cases import MAX_BODY
from litecanary.store import command_queue, keys
from litecanary_cli.local.processes import free_port
from tests.support.api import serving_api, use_token
from tests.support.cli_process import controller_thread
from tests.support.controller_process import http
from tests.support.release_team import ReleaseTeam, logins

# Typer loads pydantic itself, so our own models stand for it.
HEAVY = {"numpy", "litecanary.config.base", "httpx", "starlette"}


@pytest.fixture
def api(redis_url, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with serving_api(redis_url) as api:
        yield api


def test_a_token_is_printed_alone_stored_as_a_hash_and_can_be_listed_expired_and_revoked(api, cli):
    first, second = (cli("token", "create", "ci", "--role", "viewer", "--alias", "support") for _ in "12")
    clients = [Client(api.url, token) for token in (first, second)]
    assert first.count("\n") == 1 and clients[0].call(tokens.whoami).aliases == ["support"]
    assert first.strip()[4:] not in str(api.store.redis.hash(keys.TOKENS)) + cli("token", "list", "--json")

    cli("token", "expire", json.loads(cli("token", "list", "--json"))[0]["id"])
    cli("token", "expire", "ci", "--expires", "1h")  # which must not bring the first one back
    with pytest.raises(Unauthenticated, match="expired"):
        clients[0].call(tokens.whoami)
    assert clients[1].call(tokens.whoami).name == "ci"
    cli("token", "revoke", "ci")
    with pytest.raises(Unauthenticated, match="revoked"):
        clients[1].call(tokens.whoami)
    assert cli("token", "list").count("revoked") == 2
    assert "no token has" in cli("token", "revoke", "nobody", code=2)


@pytest.mark.parametrize("name", ["", "Controller", "lead (unverified)", "lеad", "a\nb"])
def test_a_name_that_could_pass_for_another_is_refused(api, name):
    with pytest.raises(InputError):
        api.token(name, "approver")


def test_the_history_tells_a_tokens_name_from_a_claim_to_it(api, worker, redis_url, cli):
    client = Client(api.url, api.token("dana", "release-manager"))
    with controller_thread(redis_url):
        client.start("support", "support-v2", policy={"checks": {"cost": "off"}})
        copied = command_queue.text_fields(api.store.redis.newest(keys.COMMANDS)[0])
        client.rollback("support")
        assert command_queue.reply_to(api.store.redis, command_queue.queue(api.store.redis, copied), 10).ok
        with pytest.raises(Conflict, match="already has a rollout"):
            client.start("support", "support-v3")
        with pytest.raises(NotFound):
            client.status("suport")

    steps = json.loads(cli("history", "support", "--json"))
    assert [(step["by"], step["verified"]) for step in steps] == [
        ("dana", True),
        ("dana", True),
        ("dana", False),
    ]
    headlines = [line for line in cli("history", "support").splitlines() if "dana" in line and line[0] != " "]
    assert ["unverified" in line for line in headlines] == [False, False, True]
    assert steps[0]["rollout"]["loosened"] == ["checks.cost.mode: enforce to off"]
    assert cli("history", "support").count("checks.cost.mode: enforce to off") == 2


def test_only_on_call_acts_while_no_controller_leads(api, worker, monkeypatch):
    monkeypatch.setattr(rollouts, "REPLY_SECONDS", 0.05)
    pin = {"alias": "support", "version": "support-v2", "reason": "outage"}

    assert "stays queued" in api.post(api.token("rm", "release-manager"), "pin", **pin).json()["message"]
    assert api.store.state("support") is None
    assert api.post(api.token("pager", "on-call"), "pin", **pin).status_code == 200
    assert api.store.state("support").baseline.name == "support-v2"


def test_a_token_and_a_redis_user_of_one_name_are_one_person(api, real_harness, cli, tmp_path, monkeypatch):
    def approve(name, record):
        return api.post(api.token(name, "approver"), "approve", alias="support", record=record, reason="fine")

    with logins(real_harness.url) as urls:
        team = ReleaseTeam(real_harness, cli, tmp_path, urls)
        record = team.publish("INCONCLUSIVE")  # by the Redis user ci, for the author `author`
        for name in ("ci", "CI", "author", "Author"):
            assert "second person" in approve(name, record).json()["message"]

        with monkeypatch.context() as patch:
            use_token(patch, api.url, api.token("Reviewer", "release-manager"))
            record = team.publish("INCONCLUSIVE")
        assert "second person" in team.approve("reviewer", record, code=2)

        monkeypatch.setenv("USER", "erin")
        team.urls["ci"] = real_harness.url  # the default user, whom everyone shares
        record = team.publish("INCONCLUSIVE")
        assert "second person" in approve("erin", record).json()["message"]
        assert approve("lead", record).status_code == 200
        assert team.admission().basis == "approved"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"{", "not what this call takes"),
        (b"[]", "Expected `object`"),
        (b"\xff\xfe", "not what this call takes"),
        (b'{"name": "x"}', "`role`"),
        (b'{"name": "x", "role": "root"}', "root"),
        (b'{"name": "x", "role": "admin", "alias": ["support"]}', "unknown field 'alias'"),
        (b'{"name": "x", "role": "admin", "aliases": []}', "aliases is empty"),
        (b'{"name": "x", "role": "admin", "expires_at": 1e300}', "within ten years"),
        (b'{"name": ' + b"[" * 100_000, "not what this call takes"),
    ],
    ids=range(9),
)
def test_a_bad_body_is_refused_with_its_cause(api, body, cause):
    headers = {"authorization": f"Bearer {api.token('root', 'admin')}"}
    reply = http.post(f"{api.url}/api/v1/create_token", content=body, headers=headers)

    assert reply.status_code == 400 and cause in reply.json()["message"]
    assert len(tokens.list_tokens(api.store)) == 1


def test_a_body_past_the_limit_is_refused_whether_or_not_it_states_its_length(api):
    token = api.token("dana", "release-manager")

    def status_of(content):
        return http.post(
            f"{api.url}/api/v1/status", content=content, headers={"authorization": f"Bearer {token}"}
        )

    largest = b"{}".ljust(MAX_BODY)
    assert status_of(largest).status_code == 200
    assert status_of(largest + b" ").status_code == status_of(iter([largest, b" "])).status_code == 413
    with pytest.raises(TooLarge, match="10 MB"):
        Client(api.url, token).rollback("support", "x" * MAX_BODY)


def test_the_api_takes_no_credentials_that_a_browser_sends_by_itself(api):
    assert http.post(f"{api.url}/api/v1/status", auth=("", api.token("dana", "admin"))).status_code == 401


def test_the_client_names_what_is_wrong_with_its_settings(api, receiver, cli, monkeypatch):
    for url in ("localhost:9464", "file:///tmp", "http://user:hunter2@localhost", "http://localhost:port"):
        with pytest.raises(InputError, match=r"^LITECANARY_URL should look like \S+$"):
            Client(url, "token")
    with pytest.raises(StoreError, match="no answer from the controller"):
        Client(f"http://127.0.0.1:{free_port()}", "token").status("support")
    receiver.statuses["/api/v1/status"], receiver.headers["Location"] = 302, f"{api.url}/api/v1/status"
    with pytest.raises(StoreError, match="HTTP 302"):
        Client(receiver.url, "token").status("support")
    use_token(monkeypatch, api.url, "")
    assert "set LITECANARY_TOKEN" in cli("status", code=2)


def test_with_redis_down_a_call_is_unavailable_and_not_unauthenticated():
    with serving_api(f"redis://127.0.0.1:{free_port()}") as api:
        assert api.post("lct_any", "status").status_code == 503


def test_a_controller_whose_redis_role_is_too_old_says_so(api, redis_url):
    token = api.token("root", "admin")
    with logins(redis_url) as urls, serving_api(urls["ci"]) as limited:
        assert limited.post(token, "status").status_code == 200
        refusal = limited.post(token, "create_token", name="ci", role="viewer")
    assert refusal.status_code == 503 and "roles.acl" in refusal.json()["message"]


def test_status_and_rollback_over_http_import_nothing_heavy(api, real_harness, monkeypatch):
    real_harness.start()
    api.store.redis.call("DEL", keys.LEADER)
    monkeypatch.setattr(rollouts, "SWITCH_SECONDS", 0)
    use_token(monkeypatch, api.url, api.token("pager", "on-call", expires_at=time.time() + 600))
    for command in ("status", "rollback"):
        program = "from litecanary_cli.main import main; main()"
        done = subprocess.run(
            [sys.executable, "-X", "importtime", "-c", program, command, "support"],
            capture_output=True,
            text=True,
        )
        imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert done.returncode == 0 and "msgspec" in imported
        assert imported & HEAVY == set(), command
