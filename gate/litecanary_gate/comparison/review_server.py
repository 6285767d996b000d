"""Serves a review on loopback, at an address that only its owner knows."""

import secrets
import threading
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from socketserver import TCPServer
from urllib.parse import parse_qsl

from litecanary.errors import InputError
from litecanary_gate.comparison.review import Review

MAX_FORM = 1_000  # bytes
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'unsafe-inline'; "
    "img-src data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
FINISHED = "Finished. The verdict and the next command are in the terminal."


class ReviewServer(ThreadingHTTPServer):
    """`serve_forever` returns when the person finishes."""

    server_bind = TCPServer.server_bind  # HTTPServer's own waits for a reverse DNS look-up

    def __init__(self, review: Review, port: int = 0) -> None:
        try:
            super().__init__(("127.0.0.1", port), _ReviewHandler)
        except OSError as error:
            raise InputError(f"cannot listen on port {port}: {error.strerror}") from None
        self.review, self.lock = review, threading.Lock()
        # Other users of this machine, and other sites in the browser, can reach the port too.
        self.root = f"/{secrets.token_urlsafe(16)}/"
        self.url = f"http://127.0.0.1:{self.server_address[1]}{self.root}"


class _ReviewHandler(BaseHTTPRequestHandler):
    server: ReviewServer
    timeout = 30

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        if (name := self._name()) == "review.js":
            self._send((files(__package__) / "templates" / name).read_text(), "text/javascript")
        elif name in ("", "more"):
            with self.server.lock:
                page = self.server.review.page(is_checking=name == "more")
            self._send(page, "text/html")
        else:
            self._send("Open the address that `litecanary review` printed.", status=HTTPStatus.NOT_FOUND)

    def do_POST(self) -> None:
        if (name := self._name()) not in ("", "more"):
            self.do_GET()
            return
        try:
            size = min(max(int(self.headers.get("Content-Length", 0)), 0), MAX_FORM)
            form = dict(parse_qsl(self.rfile.read(size).decode()))
            choice = form.get("choice", "")
            with self.server.lock:
                if choice == "undo":
                    self.server.review.undo()
                elif choice not in ("finish", "more"):
                    self.server.review.choose(form.get("pair", ""), choice)
        except (ValueError, InputError, OSError) as error:
            self._send(f"That was not saved: {error}", status=HTTPStatus.BAD_REQUEST)
            return
        if choice == "finish":
            self._send(FINISHED)
            self.server.shutdown()
        else:
            target = self.server.root + ("more" if choice == "more" else name)
            self._send("", status=HTTPStatus.SEE_OTHER, Location=target)

    def _name(self) -> str | None:
        root = self.server.root
        is_ours = secrets.compare_digest(self.path[: len(root)].encode(), root.encode())
        return self.path[len(root) :] if is_ours else None

    def _send(
        self, text: str, kind: str = "text/plain", status: HTTPStatus = HTTPStatus.OK, **more: str
    ) -> None:
        body = text.encode()
        self.send_response(status)
        about = {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(body))}
        for name, value in (HEADERS | about | more).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """The terminal is for the verdict."""
