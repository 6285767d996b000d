"""Runs the services of docker-compose.yml as plain processes on loopback, since tests have no Docker."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

from litecanary_cli.local.litellm import OFFLINE
from litecanary_cli.local.processes import free_port, running

ROOT = Path(__file__).parents[2]
PORTS = ("6379", "4000", "9464", "9090", "8000")
# What each image puts before a service's `command`.
ENTRYPOINTS = {"controller": ["litecanary"], "cli": ["litecanary"], "prometheus": ["prometheus"]}


def read_env(path):
    return dict(line.split("=", 1) for line in path.read_text().splitlines() if not line.startswith("#"))


def fresh_passwords(folder):
    subprocess.run(["sh", ROOT / "config/docker/passwords.sh"], cwd=folder, check=True, capture_output=True)
    return read_env(folder / ".env")


def services(variables):
    def value(found):
        name, kind, otherwise = found.groups()
        return variables[name] if kind == "?" else variables.get(name, otherwise)

    text = re.sub(r"\$\{(\w+):([-?])([^}]*)\}", value, (ROOT / "docker-compose.yml").read_text())
    return yaml.safe_load(text)["services"]


class Stage:
    """Host names become loopback, ports become free ones, and volumes become folders."""

    def __init__(self, folder, variables):
        self.folder, self.services = folder, services(variables)
        self.ports = {port: str(free_port()) for port in PORTS}
        shutil.copytree(ROOT / "config", folder / "config")
        for file in (folder / "config").rglob("*.y*ml"):
            file.write_text(self.local(file.read_text()))

    def local(self, text):
        ports = "|".join(PORTS)
        text = re.sub(rf"\b({'|'.join(self.services)}):(?=({ports})\b)|0\.0\.0\.0:", "127.0.0.1:", text)
        text = re.sub(rf"(?:^|(?<=127\.0\.0\.1:))({ports})\b", lambda port: self.ports[port[1]], text)
        return text.replace("0.0.0.0", "127.0.0.1")

    def run(self, name):
        """For the length of the block, which is entered once the service's own health check passes."""
        check = self.services[name].get("healthcheck", {"test": ["CMD", "true"]})["test"][1:]
        return running(
            name,
            self.command(name),
            ready=lambda: self._call(name, [self.local(word) for word in check]).returncode == 0,
            env=self._environment(name),
            log=self.folder / f"{name}.log",
            timeout=240,
        )

    def once(self, name, *arguments):
        """Like `docker compose run`."""
        done = self._call(name, [*ENTRYPOINTS.get(name, []), *arguments])
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def command(self, name):
        mounts = self._mount(name)
        inside = re.compile(rf"(?:^|(?<==))({'|'.join(mounts) or '(?!)'})(?=/|$)")
        words = [
            inside.sub(lambda path: mounts[path[1]], self.local(word))
            for word in self.services[name]["command"]
        ]
        return [*ENTRYPOINTS.get(name, []), *words]

    def _call(self, name, command):
        env = self._environment(name)
        return subprocess.run(command, env=env, cwd=ROOT, capture_output=True, text=True, timeout=120)

    def _environment(self, name):
        own = {
            key: self.local(value)
            for key, value in self.services[name].get("environment", {}).items()
            if value
        }
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        data = {"LITECANARY_DATA_DIR": str(self.folder / "gateway"), "TMPDIR": str(self.folder)}
        return {"PATH": path, **data, **OFFLINE, **own}

    def _mount(self, name):
        volumes = [volume.split(":")[:2] for volume in self.services[name].get("volumes", [])]
        for source, _ in volumes:
            if not source.startswith("./"):
                (self.folder / source).mkdir(exist_ok=True)
        return {target: str(self.folder / source) for source, target in volumes}
