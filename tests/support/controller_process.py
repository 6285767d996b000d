"""The controller as a process, and what stands around it."""

import json
import os
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import chain
from pathlib import Path

import httpx
from prometheus_client.parser import text_string_to_metric_families

from litecanary.store import keys
from litecanary.store.command_queue import text_fields
from litecanary_cli.local.processes import free_port, is_listening, running
from tests.support.cli_process import LITECANARY
from tests.support.servers import eventually

ROOT = Path(__file__).parents[2]

http = httpx.Client(trust_env=False, timeout=20)


@contextmanager
def service(folder, *options, **env):
    """Yields `litecanary controller`, with its `address`, `url` and `log`."""
    port = free_port()
    command, log = (
        [LITECANARY, "controller", "--port", str(port), *options],
        folder / f"controller-{port}.log",
    )
    env = os.environ | {"no_proxy": "127.0.0.1"} | env
    with running("controller", command, ready=lambda: is_listening(port), env=env, log=log) as process:
        process.address, process.url, process.log = f"127.0.0.1:{port}", f"http://127.0.0.1:{port}", log
        yield process


def await_role(controller, role):
    eventually(lambda: http.get(f"{controller.url}/healthz").text.strip() == role)


def command(store, action, alias="support", **fields):
    """Sends a command to a running controller, and waits for its reply."""
    fields = {"action": action, "alias": alias, **fields}
    sent = store.redis.call("XADD", keys.COMMANDS, "*", *chain.from_iterable(fields.items())).decode()
    (reply,) = eventually(lambda: [text_fields(one) for one in store.walk(keys.REPLIES) if one.id == sent])
    assert reply["ok"] == "yes", reply["message"]


class Scrape:
    def __init__(self, text):
        self.families = list(text_string_to_metric_families(text))
        self.samples = [sample for family in self.families for sample in family.samples]

    @classmethod
    def of(cls, controller):
        return cls(http.get(f"{controller.url}/metrics").raise_for_status().text)

    def select(self, name, **labels):
        wanted = labels.items()
        return [
            one for one in self.samples if one.name == f"litecanary_{name}" and wanted <= one.labels.items()
        ]

    def total(self, name, **labels):
        """None where no such series exists."""
        found = self.select(name, **labels)
        return sum(sample.value for sample in found) if found else None

    def values_of(self, label):
        return {sample.labels[label] for sample in self.samples if label in sample.labels}


class Receiver(ThreadingHTTPServer):
    """Takes webhooks. A path answers with its entry in `statuses`, or 200; `/hang` does not answer."""

    def __init__(self):
        self.statuses, self.headers, self.posts, self.closing = {}, {}, [], threading.Event()
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def bodies(self, path, status=200):
        return [body for where, answer, body in self.posts if (where, answer) == (path, status)]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = self.server.statuses.get(self.path, 200)
        self.server.posts.append((self.path, status, body))
        if self.path == "/hang":
            self.server.closing.wait(60)
        else:
            self.send_response(status)
            for name, value in self.server.headers.items():
                self.send_header(name, value)
            self.end_headers()

    def log_message(self, *_):
        pass
