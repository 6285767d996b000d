"""A stand-in for the gateway, for faults that a real one cannot be made to show on cue."""

import json
import re
import threading
from collections import Counter
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def add(question):
    return str(sum(map(int, re.findall(r"\d+", question))))


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        gateway, version = self.server, self.headers["x-litecanary-version"]
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        gateway.calls[version] += 1
        gateway.in_flight.add(self)
        gateway.peak = max(gateway.peak, len(gateway.in_flight))
        answer = gateway.answers.get(version, add)(request["messages"][-1]["content"])
        gateway.in_flight.remove(self)
        status = answer if isinstance(answer, int) else 200
        completion = {"choices": [{"message": {"content": answer}}], "usage": gateway.usage}
        body = json.dumps(completion if status == 200 else {"error": {"message": "on cue"}}).encode()
        headers = {
            "content-length": len(body),
            "x-litecanary-version-hash": gateway.hashes.get(version, version),
        }
        headers |= {name: self.headers[name] for name in gateway.echoed if name in self.headers}
        with suppress(OSError):  # the client has timed out
            self.send_response(status)
            for name, value in (headers | gateway.headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    def do_GET(self):
        body = b'{"data": [{"id": "support"}]}'
        self.send_response(200)
        self.send_header("content-length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class StandIn(ThreadingHTTPServer):
    """`answers` maps a version to a function from the question to a text, or to an HTTP status."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.answers, self.hashes, self.headers, self.usage = {}, {}, {}, {}
        self.echoed = ["x-litecanary-guardrails-of"]
        self.calls, self.in_flight, self.peak = Counter(), set(), 0


@contextmanager
def stand_in():
    with StandIn() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
