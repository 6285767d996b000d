"""A stand-in for Redis that keeps nothing on disk: for the demo, whose state is throwaway."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from fakeredis import TcpFakeServer


class _Server(TcpFakeServer):
    daemon_threads = True

    def get_request(self) -> tuple[socket.socket, Any]:
        connection, address = super().get_request()
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # else each pipeline stalls 44 ms
        return connection, address


@contextmanager
def fake_redis() -> Iterator[str]:
    """Yields its URL."""
    with _Server(("127.0.0.1", 0)) as server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.05}, daemon=True).start()
        try:
            yield f"redis://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
