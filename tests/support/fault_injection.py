"""Processes and connections that a test can kill, freeze and cut. Everything is ours, on loopback."""

import os
import signal
import socket
import threading
from contextlib import ExitStack, contextmanager, suppress

import httpx
from prometheus_client.parser import text_string_to_metric_families

from litecanary_cli.local.processes import free_port, is_listening, running
from tests.support.cli_process import LITECANARY
from tests.support.servers import redis_server

DURABLE = ("--appendonly", "yes", "--appendfsync", "no")  # a killed process loses nothing that it has written


class Part:
    """A process that can be started again. `launch` makes a context manager that yields it."""

    def __init__(self, launch):
        self._launch, self._stack = launch, ExitStack()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        self._stack.close()
        self.process = self._stack.enter_context(self._launch())

    def stop(self):
        """SIGTERM, and a wait for the end."""
        self._stack.close()

    def kill(self):
        self.process.kill()
        self._stack.close()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def wake(self):
        self.process.send_signal(signal.SIGCONT)

    @property
    def alive(self):
        return self.process.poll() is None


class Redis(Part):
    def __init__(self, folder, *options):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        super().__init__(lambda: redis_server(folder, *options, port=self.port))


class Controller(Part):
    """`litecanary controller`."""

    def __init__(self, url, log):
        self.port, self.log = free_port(), log
        command = [LITECANARY, "controller", "--port", str(self.port)]
        env = {**os.environ, "LITECANARY_REDIS_URL": url, "OMP_NUM_THREADS": "1"}
        super().__init__(
            lambda: running("controller", command, ready=lambda: is_listening(self.port), env=env, log=log)
        )

    def get(self, path):
        return httpx.get(
            f"http://127.0.0.1:{self.port}{path}", trust_env=False, timeout=20, verify=False
        ).text

    def metric(self, name):
        """Summed over its labels."""
        families = text_string_to_metric_families(self.get("/metrics"))
        return sum(sample.value for family in families for sample in family.samples if sample.name == name)

    def holds(self, lease):
        return f"-{self.process.pid}-".encode() in (lease or b"")


class Relay:
    """Stands between clients and a Redis, and cuts their connections."""

    def __init__(self, port):
        self._target, self._listener = ("127.0.0.1", port), socket.create_server(("127.0.0.1", 0))
        self.url = f"redis://127.0.0.1:{self._listener.getsockname()[1]}"
        self._sockets = set()
        self._doomed = None
        self.lost_replies = 0

    def cut(self):
        for connection in list(self._sockets):
            _hang_up(connection)

    def lose_reply_to(self, marker):
        """The next request that has these bytes is carried out, and its sender never learns of that."""
        self._doomed = marker

    def accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=self._listener.accept()[:1], daemon=True).start()

    def close(self):
        _hang_up(self._listener)
        self._listener.close()
        self.cut()

    def _serve(self, client):
        with suppress(OSError), client, socket.create_connection(self._target) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            doomed = threading.Event()
            replies = threading.Thread(target=self._reply, args=(server, client, doomed), daemon=True)
            replies.start()
            self._sockets.add(client)
            with suppress(OSError):
                while data := client.recv(65536):
                    if (marker := self._doomed) and marker in data:
                        self._doomed = None
                        doomed.set()
                    server.sendall(data)
            self._sockets.discard(client)
            _hang_up(server)
            replies.join()

    def _reply(self, server, client, doomed):
        with suppress(OSError):
            while data := server.recv(65536):
                if doomed.is_set():
                    self.lost_replies += 1
                    break
                client.sendall(data)
        _hang_up(client)


def _hang_up(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


@contextmanager
def relay_to(server):
    relay = Relay(server.port)
    threading.Thread(target=relay.accept, daemon=True).start()
    try:
        yield relay
    finally:
        relay.close()
