"""Chromium, driven through its DevTools pipe. It can reach only the loopback address."""

import json
import os
import subprocess
from contextlib import contextmanager
from itertools import count

from tests.support.servers import eventually

FLAGS = ["--headless", "--no-sandbox", "--disable-background-networking", "--remote-debugging-pipe"]
FLAGS += [
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--hide-scrollbars",
]
DESKTOP, PHONE = (1240, 900), (360, 700)


class Browser:
    def __init__(self, process):
        self._process, self._numbers, self._unread, self._session = process, count(1), b"", {}
        self.faults = []  # a script failed, or the page broke its own content policy
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self._session = self.call("Target.attachToTarget", targetId=target, flatten=True)
        for domain in ("Runtime", "Log"):
            self.call(f"{domain}.enable")

    def call(self, method, **params):
        number = next(self._numbers)
        message = {"id": number, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        self._process.stdin.flush()
        while (reply := self._receive()).get("id") != number:
            source = reply.get("params", {}).get("entry", {}).get("source")
            if reply.get("method") == "Runtime.exceptionThrown" or source == "security":
                self.faults.append(reply["params"])
        assert "error" not in reply, reply
        return reply["result"]

    def _receive(self):
        while b"\0" not in self._unread:
            more = os.read(self._process.stdout.fileno(), 1 << 20)
            assert more, "Chromium has ended"
            self._unread += more
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)

    def open(self, url, size=DESKTOP, scheme="light"):
        width, height = size
        self.call(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=height,
            deviceScaleFactor=1,
            mobile=False,
        )
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.run("window.isLeft = true")
        self.call("Page.navigate", url=url)
        eventually(lambda: self.run("!window.isLeft && document.readyState == 'complete'"), 60)

    def run(self, script):
        done = self.call("Runtime.evaluate", expression=script, awaitPromise=True, returnByValue=True)
        assert "exceptionDetails" not in done, done
        return done["result"].get("value")

    def text(self, selector):
        """What a reader sees of the first match."""
        return self.run(f"document.querySelector({json.dumps(selector)}).innerText")


@contextmanager
def chromium(folder):
    # Chromium reads its commands from descriptor 3, and answers on 4.
    command = ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "-", *FLAGS]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*command, f"--user-data-dir={folder}"], **pipes) as process:
        try:
            yield Browser(process)
        finally:
            process.terminate()
