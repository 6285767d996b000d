import json
import os
import re
import shutil
import subprocess
from contextlib import ExitStack

import httpx
import pytest
import yaml

from litecanary.store import connect
from tests.config.compose_processes import ROOT, Stage, fresh_passwords, read_env, services
from tests.support.redis_roles import login, user_line
from tests.support.servers import eventually, require

DEMO = ROOT / "config/docker/demo.env"


@pytest.fixture
def passwords(tmp_path):
    return fresh_passwords(tmp_path)


@pytest.fixture
def compose():
    for command in (["docker-compose"], ["docker", "compose"]):
        if (
            shutil.which(command[0])
            and not subprocess.run([*command, "version"], capture_output=True).returncode
        ):
            env = {"PATH": os.environ["PATH"], "HOME": os.environ["HOME"]}
            return lambda *words: subprocess.run(
                [*command, *words], cwd=ROOT, env=env, capture_output=True, text=True
            )
    pytest.skip("Docker Compose is not installed")


def test_compose_accepts_the_file_and_will_not_run_without_passwords(compose, passwords, tmp_path):
    def resolved(*env_files):
        done = compose(*(f"--env-file={file}" for file in env_files), "config", "--format=json")
        assert (done.returncode, done.stderr) == (0, "")
        return json.loads(done.stdout)

    real, demo = resolved(tmp_path / ".env"), resolved(tmp_path / ".env", DEMO)

    assert real["services"].keys() == {"redis", "gateway", "controller", "prometheus", "grafana"}
    assert demo["services"].keys() - real["services"].keys() == {"provider", "traffic"}
    assert demo["volumes"]["redis"]["name"] != real["volumes"]["redis"]["name"]
    assert "run sh config/docker/passwords.sh" in compose(f"--env-file={DEMO}", "config").stderr


def test_passwords_are_fresh_private_and_never_overwritten(passwords, tmp_path):
    assert len(set(passwords.values())) == len(passwords) == 5
    assert (tmp_path / ".env").stat().st_mode & 0o077 == 0
    with pytest.raises(subprocess.CalledProcessError):
        fresh_passwords(tmp_path)
    assert read_env(tmp_path / ".env") == passwords


def test_every_service_is_pinned_checked_unprivileged_and_on_loopback(passwords):
    stages = dict(re.findall(r"(?ms)^FROM \S+ AS (\w+)(.*?)(?=^FROM|\Z)", (ROOT / "Dockerfile").read_text()))
    for name, service in services(passwords).items():
        if "image" in service:
            assert re.search(r":v?\d+\.\d+\.\d+", service["image"]), name
            assert service["user"] not in ("root", "0"), name
        else:
            assert "USER 10001" in stages[service["build"]["target"]], name
        assert ("healthcheck" in service) == ("restart" in service), name
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", [])), name
        for volume in service.get("volumes", []):
            source = volume.partition(":")[0]
            assert not source.startswith("./") or ((ROOT / source).exists() and volume.endswith(":ro")), (
                volume
            )


def test_each_password_reaches_only_those_who_need_it(passwords):
    found = services(passwords)

    holders = {key: {name for name in found if value in str(found[name])} for key, value in passwords.items()}

    assert holders == {
        "REDIS_GATEWAY_PASSWORD": {"redis", "gateway"},
        "REDIS_CONTROLLER_PASSWORD": {"redis", "controller"},
        "REDIS_ADMIN_PASSWORD": {"redis", "cli"},
        "LITELLM_MASTER_KEY": {"gateway", "traffic"},
        "GRAFANA_ADMIN_PASSWORD": {"grafana"},
    }


def test_the_gateway_gets_every_variable_that_its_config_reads(passwords):
    wanted = re.findall(r"os\.environ/(\w+)", (ROOT / "config/litellm.yaml").read_text())

    assert wanted
    assert set(wanted) <= services(passwords)["gateway"]["environment"].keys()


def test_redis_keeps_its_data_and_its_people_through_a_kill(passwords, tmp_path):
    require("redis-server")
    stage = Stage(tmp_path, passwords)
    (tmp_path / "config/redis/people.acl").write_text(user_line("reader", "viewer").stdout)
    with stage.run("redis") as redis:
        stage.once("cli", "apply", "config/releases.yaml")
        redis.kill()

    with stage.run("redis"):
        store = connect(login(f"redis://127.0.0.1:{stage.ports['6379']}", "reader"))

        assert [step.event for step in store.history("support")] == ["configured"]


@pytest.mark.slow
def test_the_demo_profile_runs_outside_docker(passwords, tmp_path):
    require("redis-server", "prometheus")
    stage = Stage(tmp_path, passwords | read_env(DEMO))
    scraping = tmp_path / "config/prometheus/prometheus.yml"
    scraping.write_text(scraping.read_text().replace("15s", "1s"))
    prometheus = f"http://127.0.0.1:{stage.ports['9090']}/api/v1/query"

    def scraped(query):
        return httpx.get(prometheus, params={"query": query}, trust_env=False).json()["data"]["result"]

    with ExitStack() as stack:
        for name in ("redis", "provider", "controller", "prometheus", "gateway"):
            stack.enter_context(stage.run(name))
        stage.once("cli", "apply", "config/demo/releases.yaml")
        stage.once("cli", "start", "support", "support-v2")
        with stage.run("traffic"):
            eventually(lambda: scraped('litecanary_requests_total{version="support-v2"} > 0'), 90)
            eventually(lambda: scraped("litecanary_feedback_total > 0"))

        assert "every worker has switched" in stage.once("cli", "rollback", "support")
        stage.once("cli", "doctor")

    logs = "".join(log.read_text() for log in tmp_path.glob("*.log"))
    assert "role does not allow" not in logs
    assert not [name for name, value in passwords.items() if value in logs]


def test_the_kubernetes_manifest_runs_what_compose_runs(passwords):
    deployment, service, budget = yaml.safe_load_all((ROOT / "config/kubernetes/controller.yaml").read_text())
    pod = deployment["spec"]["template"]
    (container,) = pod["spec"]["containers"]
    tested = services(passwords)["controller"]

    assert container["args"] == tested["command"]
    assert container["ports"] == [{"name": "http", "containerPort": int(tested["command"][-1])}]
    assert container["readinessProbe"]["httpGet"]["path"] in tested["healthcheck"]["test"][-1]
    assert f"USER {pod['spec']['securityContext']['runAsUser']}" in (ROOT / "Dockerfile").read_text()
    assert (
        service["spec"]["selector"] == budget["spec"]["selector"]["matchLabels"] == pod["metadata"]["labels"]
    )
