"""A team's installation: `litecanary up` on their config, driven only through what users have."""

import json
import os
import subprocess
import time
from contextlib import ExitStack

import anthropic
import httpx
import msgspec
import openai
import yaml

from litecanary.reporting.status import summary
from litecanary.store import connect
from litecanary_cli.demo.traffic import Application
from litecanary_cli.local.litellm import OFFLINE
from litecanary_cli.local.processes import free_port, running
from tests.support.cli_process import LITECANARY
from tests.support.gateway_stack import ADMIN_KEY
from tests.support.servers import require

READY = "litecanary is up"
QUICK = {"stages": [50, 100], "min_stage_time": 0.5, "min_stage_requests": 10}
PATIENT = {"stages": [50, 100], "min_stage_time": "1h"}


def environment(folder, **more):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("LITECANARY_")}
    ours = {"LITECANARY_DATA_DIR": str(folder / "data"), "LITELLM_MASTER_KEY": ADMIN_KEY}
    return {**inherited, **OFFLINE, **ours, **more}


def run(env, *arguments, code=0):
    """What the installed command printed."""
    command = [LITECANARY, *map(str, arguments)]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=240)
    assert done.returncode == code, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done.stdout + done.stderr


def children(pid):
    """The command lines of a process's children, by pid."""
    table = subprocess.check_output(["ps", "-ww", "-A", "-o", "pid=,ppid=,args="], text=True)
    rows = (line.split(None, 2) for line in table.splitlines())
    return {int(child): command for child, parent, command in rows if int(parent) == pid}


def is_alive(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


class Installation:
    def __init__(self, folder, provider):
        self.folder, self.provider, self.env = folder, provider, environment(folder)
        self.config, self.data, self.log = folder / "litellm.yaml", folder / "data", folder / "up.log"
        self.port, self.controller_port = free_port(), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.openai = openai.OpenAI(base_url=f"{self.url}/v1", api_key=ADMIN_KEY, max_retries=0, timeout=60)
        self.anthropic = anthropic.Anthropic(base_url=self.url, api_key=ADMIN_KEY, max_retries=0, timeout=60)
        self.http = httpx.Client(
            headers={"authorization": f"Bearer {ADMIN_KEY}"}, trust_env=False, timeout=60
        )
        self._running = ExitStack()

    def up(self):
        require("redis-server", "redis-cli", "ps")
        self.log.write_text("")
        command = [LITECANARY, "up", "--config", str(self.config), "--port", str(self.port)]
        command += ["--controller-port", str(self.controller_port)]
        options = {"ready": lambda: READY in self.log.read_text(), "env": self.env, "log": self.log}
        self.process = self._running.enter_context(running("up", command, timeout=300, **options))
        self.redis_url = (self.data / "redis-url").read_text().strip()

    def down(self):
        """With SIGTERM."""
        self._running.close()

    def child(self, word):
        return next(pid for pid, command in children(self.process.pid).items() if word in command)

    def litecanary(self, *arguments, code=0):
        return run(self.env, *arguments, code=code)

    def redis_cli(self, *command):
        client = ["redis-cli", "--no-auth-warning", "-u", self.redis_url]
        return subprocess.check_output([*client, *command], text=True, timeout=30).strip()

    def apply(self, manifest):
        (self.folder / "releases.yaml").write_text(yaml.safe_dump(manifest))
        self.litecanary("apply", self.folder / "releases.yaml")

    def start(self, alias, candidate, policy):
        self.litecanary("start", alias, candidate, "--policy", json.dumps(policy))

    def status(self, alias):
        return json.loads(self.litecanary("status", alias, "--json"))

    def history(self, alias):
        return json.loads(self.litecanary("history", alias, "--json"))

    def status_once(self, alias, condition, seconds=90):
        """Waits by reading the store, since each run of the CLI would take a core from the gateway."""
        store, deadline = connect(self.redis_url), time.monotonic() + seconds
        while not condition(seen := msgspec.to_builtins(summary(store.state(alias), []))):
            assert time.monotonic() < deadline, f"{alias} is still {seen['phase']}: {seen['reason']}"
            time.sleep(0.1)
        return seen

    def ending(self, alias):
        self.status_once(alias, lambda status: status["phase"] != "running")
        return self.status(alias)

    def application(self, alias, *question, feedback=True):
        return Application(self.url, ADMIN_KEY, alias, *question, feedback=feedback)

    def feedback(self, request_id, score):
        body = {"request_id": request_id, "score": score}
        return self.http.post(f"{self.url}/litecanary/feedback", json=body)

    def metrics(self):
        return self.http.get(f"http://127.0.0.1:{self.controller_port}/metrics").text


def check(status, name):
    return next(check for check in status["checks"] if check["name"] == name)


def blocking(status):
    return [check["name"] for check in status["checks"] if check["verdict"] == "BLOCK" and check["enforced"]]
