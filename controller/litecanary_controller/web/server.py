"""Running the HTTP server beside the controller's loop."""

import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import uvicorn
from starlette.applications import Starlette
from starlette.routing import Route

from litecanary.errors import InputError

SHUTDOWN_SECONDS = 2
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'",
    "X-Content-Type-Options": "nosniff",
}


@contextmanager
def listening(host: str, port: int, routes: Sequence[Route]) -> Iterator[None]:
    """Serves the routes on other threads, for the length of the block."""
    config = uvicorn.Config(
        Starlette(routes=routes),
        loop="asyncio",
        ws="none",
        lifespan="off",
        headers=list(HEADERS.items()),
        server_header=False,
        log_config=None,
        log_level="critical",  # scrapes and probes would drown the transitions
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )
    server = uvicorn.Server(config)
    try:
        # Linux hands this option on to each connection; asyncio sets it only on sockets of its own making.
        listener = socket.create_server(
            (host, port),
            family=socket.AF_INET6 if ":" in host else socket.AF_INET,
            dualstack_ipv6=host == "::",
        )
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    except OSError as error:
        raise InputError(f"cannot listen on {host} port {port}: {error.strerror}") from None
    thread = threading.Thread(target=server.run, args=([listener],), name="web", daemon=True)
    with listener:
        thread.start()
        try:
            yield
        finally:
            server.should_exit = True
            thread.join(SHUTDOWN_SECONDS + 1)
