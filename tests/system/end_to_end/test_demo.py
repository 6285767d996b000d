"""`litecanary demo`, and the files of the Compose demo."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from litecanary.store import Connection
from litecanary_cli.demo import scenario
from litecanary_cli.local.processes import running
from tests.support.cli_process import LITECANARY
from tests.support.gateway_stack import ADMIN_KEY
from tests.support.installation import children, environment, is_alive, run
from tests.support.servers import eventually, needs

COMPOSE = Path(__file__).parents[3] / "config" / "demo"


@pytest.mark.slow
@pytest.mark.parametrize("redis", ["redis-server", "fakeredis"])
def test_the_demo_rolls_back_then_promotes_and_touches_nothing_of_the_users(tmp_path, redis_url, redis):
    path = os.environ["PATH"] if redis == "redis-server" else str(tmp_path)
    users_own = {"LITECANARY_REDIS_URL": redis_url, "CONFIG_FILE_PATH": str(tmp_path / "production.yaml")}
    output = run(environment(tmp_path, TMPDIR=str(tmp_path), PATH=path, **users_own), "demo")

    assert redis in output
    assert "stages: [10, 25, 50, 100]" in output
    assert output.index("rolled back support-cheap") < output.index("promoted support-v2")
    assert "\x1b" not in output
    assert list(tmp_path.iterdir()) == []
    assert Connection(redis_url).call("DBSIZE") == 0


@needs("redis-server")
def test_ctrl_c_cleans_up_after_the_demo(tmp_path):
    scratch, log = tmp_path / "scratch", tmp_path / "demo.log"
    scratch.mkdir()
    with running(
        "demo", [LITECANARY, "demo"], env=environment(tmp_path, TMPDIR=str(scratch)), log=log
    ) as demo:
        started = eventually(lambda: len(pids := children(demo.pid)) == 4 and pids, 90)
        demo.send_signal(signal.SIGINT)
        assert demo.wait(60) == 130

    assert list(filter(is_alive, started)) == []
    assert list(scratch.iterdir()) == []
    assert "Traceback" not in log.read_text()


def test_the_traffic_stops_by_itself_and_counts_its_answers(system):
    env = {**os.environ, "LITECANARY_GATEWAY_URL": f"{system.url}/v1", "LITECANARY_GATEWAY_KEY": ADMIN_KEY}
    command = [
        sys.executable,
        "-m",
        "litecanary_cli.demo.traffic",
        "--alias",
        "better-v2",
        "--seconds",
        "1.5",
    ]
    output = subprocess.check_output([*command, "--rate", "5"], env=env, text=True, timeout=60)

    assert output.startswith("better-v2 ")
    assert output.endswith("(0 wrong); errors 0\n")


def test_the_compose_demo_has_the_same_models_and_policy():
    config = yaml.safe_load((COMPOSE / "litellm.yaml").read_text())
    policy = yaml.safe_load((COMPOSE / "releases.yaml").read_text())["aliases"][scenario.ALIAS]["policy"]

    assert config == scenario.litellm_config("http://provider:8000/v1")
    assert json.loads((COMPOSE / "provider.json").read_text()) == scenario.SCRIPT
    assert {**policy, "min_stage_time": "4s"} == yaml.safe_load(scenario.POLICY)
