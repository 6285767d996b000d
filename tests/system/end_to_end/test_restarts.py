"""What a team does with an edited config: stop `up`, change the file, and start it again."""

import signal
import time
from types import SimpleNamespace

import openai
import pytest
import yaml

from litecanary_cli.local.litellm import litellm_proxy
from litecanary_cli.local.processes import free_port
from tests.support.gateway_stack import ADMIN_KEY, PRICES
from tests.support.installation import PATIENT, children, is_alive
from tests.support.sdk_clients import ask

pytestmark = pytest.mark.slow

PARAMS = {"temperature": 0.25, "stop": ["END"]}


def printed_entries(reply):
    """The change that `release` prints, with the credentials and prices that it says to add."""
    entries = yaml.safe_load(reply.partition("\n")[2])
    for entry in entries:
        entry["litellm_params"] |= {"api_key": "provider-secret", **PRICES}
    return entries


def edit_models(system, new_entries):
    path = system.folder / "models.yaml"
    models = yaml.safe_load(path.read_text())
    entries = {entry["model_name"]: entry for entry in models["model_list"]}
    entries |= {entry["model_name"]: entry for entry in new_entries}
    entries["edited-v2"]["litellm_params"]["model"] = "openai/edited-v3"
    path.write_text(yaml.safe_dump({**models, "model_list": list(entries.values())}))


@pytest.fixture(scope="module")
def restart(system):
    """One restart serves every test here. It gives what was so before it, and while `up` was down."""
    system.apply({"versions": {"careful": {"model": "tuned-v2", "params": PARAMS}}})
    released = []
    for alias, candidate in ("plain", "plain-v2"), ("tuned", "careful"):
        system.start(alias, candidate, PATIENT)
        system.litecanary("promote", alias, "--reason", "reviewed")
        released += printed_entries(system.litecanary("release", alias))
    system.start("edited", "edited-v2", PATIENT)
    # Ctrl-C follows at once, so the last of these outcomes are still in the gateway.
    versions = [ask(system, model="edited").version for _ in range(10)]
    seen = SimpleNamespace(versions=versions, redis_url=system.redis_url, pids=children(system.process.pid))

    for _ in range(2):  # an impatient second Ctrl-C
        system.process.send_signal(signal.SIGINT)
    seen.stopped = []
    while len(seen.stopped) < len(seen.pids) and system.process.poll() is None:
        seen.stopped += [
            name for pid, name in seen.pids.items() if not is_alive(pid) and name not in seen.stopped
        ]
        time.sleep(0.005)
    seen.exit_code, seen.output = system.process.wait(60), system.log.read_text()
    seen.survivors = [command for pid, command in seen.pids.items() if is_alive(pid)]
    seen.status_while_down = system.litecanary("status", code=2)
    system.down()

    edit_models(system, released)
    callbacks = ["litecanary_gateway.plugin", "own_callback.logger"]
    system.config.write_text(
        yaml.safe_dump({"include": ["models.yaml"], "litellm_settings": {"callbacks": callbacks}})
    )
    system.up()
    return seen


def test_ctrl_c_stops_the_gateway_first_and_leaves_nothing_running(restart):
    assert ("litellm" in restart.stopped[0], "controller" in restart.stopped[1]) == (True, True)
    assert (restart.exit_code, len(restart.pids), restart.survivors) == (0, 3, [])
    assert "Traceback" not in restart.output
    assert "litecanary up" in restart.status_while_down


def test_state_and_the_last_outcomes_survive_on_the_same_redis_url(system, restart):
    assert system.redis_url == restart.redis_url
    counted = {"baseline": restart.versions.count("edited"), "candidate": restart.versions.count("edited-v2")}
    assert system.status("edited")["requests"] == counted


def test_a_rollout_whose_entry_was_edited_is_held_and_takes_no_more_evidence(system, restart):
    held = system.ending("edited")
    assert held["phase"] == "held"
    assert "entry behind edited-v2 was edited" in held["reason"]

    for _ in range(12):
        ask(system, model="edited")
    served = len(restart.versions) + 12
    status = system.status_once("edited", lambda status: sum(status["served"].values()) == served)
    assert status["requests"] == held["requests"]
    assert "was edited" in system.litecanary("resume", "edited", code=2)


def test_a_promoted_version_still_serves_after_release_with_the_plugin_removed(system, restart):
    for alias in "plain", "tuned":
        system.status_once(alias, lambda status: status["custody"] == "released")

    config, port = system.folder / "without-plugin.yaml", free_port()
    config.write_text(yaml.safe_dump({"include": ["models.yaml"]}))
    with litellm_proxy(config, port=port, env=system.env, log=system.folder / "without-plugin.log"):
        bare = SimpleNamespace(openai=openai.OpenAI(base_url=f"http://127.0.0.1:{port}", api_key=ADMIN_KEY))
        system.provider.client.delete("/requests")
        replies = [ask(bare, model=alias) for alias in ("plain", "tuned")]

    assert [(reply.text, reply.version) for reply in replies] == [
        ("This is plain-v2.", None),
        ("This is tuned-v2.", None),
    ]
    sent = system.provider.client.delete("/requests").json()[-1]
    assert {name: sent[name] for name in PARAMS} == PARAMS
