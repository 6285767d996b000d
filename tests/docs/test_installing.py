"""Installs what is committed into clean environments, and does the main job from each."""

import json
import subprocess
import sys
from pathlib import Path

import openai
import pytest
import yaml

from litecanary_cli.demo.provider import scripted_provider
from litecanary_cli.local.litellm import OFFLINE
from litecanary_cli.local.processes import free_port, running
from tests.support.gateway_stack import ADMIN_KEY, deployment
from tests.support.servers import eventually

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


def run(*command, **options):
    return subprocess.run(
        [*map(str, command)], check=True, stdout=subprocess.PIPE, text=True, **options
    ).stdout


@pytest.fixture(scope="module", params=["wheel", "git"])
def source(request, tmp_path_factory):
    if request.param == "git":
        return f"git+{ROOT.as_uri()}".replace("file://", "file://localhost")  # older pips insist on a host
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "build", "--outdir", folder, ROOT)  # by way of the source distribution
    return next(folder.glob("*.whl")).as_uri()


def install(folder, requirement):
    run(sys.executable, "-m", "venv", folder / "env")
    run(folder / "env/bin/pip", "install", "--quiet", requirement, cwd=folder)
    return folder / "env/bin"


def test_the_gate_and_the_planner_need_no_litellm(source, tmp_path):
    programs = install(tmp_path, f"litecanary @ {source}")
    results = ROOT / "config/gate/baseline.csv", ROOT / "config/gate/candidate.csv"

    report = run(programs / "litecanary", "gate", *results, "--json", cwd=tmp_path)
    plan = run(programs / "litecanary", "plan", "--requests", "10/s", "--rollouts", 5, cwd=tmp_path)
    demo = subprocess.run([programs / "litecanary", "demo"], capture_output=True, text=True, cwd=tmp_path)

    assert json.loads(report)["verdict"] == "PASS"
    assert "promoted" in plan
    assert "rollback" in run(programs / "litecanary", "--help", cwd=tmp_path)
    assert (demo.returncode, "gateway" in demo.stderr, "Traceback" in demo.stderr) == (2, True, False)
    assert not (programs / "litellm").exists()


def test_one_line_and_one_xadd_run_a_canary_that_the_client_never_notices(source, tmp_path, redis_url):
    programs, port = install(tmp_path, f"litecanary[gateway] @ {source}"), free_port()
    env = {**OFFLINE, "LITECANARY_REDIS_URL": redis_url, "LITECANARY_DATA_DIR": str(tmp_path)}
    client = openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key=ADMIN_KEY, max_retries=0)

    def litecanary(*arguments):
        return subprocess.run(
            [programs / "litecanary", *arguments], env=env, capture_output=True, cwd=tmp_path
        )

    def phase_after_some_requests():
        for _ in range(50):
            answer = client.chat.completions.create(
                model="support", messages=[{"role": "user", "content": "2+2"}]
            )
            assert "4" in answer.choices[0].message.content
        return json.loads(litecanary("status", "support", "--json").stdout)["phase"]

    with scripted_provider() as provider:
        provider.script({"support-v2": {"error_rate": 1, "error_status": 400}})
        config = {
            "model_list": [deployment(name, provider.api_base) for name in ("support", "support-v2")],
            "litellm_settings": {"callbacks": ["litecanary_gateway.plugin"]},
            "general_settings": {"master_key": ADMIN_KEY},
        }
        (tmp_path / "litellm.yaml").write_text(yaml.safe_dump(config))
        proxy = [programs / "litellm", "--config", tmp_path / "litellm.yaml", "--host", "127.0.0.1"]
        controller = [programs / "litecanary", "controller", "--port", str(free_port())]
        with (
            running("LiteLLM", [*proxy, "--port", str(port)], env=env, log=tmp_path / "litellm.log"),
            running("controller", controller, env=env, log=tmp_path / "controller.log"),
        ):
            eventually(
                lambda: run("redis-cli", "-u", redis_url, "HLEN", "{litecanary}:workers") == "1\n", 120
            )
            eventually(lambda: "Application startup complete" in (tmp_path / "litellm.log").read_text(), 60)
            start = ("action", "start", "alias", "support", "candidate", "support-v2")
            run("redis-cli", "-u", redis_url, "XADD", "{litecanary}:commands", "*", *start)
            eventually(lambda: litecanary("status", "support").returncode == 0)

            eventually(lambda: phase_after_some_requests() == "rolled_back", 120)
