"""The controller's HTTP side. It only ever reads."""

import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from typing import NamedTuple
from urllib.parse import parse_qsl

import structlog

from litecanary.errors import InputError

CLIENT_SECONDS = 30
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'",
    "X-Content-Type-Options": "nosniff",
}

log = structlog.get_logger()


class Response(NamedTuple):
    body: bytes
    content_type: str = "text/plain; charset=utf-8"
    status: HTTPStatus = HTTPStatus.OK


View = Callable[[Mapping[str, str]], Response]  # given the query


@contextmanager
def listening(host: str, port: int, views: Mapping[str, View]) -> Iterator[None]:
    """Serves each view at its path, on other threads, for the length of the block."""

    class Handler(BaseHTTPRequestHandler):
        timeout = CLIENT_SECONDS

        def handle(self) -> None:
            with suppress(ConnectionError):
                super().handle()

        def do_GET(self) -> None:
            self.wfile.write(self.do_HEAD())

        def do_HEAD(self) -> bytes:
            body, content_type, status = _respond(views, self.path)
            self.send_response(status)
            for name, value in {**HEADERS, "Content-Type": content_type, "Content-Length": len(body)}.items():
                self.send_header(name, str(value))
            self.end_headers()
            return body

        def log_message(self, format: str, *args: object) -> None:
            """Scrapes and probes would drown the transitions."""

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        request_queue_size = 128
        server_bind = TCPServer.server_bind  # HTTPServer's own waits for a reverse DNS look-up

    try:
        server = Server((host, port), Handler)
    except OSError as error:
        raise InputError(f"cannot listen on {host} port {port}: {error.strerror}") from None
    with server:
        threading.Thread(target=server.serve_forever, args=(0.1,), name="web", daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()


def _respond(views: Mapping[str, View], target: str) -> Response:
    path, _, query = target.partition("?")
    if path not in views:
        return Response(b"not found\n", status=HTTPStatus.NOT_FOUND)
    try:
        return views[path](dict(parse_qsl(query)))
    except Exception:
        log.exception("could not answer a request", path=path)
        return Response(b"see the controller's log\n", status=HTTPStatus.INTERNAL_SERVER_ERROR)
