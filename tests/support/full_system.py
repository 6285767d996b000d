"""A real gateway, two controllers and a Redis behind a relay, and an application that calls the gateway."""

import json
import threading
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

import httpx

from litecanary.errors import StoreError
from litecanary.store import command_queue, connect, keys
from tests.support.fault_injection import DURABLE, Controller, Redis, relay_to
from tests.support.gateway_stack import gateway_stack
from tests.support.servers import eventually

ALIASES = ("chaos", "frozen", "frozen-long", "full", "emptied", "reverted", "restarted", "newcomer")
CANDIDATES = ("good", "also-good", "refuser")
STEADY = {"stages": [50, 100], "min_stage_time": "1h", "checks": {"latency": "off", "cost": "off"}}


class Answer(NamedTuple):
    at: float
    seconds: float
    version: str


class Application:
    """Never retries, so that no error stays hidden."""

    def __init__(self, gateway, alias):
        self.gateway, self.alias = gateway, alias
        self.answers, self.errors = [], []

    def ask(self):
        body, at = {"model": self.alias, "messages": [{"role": "user", "content": "Hello"}]}, time.monotonic()
        try:
            # A new connection each time spreads the requests over the workers.
            response = self.gateway.http.post("/chat/completions", json=body, headers={"connection": "close"})
            response.raise_for_status()
        except httpx.HTTPError as error:
            self.errors.append(repr(error))
            return None
        version = response.headers.get("x-litecanary-version", "")
        self.answers.append(Answer(at, time.monotonic() - at, version))
        return version

    def versions(self, requests=30):
        return {self.ask() for _ in range(requests)}

    def counts(self):
        return dict(Counter(answer.version for answer in self.answers))

    @contextmanager
    def busy(self, users=2, pause=0.05):
        done = threading.Event()

        def use():
            while not done.wait(pause):
                self.ask()

        threads = [threading.Thread(target=use) for _ in range(users)]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            done.set()
            for thread in threads:
                thread.join()


class System:
    def __init__(self, redis, relay, gateway, controllers):
        self.redis, self.relay, self.gateway, self.controllers = redis, relay, gateway, controllers
        self.store = connect(redis.url)

    def leader(self):
        with suppress(StoreError):
            lease = self.store.redis.call("GET", keys.LEADER)
            return next((part for part in self.controllers if part.holds(lease)), None)
        return None

    def heal(self):
        for part in (self.redis, *self.controllers):
            part.wake() if part.alive else part.start()
        if self.gateway.process.poll() is not None:
            self.gateway.stop()
            self.gateway.start()
        eventually(lambda: self.leader() and self.store.fleet().workers, 60)

    def command(self, action, alias, **fields):
        """Returns once the workers serve its result."""
        command_id = command_queue.queue(self.store.redis, {"action": action, "alias": alias, **fields})
        reply = command_queue.reply_to(self.store.redis, command_id, 30)
        assert reply and reply.ok, reply
        eventually(lambda: not self.store.fleet().behind(alias, reply.revision))

    def start(self, alias, candidate="good", policy=STEADY):
        self.command("start", alias, candidate=candidate, policy=json.dumps(policy))
        return Application(self.gateway, alias)

    def served(self, alias):
        return self.store.state(alias).served

    def events(self, alias):
        return [step.event for step in self.store.history(alias)][::-1]


@contextmanager
def whole_system(folder, workers=1):
    with ExitStack() as stack:
        redis = stack.enter_context(Redis(folder, *DURABLE))
        relay = stack.enter_context(relay_to(redis))
        controllers = [stack.enter_context(Controller(relay.url, folder / f"{name}.log")) for name in "ab"]
        models = (*ALIASES, *CANDIDATES)
        gateway = stack.enter_context(gateway_stack(folder, models, workers=workers, redis_url=relay.url))
        gateway.provider.script({"refuser": {"refusal_rate": 1}})
        yield System(redis, relay, gateway, controllers)
