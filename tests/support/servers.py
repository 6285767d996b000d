"""Real servers on loopback, for any test."""

import os
import shutil
import time
from contextlib import contextmanager

import pytest

from litecanary.errors import StoreError
from litecanary.store import Connection
from litecanary_cli.local.processes import free_port, running

SERVER = os.environ.get("LITECANARY_TEST_SERVER", "redis-server")


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def require(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")


def answers(url):
    try:
        return Connection(url).call("PING")
    except StoreError as error:
        return "auth" in str(error).lower()


@contextmanager
def redis_server(folder, *options, port=None):
    """Yields the process, with the server's address as its `url` and `port`."""
    require(SERVER)
    port = port or free_port()
    url = f"redis://127.0.0.1:{port}"
    command = [
        SERVER,
        "--bind",
        "127.0.0.1",
        "--port",
        str(port),
        "--dir",
        str(folder),
        "--save",
        "",
        *options,
    ]
    with running("redis", command, ready=lambda: answers(url), log=folder / "redis.log") as process:
        process.url, process.port = url, port
        yield process


def eventually(probe, seconds=20):
    """The probe's first true result."""
    deadline = time.monotonic() + seconds
    while not (result := probe()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.02)
    return result
