"""A Redis of our own, on loopback, with its state on disk."""

import os
import random
import secrets
import shutil
import socket
import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

from litecanary.errors import InputError, StoreError
from litecanary.store import Connection
from litecanary_cli.local.processes import is_listening, running

SERVERS = ("redis-server", "valkey-server")
OLDEST_MAJOR = 7
PORTS = range(20_000, 32_000)  # below the ephemeral ports of outgoing connections


def find_server() -> str | None:
    return next(filter(None, map(shutil.which, SERVERS)), None)


class PrivateRedis:
    """Its URL is chosen once and kept in its folder, because gateways save their routes by URL."""

    def __init__(self, folder: Path) -> None:
        server = find_server()
        if server is None:
            raise InputError(
                "no redis-server or valkey-server is on PATH: install one (`apt install redis-server`, "
                "`brew install valkey`), or set LITECANARY_REDIS_URL"
            )
        self._server, self._folder = server, folder
        folder.mkdir(mode=0o700, exist_ok=True)
        kept = folder / "url"
        if not kept.exists():
            write_secret(kept, f"redis://default:{secrets.token_hex(16)}@127.0.0.1:{_unused_port()}")
        self.url = kept.read_text().strip()

    @contextmanager
    def running(self) -> Iterator["subprocess.Popen[bytes]"]:
        address = urlsplit(self.url)
        if not address.port or not address.password:
            raise InputError(f"{self._folder / 'url'} is damaged: delete it, and a new address is chosen")
        if is_listening(address.port):
            raise InputError(f"port {address.port}, which the private Redis keeps, is in use{self._remedy()}")
        # In a file, since any user of the machine can read a command line.
        write_secret(self._folder / "redis.conf", f"requirepass {address.password}")
        command = [self._server, str(self._folder / "redis.conf"), "--dir", str(self._folder)]
        command += ["--bind", "127.0.0.1", "--port", str(address.port), "--appendonly", "yes", "--save", ""]
        command += ["--pidfile", "redis.pid"]
        with (
            closing(Connection(self.url)) as redis,
            running(
                "Redis", command, ready=lambda: _answers(redis), log=self._folder / "redis.log"
            ) as server,
        ):
            version = str(redis.call("INFO", "server")["redis_version"])
            if int(version.partition(".")[0]) < OLDEST_MAJOR:
                raise InputError(
                    f"{self._server} is {version}, and litecanary needs {OLDEST_MAJOR}.0 or later"
                )
            yield server

    def _remedy(self) -> str:
        # While an old server runs, another port would not help: both would write to one file.
        if (left := self._folder / "redis.pid").exists():
            return f": stop the Redis that a killed `up` left, process {left.read_text().strip()}"
        return f": free it, or delete {self._folder / 'url'} to have another chosen"


def write_secret(path: Path, line: str) -> None:
    """Only its owner can read the file, and nobody sees half of it."""
    draft = path.with_suffix(".new")
    with open(draft, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(f"{line}\n")
    draft.replace(path)


def _unused_port() -> int:
    for port in random.sample(PORTS, 100):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise OSError("no loopback port is free for the private Redis")


def _answers(redis: Connection) -> bool:
    try:
        return bool(redis.call("PING"))
    except StoreError:
        return False
