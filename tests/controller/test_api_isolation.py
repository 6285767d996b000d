"""A token that is limited to `support` learns nothing of `payroll`."""

import pytest

from litecanary.models import request_id
from litecanary.store import keys
from tests.support.api import serving_api, use_token
from tests.support.cli_process import controller_thread
from tests.support.controller_harness import entry
from tests.support.controller_process import http
from tests.support.release_team import ReleaseTeam

SECRET = {"model": "support-v3", "prompt": {"mode": "append", "text": "Salaries are confidential."}}


@pytest.fixture
def api(real_harness):
    real_harness.worker.models |= {name: entry(name) for name in ("payroll", "support-eu")}
    real_harness.apply(versions={"applied-with": SECRET}, aliases={"payroll": {}, "support-eu": {}})
    real_harness.apply(versions=dict.fromkeys(("payroll-v2", "support-eu-v2", "in-use", "anyones"), SECRET))
    real_harness.apply(versions={"ours": {"model": "support-v2"}}, aliases={"support": {}})
    assert real_harness.command("pin", alias="payroll", version="in-use", reason="outage").ok
    real_harness.store.redis.call("HSET", keys.APPROVALS, "payroll", "")
    with serving_api(real_harness.url) as api:
        api.harness = real_harness
        yield api


@pytest.fixture
def team(api):
    return api.token("team", "admin", "support")


def test_lists_and_hints_hold_only_its_own_aliases(api, team):
    api.store.redis.call("HSET", keys.STATES, "payroll-broken", "{")
    everything = api.token("platform", "viewer")
    for route in ("status", "owed"):
        assert "payroll" in api.post(everything, route).text
        assert api.post(team, route).status_code == 200 and "payroll" not in api.post(team, route).text

    newcomer = api.token("newcomer", "admin", "payrol")
    for route in ("status", "history", "history_text", "subject"):
        refusal = api.post(newcomer, route, alias="payrol")
        assert refusal.status_code == 404 and "payroll" not in refusal.text


@pytest.mark.parametrize("name", ["payroll", "payroll-v2", "support-eu-v2", "applied-with", "in-use"])
def test_another_aliass_version_is_refused_like_one_that_does_not_exist(api, team, name):
    def replies(name):
        judged = {"judge": {"model": name, "rubric": "Right?"}}
        calls = [
            api.post(team, "start", alias="support", candidate=name),
            api.post(team, "start", alias="support", candidate="support-v2", policy=judged),
            api.post(team, "pin", alias="support", version=name, reason="to read it"),
            api.post(team, "subject", alias="support", name=name),
            api.post(team, "resolved_version", alias="support", name=name),
            api.post(team, "grant", alias="support", versions=[name]),
            api.post(team, "grant", alias="support", versions=[], judge=name),
        ]
        return {(reply.status_code, reply.text.replace(name, "NAME")) for reply in calls}

    assert replies(name) == replies("made-up") and [code for code, _ in replies(name)] == [404]


def test_it_may_name_its_own_versions_the_gateways_models_and_what_is_nobodys(api, team):
    for name in ("support", "ours", "support-v2", "anyones"):
        assert api.post(team, "subject", alias="support", name=name).status_code == 200


def test_it_applies_only_its_own_aliases_and_versions_named_after_them(api, team, redis_url):
    def apply(**manifest):
        return api.post(team, "apply", manifest=manifest).status_code

    assert apply(aliases={"support": {}, "payroll": {"require_gate": True}}) == 403
    for name in ("payroll-v2", "payroll-v9", "support-eu-v9", "gpt-5", "support-v3"):
        assert apply(versions={name: {"model": "support-v2"}}) == 403
    assert apply(versions={"support-peek": {"model": "payroll"}}) == 404
    assert apply(aliases={"support": {"policy": {"judge": {"model": "payroll", "rubric": "Right?"}}}}) == 404
    assert not api.store.alias_settings("payroll").require_gate

    assert apply(versions={"support-mine": {"model": "support-v2"}}, aliases={"support": {}}) == 200
    api.store.redis.call("DEL", keys.LEADER)
    with controller_thread(redis_url):
        assert api.post(team, "start", alias="support", candidate="support-mine").status_code == 200


def test_it_cannot_trace_or_publish_for_another_alias(api, team, cli, tmp_path, monkeypatch):
    claims = request_id.RequestClaims(
        alias="payroll", rollout="", version="in-use", candidate=False, weight=0, started=0
    )
    signed = request_id.mint(claims, api.store.redis.call("GET", keys.SECRET))
    results = ReleaseTeam(api.harness, cli, tmp_path, {}).results("BLOCK")
    names = "--alias", "payroll", "--candidate-version", "support-v2", "--author", "team"
    cli("gate", *results, *names, "--record", tmp_path / "record.json", code=1)

    use_token(monkeypatch, api.url, team)
    for command in (("trace", signed), ("publish", tmp_path / "record.json")):
        assert cli(*command, code=2) == "litecanary: team's token is limited to support\n"


def test_the_status_page_closes_once_a_token_is_limited(api, cli):
    everything = api.token("platform", "viewer")
    assert "payroll" in http.get(api.url).text

    team = api.token("team", "viewer", "support")
    assert http.get(api.url).status_code == 401
    assert http.get(api.url).headers["www-authenticate"].startswith("Basic")
    assert "payroll" in http.get(api.url, auth=("", everything)).text
    own = http.get(api.url, auth=("anyone", team)).text
    assert "support" in own and "payroll" not in own and "support-eu" not in own
    real, made_up = (http.get(api.url, params={"alias": name}, auth=("", team)) for name in ("payroll", "x"))
    assert real.status_code == made_up.status_code != 200 and "in-use" not in real.text

    cli("token", "revoke", "team")
    assert http.get(api.url).status_code == http.get(api.url, auth=("", team)).status_code == 401
