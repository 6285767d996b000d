"""Audiences and migrations, through the real proxy, controller, Redis and command."""

import hashlib
import json
import re
import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
import yaml

from litecanary.models.capture import Capture
from litecanary.store import connect
from litecanary.store.capture import newest_requests
from tests.support.api import serving_api, use_token
from tests.support.cli_in_process import cli  # noqa: F401
from tests.support.fault_injection import Controller
from tests.support.gateway_stack import gateway_stack
from tests.support.sdk_clients import APIS, QUESTION, ask
from tests.support.servers import eventually

pytestmark = pytest.mark.xdist_group("shared_gateway")

RETIRING = {"model": "openai/retiring"}
MODELS = {
    **{name: {} for name in ("support", "sampled", "slow", "rated", "staged")},
    **{name: {} for name in ("v2", "v3", "judge", "backup", "successor")},
    "sales": RETIRING | {"temperature": 0.25},
    "legal": RETIRING,
    "search": RETIRING,
    "european": RETIRING | {"region_name": "eu"},
}
CONFIG = {
    "router_settings": {"fallbacks": [{"support": ["v2", "v3", "backup"]}]},
    "general_settings": {"custom_auth": "tests.support.litellm_extensions.key_check"},
}
EXCLUDE = {
    "teams": ["acme"],
    "keys": ["audited", hashlib.sha256(b"sk-solvent").hexdigest()],
    "tags": ["regulated"],
    "users": ["end-user", "Ann@example.com"],
}
EXCLUDED = [
    *({"key": key} for key in ("sk-acme", "sk-named", "sk-tagged", "sk-solvent")),
    {"key": "sk-acme", "extra_body": {"user": "x", "metadata": {"user_api_key_team_alias": "x", "tags": []}}},
    {"key": "sk-customer", "extra_headers": {"x-litellm-tags": "regulated"}},
    {"key": "sk-customer", "extra_headers": {"x-litellm-customer-id": "end-user"}},
    {"key": "sk-customer", "extra_headers": {"x-litellm-customer-id": "ann@Example.com"}},
]
LOOSE = {"latency": "off", "behaviour": "off"}
PATIENT = {"stages": [90, 100], "min_stage_time": "1h", "checks": LOOSE}


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shared")
    with gateway_stack(folder, MODELS, config=CONFIG, start=False) as stack:
        config = yaml.safe_load(stack.config.read_text())
        for entry in config["model_list"]:
            if entry["litellm_params"]["model"] == RETIRING["model"]:
                entry["model_info"] = {"deprecation_date": "2031-03-01"}
        stack.config.write_text(yaml.safe_dump(config))
        with Controller(stack.redis_url, folder / "controller.log"):
            stack.start()
            stack.store = connect(stack.redis_url)
            eventually(stack.store.has_leader)
            yield stack
    assert "litecanary: unexpected" not in stack.log.read_text()


@pytest.fixture
def run(gateway, cli):  # noqa: F811
    """Runs a command, and returns what it printed once the gateway serves its result."""
    gateway.provider.script({name: {"answer": f"This is {name}."} for name in MODELS})

    def run(*arguments, code=0):
        given = [json.dumps(one) if isinstance(one, dict) else one for one in arguments]
        if given[0] == "apply":
            (gateway.folder / "releases.yaml").write_text(given[1])
            given[1] = gateway.folder / "releases.yaml"
        printed = cli(*given, code=code, redis=gateway.redis_url)
        eventually(lambda: is_current(gateway))
        return printed

    return run


def is_current(gateway):
    fleet = gateway.store.fleet()
    return fleet.workers and not any(fleet.behind(one.alias, one.revision) for one in gateway.store.states())


def captured(gateway, alias="sampled"):
    return str(list(newest_requests(gateway.redis, alias, Capture())))


def answers(gateway, alias, callers, apis=("chat",)):
    return {ask(gateway, api, model=alias, **caller).text for caller in callers for api in apis}


def test_an_excluded_caller_stays_on_its_version_until_the_exclusion_is_lifted(gateway, run):
    others = [{"key": "sk-customer"}] * 10
    run("apply", {"aliases": {"support": {"policy": PATIENT | {"audience": {"exclude": EXCLUDE}}}}})
    run("start", "support", "v2", "--policy", {"audience": None})
    assert answers(gateway, "support", EXCLUDED, APIS) == {"This is support."}
    eventually(lambda: gateway.store.state("support").left_out == {"excluded": len(EXCLUDED) * len(APIS)})
    assert gateway.store.state("support").rollout.requests == {"baseline": 0, "candidate": 0}
    assert "This is v2." in answers(gateway, "support", others)

    run("promote", "support", "--reason", "fine")
    run("pin", "support", "v3", "--reason", "urgent")
    assert "excluded callers stay on support" in run("release", "support", code=2)
    gateway.redis.call("FLUSHALL")
    eventually(
        lambda: (state := gateway.store.state("support")) and state.recovered_at and is_current(gateway), 30
    )
    assert answers(gateway, "support", EXCLUDED) == {"This is support."}
    assert answers(gateway, "support", others) == {"This is v3."}
    assert re.search("excluded: .*team acme.* They stay on support until", run("status", "support"))

    gateway.provider.script({"support": {"error_rate": 1}, "backup": {"answer": "This is backup."}})
    assert answers(gateway, "support", EXCLUDED[:1]) == {"This is backup."}
    with pytest.raises(openai.InternalServerError):
        ask(gateway, key="sk-acme", extra_body={"fallbacks": ["v3"]})

    run("apply", {"aliases": {"support": {"policy": {}}}})
    assert {ask(gateway, **caller).version for caller in EXCLUDED} == {"v3"}


@pytest.mark.parametrize("stage", [{"shadow": {"sample_rate": 1}}, {}], ids=["shadow", "split"])
def test_an_excluded_caller_is_never_copied_judged_or_captured(gateway, run, stage):
    judge = {"model": "judge", "rubric": "Is it polite?", "sample_rate": 1}
    policy = PATIENT | stage | {"judge": judge, "audience": {"exclude": EXCLUDE}}
    run("apply", {"aliases": {"sampled": {"policy": {}, "capture": {"sample_rate": 1}}}})
    ask(gateway, model="sampled", key="sk-acme", question="confidential")
    eventually(lambda: "confidential" in captured(gateway))
    assert "captured requests are erased" in run("apply", {"aliases": {"sampled": {"policy": policy}}})
    assert "erased" not in run("apply", {"aliases": {"sampled": {"policy": policy | {"max_duration": "9h"}}}})
    run("start", "sampled", "v2")
    gateway.provider_requests()
    answers(gateway, "sampled", [caller | {"question": "confidential"} for caller in EXCLUDED])
    sent = []

    def has_judged_another():
        ask(gateway, model="sampled", key="sk-customer")
        sent.extend(gateway.provider_requests())
        return sum(body["model"] == "judge" for body in sent) > 3

    eventually(has_judged_another)
    eventually(lambda: QUESTION in captured(gateway))
    assert "confidential" not in captured(gateway)
    run("rollback", "sampled")

    assert [body["model"] for body in sent if "confidential" in str(body)] == ["sampled"] * len(EXCLUDED)


def test_an_exclusion_holds_for_a_call_that_was_under_way(gateway, run):
    policy, sent = {"shadow": {"sample_rate": 1}}, []
    run("apply", {"aliases": {"slow": {"policy": policy, "capture": {"sample_rate": 1}}}})
    run("start", "slow", "v2")
    gateway.provider.script({"slow": {"when": {"confidential": {"answer": "<thinks on>"}}}})
    gateway.provider_requests()

    def models_asked(question):
        sent.extend(gateway.provider_requests())
        return [body["model"] for body in sent if question in str(body)]

    with ThreadPoolExecutor() as pool:
        call = pool.submit(ask, gateway, model="slow", key="sk-acme", question="confidential", stream=True)
        eventually(lambda: models_asked("confidential"))
        run("apply", {"aliases": {"slow": {"policy": policy | {"audience": {"exclude": EXCLUDE}}}}})
        gateway.provider.client.post("/go-on")
        call.result()
    ask(gateway, model="slow", key="sk-customer")
    eventually(lambda: "v2" in models_asked(QUESTION) and QUESTION in captured(gateway, "slow"))
    run("rollback", "slow")

    assert models_asked("confidential") == ["slow"]
    assert "confidential" not in captured(gateway, "slow")


def test_excluded_callers_are_not_the_traffic_that_a_rollout_can_count_on(gateway, run):
    run("apply", {"aliases": {"rated": {"policy": {"audience": {"exclude": EXCLUDE}}}}})
    for key in ("sk-acme", "sk-acme", "sk-customer"):
        request_id = ask(gateway, model="rated", key=key).headers["x-litecanary-request-id"]
        gateway.http.post(
            "/litecanary/feedback", json={"request_id": request_id, "score": 1}
        ).raise_for_status()
    ask(gateway, model="rated", key="sk-customer")
    eventually(lambda: sum(gateway.store.state("rated").served.values()) == 4)

    traffic = gateway.store.state("rated").traffic
    assert (sum(traffic.requests.values()), sum(traffic.labels.values())) == (2, 1)


@pytest.mark.slow
def test_staff_go_first_and_their_traffic_alone_promotes_nothing(gateway, run):
    policy = {"stages": [20, 100], "min_stage_time": 0, "min_stage_requests": 10, "checks": LOOSE}
    staff, customer = {"key": "sk-staff"}, {"key": "sk-customer", "user": "employee"}
    run("start", "staged", "v2", "--policy", policy | {"audience": {"first": {"users": ["employee"]}}})
    assert answers(gateway, "staged", [customer] * 20) == {"This is staged."}
    assert "[50% of the first audience] > 20% > 100%" in run("status", "staged")

    eventually(
        lambda: (
            answers(gateway, "staged", [staff] * 5) and gateway.store.state("staged").rollout.weight == 0.2
        ),
        90,
    )
    eventually(lambda: is_current(gateway))
    versions = Counter(ask(gateway, model="staged", **staff).version for _ in range(40))
    eventually(lambda: gateway.store.state("staged").left_out.get("first_audience", 0) >= 40)

    rollout = gateway.store.state("staged").rollout
    assert versions.keys() == {"staged", "v2"}
    assert rollout.phase == "running" and sum(rollout.stage_requests.values()) <= 10
    eventually(lambda: ask(gateway, model="staged", **customer).version == "v2")


def test_migrate_moves_each_alias_with_what_is_its_own_and_rolls_back_as_one(gateway, run, cli, monkeypatch):  # noqa: F811
    def migrate(*options, code=0):
        printed = run("migrate", "retiring", "successor", "--json", *options, code=code)
        return {row["alias"]: row for row in json.JSONDecoder().raw_decode(printed)[0]}

    def conditions(rows):
        return [rows[alias]["condition"] for alias in ("sales", "legal", "search", "european")]

    formal = {"model": "legal", "prompt": {"mode": "prepend", "text": "Be formal."}, "params": {"seed": 7}}
    lenient = PATIENT | {"checks": LOOSE | {"cost": {"max_increase": 2}}}
    aliases = {"sales": {"policy": PATIENT}, "legal": {"policy": lenient}, "search": {"require_gate": True}}
    run("apply", {"versions": {"formal": formal}, "aliases": aliases})
    run("pin", "legal", "formal", "--reason", "its prompt")
    before = {state.alias: state.revision for state in gateway.store.states()}

    planned = migrate("--dry-run", code=2)
    assert conditions(planned) == ["would start", "would start", "cannot start", "cannot start"]
    assert {row["retires"] for row in planned.values()} == {"2031-03-01"} and len(planned) == 4
    assert "requires the gate" in planned["search"]["detail"] and "region" in planned["european"]["detail"]
    assert {state.alias: state.revision for state in gateway.store.states()} == before

    with serving_api(gateway.redis_url) as api, monkeypatch.context() as patch:
        use_token(patch, api.url, api.token("lawyers", "release-manager", "legal"))
        own = json.loads(cli("migrate", "retiring", "successor", "--dry-run", "--json"))
    assert own == [planned["legal"]]

    rises = "--accept-cost", "30%", "--accept-latency", "40%"
    printed = run("migrate", "retiring", "successor", *rises, "--accept-access", "region", code=2)
    assert "cannot start search;" in printed and "2031-03-01" in printed
    checks = {
        alias: gateway.store.state(alias).live.policy_json["checks"]
        for alias in ("sales", "legal", "european")
    }
    assert [one["cost"]["max_increase"] for one in checks.values()] == [0.3, 2, 0.3]
    assert [one["latency"]["mode"] for one in checks.values()] == ["off", "off", "enforce"]
    assert checks["european"]["latency"]["max_increase"] == 0.4
    assert checks["european"]["first_content"]["mode"] == "watch"
    sent = {}
    for alias in ("sales", "legal"):
        eventually(lambda alias=alias: ask(gateway, model=alias).text == "This is successor.")
        sent[alias] = gateway.provider_requests()[-1]
    assert sent["sales"]["temperature"] == 0.25 and "Be formal." not in str(sent["sales"])
    assert (sent["legal"]["messages"][0]["content"], sent["legal"]["seed"]) == ("Be formal.", 7)

    run("promote", "sales", "--reason", "fine")
    run("pin", "search", "successor", "--reason", "by hand")
    assert conditions(migrate("--status")) == [
        "promoted",
        "running at 90%",
        "moved separately",
        "running at 5%",
    ]
    assert conditions(migrate()) == conditions(migrate("--status"))

    assert conditions(migrate("--rollback")) == [
        "rolled back",
        "rolled back",
        "moved separately",
        "rolled back",
    ]
    assert [ask(gateway, model=alias).version for alias in ("sales", "legal", "search")] == [
        "sales", "formal", "successor",
    ]  # fmt: skip


@pytest.mark.slow
def test_a_gateway_that_restarts_without_redis_still_tells_callers_apart(gateway, run):
    run("apply", {"aliases": {"backup": {"policy": {"audience": {"exclude": EXCLUDE}}}}})
    run("pin", "backup", "v2", "--reason", "urgent")
    gateway.stop()
    gateway.redis_process.send_signal(signal.SIGSTOP)
    try:
        gateway.start(wait_for_reports=False)
        assert answers(gateway, "backup", EXCLUDED) == {"This is backup."}
        assert answers(gateway, "backup", [{"key": "sk-customer"}]) == {"This is v2."}
    finally:
        gateway.redis_process.send_signal(signal.SIGCONT)
