"""A product team releases with tokens and its own gateway key: no Redis URL, and no admin key."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from litecanary import Client
from litecanary.errors import NotFound
from litecanary.services.capture import read_capture
from litecanary.services.evaluation import grant
from litecanary.store import Connection
from tests.support.api import use_token
from tests.support.controller_process import await_role, http, service
from tests.support.gateway_stack import gateway_stack
from tests.support.redis_roles import login, users_file
from tests.support.servers import eventually, redis_server

pytestmark = pytest.mark.xdist_group("api")

TEAM_KEY = "sk-app"  # may call `support` alone
CONFIG = {"general_settings": {"custom_auth": "tests.support.litellm_extensions.key_check"}}
FREE = {"input_cost_per_token": 0, "output_cost_per_token": 0}
MODELS = {"support": {}, "support-v2": {}, "sales": {}, "free": FREE}
RELEASES = """
versions:
  support-terse: {model: support-v2, prompt: {mode: append, text: Be terse.}}
  sales-pitch: {model: support-v2, prompt: {mode: append, text: Sell.}}
aliases:
  sales:
  support:
    capture: on
    require_gate: true
    policy:
      stages: [50, 100]
      min_stage_time: 0
      min_stage_requests: 10
      checks: {errors: {margin: 0.25}, refusals: {margin: 0.25}, malformed: {margin: 0.25}, behaviour: off}
"""
HELLO = {"model": "support", "messages": [{"role": "user", "content": "2 + 2"}]}


@pytest.fixture(scope="module")
def platform(tmp_path_factory):
    """Each part logs in to Redis with its shipped role. The team talks to the standby."""
    folder = tmp_path_factory.mktemp("platform")
    with redis_server(folder, "--aclfile", str(users_file(folder))) as redis:
        as_controller = {"LITECANARY_REDIS_URL": login(redis.url, "controller")}
        with service(folder, **as_controller) as leader:
            await_role(leader, "leading")
            models, as_root = MODELS, login(redis.url, "root")
            with (
                service(folder, "--private-metrics", **as_controller) as standby,
                gateway_stack(folder, models, config=CONFIG, redis_url=as_root, start=False) as gateway,
            ):
                gateway.start(env={"LITECANARY_REDIS_URL": login(redis.url, "gateway")})
                yield SimpleNamespace(redis=redis.url, leader=leader, standby=standby, gateway=gateway)


@pytest.fixture
def tokens(platform, cli, monkeypatch, tmp_path):
    def create(name, role, *limits):
        printed = cli("token", "create", name, "--role", role, *limits, redis=login(platform.redis, "admin"))
        (token,) = printed.splitlines()
        return token

    made = SimpleNamespace(
        admin=create("platform", "admin"),
        viewer=create("prometheus", "viewer"),
        ci=create("support-ci", "release-manager", "--alias", "support"),
        evaluator=create("analyst", "evaluator", "--alias", "support"),
        lead=create("lead", "approver", "--alias", "support"),
    )
    monkeypatch.chdir(tmp_path)
    for name in ("LITECANARY_ADMIN_KEY", "LITELLM_MASTER_KEY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("LITECANARY_GATEWAY_URL", platform.gateway.url)
    monkeypatch.setenv("LITECANARY_GATEWAY_KEY", TEAM_KEY)
    use_token(monkeypatch, platform.standby.url, made.admin)
    Path("releases.yaml").write_text(RELEASES)
    cli("apply", "releases.yaml")
    use_token(monkeypatch, platform.standby.url, made.ci)
    return made


def test_a_team_evaluates_approves_promotes_and_rolls_back(platform, tokens, cli, monkeypatch):
    def ask(_=None):
        return platform.gateway.http.post("/v1/chat/completions", json=HELLO).headers

    Path("set.csv").write_text("id,input,expected\n" + "".join(f"q{n},{n} + 1,{n + 1}\n" for n in range(20)))
    Path("policy.yaml").write_text("{cost: off, latency: off}")
    cli("eval", "set.csv", "support", "support", "support-terse", "--grader", "exact")
    results = "results/support.jsonl", "results/support-terse.jsonl"
    cli("gate", *results, "--policy", "policy.yaml", "--publish", code=3)
    (record,) = json.loads(cli("records", "support", "--json"))
    assert "someone other than support-ci" in cli("start", "support", "support-terse", code=2)
    with monkeypatch.context() as patch:
        patch.setenv("LITECANARY_TOKEN", tokens.lead)
        assert "approved by lead" in cli("approve", "support", record["hash"], "--reason", "no worse")

    cli("start", "support", "support-terse", "--policy", '{"checks": {"latency": "off", "cost": "off"}}')
    with ThreadPoolExecutor(8) as callers:
        eventually(
            lambda: list(callers.map(ask, range(16))) and not Client().status("support").state.live, 90
        )
    assert [one["serving"] for one in json.loads(cli("status", "--json"))] == ["support-terse"]
    assert "support-terse" in cli("trace", ask()["x-litecanary-request-id"])
    assert "every worker has switched" in cli("rollback", "support")
    assert ask()["x-litecanary-version"] == "support"

    history = cli("history", "support")
    assert "support-ci" in history and "unverified" not in history
    assert "checks.cost.mode: enforce to off" in history
    assert Connection(login(platform.redis, "root")).call("ACL", "LOG") == []


def test_a_grant_opens_only_its_own_versions_of_its_own_alias(platform, tokens, cli):
    def named(version, signed, alias="support", key=TEAM_KEY):
        headers = {"authorization": f"Bearer {key}", "x-litecanary-version": version}
        headers["x-litecanary-grant"] = signed
        reply = platform.gateway.http.post(
            "/v1/chat/completions", json=HELLO | {"model": alias}, headers=headers
        )
        return reply.status_code

    signed = Client().call(grant, "support", ["support-terse"])
    assert named("support-terse", signed) == 200
    assert named("sales-pitch", signed) == named("support-terse", signed, "sales", "sk-solvent") == 403
    assert named("support-terse", signed[:-1]) == named("support-terse", "") == 403
    assert named("support-terse", signed, key="sk-unknown") == 401

    Path("set.csv").write_text("id,input,grader\nhello,Hello,no_refusal\n")
    assert "limited to support" in cli("eval", "set.csv", "sales", "sales", code=2)
    assert "no model or version" in cli("eval", "set.csv", "support", "sales-pitch", code=2)


def test_a_grant_opens_only_its_own_guardrails_to_its_judge(platform, tokens):
    headers = {"authorization": "Bearer sk-solvent", "x-litecanary-version": "free"}
    headers["x-litecanary-grant"] = Client().call(grant, "support", ["support", "support-terse"], "free")

    def judged(names):
        guarded = headers | {"x-litecanary-guardrails-of": names}
        body = HELLO | {"model": "free"}
        return platform.gateway.http.post("/v1/chat/completions", json=body, headers=guarded).status_code

    assert judged("support,support,support-terse") == 200
    assert judged("sales") == judged("support,sales-pitch") == 403


def test_a_grant_lifts_no_budget(platform, tokens):
    signed = Client(token=tokens.admin).call(grant, "free", ["support-v2"])

    def named(key):
        headers = {
            "authorization": f"Bearer {key}",
            "x-litecanary-version": "support-v2",
            "x-litecanary-grant": signed,
        }
        return platform.gateway.http.post(
            "/v1/chat/completions", json=HELLO | {"model": "free"}, headers=headers
        )

    assert named("sk-solvent").status_code == 200
    assert named("sk-spent").status_code == 403 and "over_budget" in named("sk-spent").text


def test_a_team_compares_on_its_captured_requests(platform, tokens, cli, monkeypatch):
    def captured():
        for number in range(10):
            question = [{"role": "user", "content": f"{number} + {time.time_ns()}"}]
            platform.gateway.http.post("/v1/chat/completions", json=HELLO | {"messages": question})
        with suppress(NotFound):
            return Client(token=tokens.evaluator).call(read_capture, "support")
        return None

    eventually(captured, 60)
    assert "needs evaluator or admin" in cli("compare", "support", "support-v2", code=2)

    monkeypatch.setenv("LITECANARY_TOKEN", tokens.evaluator)
    platform.gateway.provider_requests()
    cli("compare", "support", "support-v2", "--max-spend", "0.001", code=3)  # too few requests to decide
    assert {body["model"] for body in platform.gateway.provider_requests()} == {"support", "support-v2"}
    cli("capture", "support", "--erase")


def test_scrapes_and_probes_need_no_token_unless_that_is_asked_for(platform, tokens):
    def get(controller, path, token=None):
        headers = {"authorization": f"Bearer {token}"} if token else {}
        return http.get(controller.url + path, headers=headers).status_code

    assert get(platform.leader, "/metrics") == get(platform.standby, "/healthz") == 200
    assert [get(platform.standby, "/metrics", one) for one in (None, tokens.ci, tokens.viewer)] == [
        401,
        403,
        200,
    ]
