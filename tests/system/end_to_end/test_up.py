"""`litecanary up`: what it attaches, what it keeps alive, and what it refuses."""

import os
import pty
import signal
import socket
import subprocess

import pytest

from litecanary_cli.local.processes import free_port
from litecanary_cli.local.redis_server import PrivateRedis
from tests.support.cli_process import LITECANARY
from tests.support.installation import PATIENT, children, environment, run
from tests.support.sdk_clients import ask
from tests.support.servers import eventually, needs


def refusal(folder, *options, config="model_list: []", **variables):
    """The one line with which `up` ends."""
    if config is not None:
        (folder / "litellm.yaml").write_text(config)
    ports = "--port", free_port(), "--controller-port", free_port()
    env = environment(folder, **variables)
    output = run(env, "up", "--config", folder / "litellm.yaml", *ports, *options, code=2)
    assert not (folder / "data" / "redis-url").exists()
    (line,) = (line for line in output.splitlines() if not line.startswith(("starting", '{"')))
    return line


def test_the_users_own_callback_runs_beside_the_plugin(system):
    ask(system, model="watched-v2")

    own_log = system.folder / "own.log"
    eventually(lambda: own_log.exists() and "watched-v2" in own_log.read_text())


def test_a_killed_redis_and_controller_come_back_and_no_request_fails(system):
    system.start("watched", "watched-v2", PATIENT)
    gateway, victims = system.child("litellm"), [system.child("redis-server"), system.child("controller")]
    application = system.application("watched", feedback=False)
    with application.busy(users=2, pace=0.2):
        for pid in victims:
            os.kill(pid, signal.SIGKILL)
        eventually(lambda: system.log.read_text().count("runs again") == 2, 60)

    assert application.errors == 0
    assert system.child("litellm") == gateway
    assert len(children(system.process.pid)) == 3
    answers = application.answers.total()
    status = system.status_once("watched", lambda status: sum(status["requests"].values()) == answers)
    assert status["phase"] == "running"


def test_the_private_redis_is_closed_to_other_users_of_the_machine(system):
    port = system.redis_url.rpartition(":")[2]
    assert "NOAUTH" in subprocess.check_output(["redis-cli", "-p", port, "PING"], text=True)
    assert system.redis_cli("CONFIG", "GET", "bind") == "bind\n127.0.0.1"
    assert [path.stat().st_mode & 0o077 for path in (system.data, system.data / "redis-url")] == [0, 0]


def test_a_second_up_on_the_data_folder_is_refused_and_harms_nothing(system, tmp_path):
    assert "another `litecanary up` uses" in refusal(tmp_path, "--data-dir", system.data)
    assert (system.data / "redis-url").read_text().strip() == system.redis_url


@pytest.mark.parametrize("option", ["--port", "--controller-port"])
def test_a_busy_port_is_named(tmp_path, option):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        assert f"{option} {port}: address already in use. Choose" in refusal(tmp_path, option, port)


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (None, "no such file"),
        ("model_list:\n  - a: [\n", "line 3"),
        ("versions: {}", "not a LiteLLM config"),
        pytest.param("include: [gone.yaml]", "Included file not found", marks=pytest.mark.slow),
    ],
)
@needs("redis-server")
def test_a_bad_config_gets_its_cause(tmp_path, config, cause):
    assert cause in refusal(tmp_path, config=config)


@needs("redis-server")
def test_on_a_terminal_the_controllers_log_goes_to_a_file(tmp_path):
    config, log = tmp_path / "litellm.yaml", tmp_path / "data" / "controller.log"
    config.write_text("model_list: []")
    command = [LITECANARY, "up", f"--config={config}", f"--port={free_port()}"]
    command += [f"--controller-port={free_port()}"]
    (tmp_path / "litellm.py").write_text("import time; time.sleep(60)")  # a gateway that is still starting
    env, (screen, terminal) = environment(tmp_path, PYTHONPATH=str(tmp_path)), pty.openpty()
    with subprocess.Popen(command, env=env, stdout=terminal, stderr=terminal) as up:
        try:
            eventually(lambda: log.exists() and "leading" in log.read_text(), 60)
            eventually((log.parent / "gateway.log").exists)
        finally:
            up.terminate()

    shown = os.read(screen, 10_000).decode()
    assert f"its log is {log}" in shown
    assert "leading" not in shown


@pytest.mark.slow
def test_a_missing_master_key_is_named(tmp_path):
    assert "export LITELLM_MASTER_KEY=" in refusal(tmp_path, LITELLM_MASTER_KEY="")


@needs("redis-server")
def test_a_redis_left_by_a_killed_up_is_named(tmp_path):
    (tmp_path / "data").mkdir()
    with PrivateRedis(tmp_path / "data" / "redis").running() as left:
        assert refusal(tmp_path).endswith(f"process {left.pid}")


def test_with_no_redis_it_says_how_to_get_one(tmp_path):
    assert "apt install redis-server" in refusal(tmp_path, PATH=str(tmp_path))


def test_a_malformed_redis_url_is_refused(tmp_path):
    assert "is not a Redis URL" in refusal(tmp_path, LITECANARY_REDIS_URL="localhost")


def test_without_the_gateway_extra_it_says_what_to_install(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['litellm'] = None")
    assert "pip install 'litecanary[gateway]'" in refusal(tmp_path, PYTHONPATH=str(tmp_path))
