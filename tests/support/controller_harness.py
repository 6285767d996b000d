"""A controller that is stepped by hand, and a stand-in for a gateway worker, on a real store."""

import json
import threading
import time
from contextlib import contextmanager
from itertools import chain, count

import numpy as np

from litecanary.common.hashing import digest
from litecanary.common.serialization import encode
from litecanary.config.capabilities import CAPABILITIES
from litecanary.config.manifest import Manifest
from litecanary.models.actor import Actor
from litecanary.models.command import Reply
from litecanary.models.events import Batch, FeedbackRow, OutcomeRow
from litecanary.models.fleet import Worker
from litecanary.models.version import Catalog, ModelEntry
from litecanary.services.apply import apply_manifest
from litecanary.store import connect, keys
from litecanary.store.command_queue import text_fields
from litecanary.store.gateway import GatewayStore
from litecanary.store.leadership import Leadership, Superseded
from litecanary_controller.reconcile.loop import TICK_SECONDS, LeaderLoop

QUICK = {"min_stage_time": 0}


def entry(model, price=1e-6, **more):
    return ModelEntry(
        deployments=[{"model": f"openai/{model}"}], input_price=price, output_price=price, **more
    )


class FakeWorker:
    """Speaks the gateway's side of the store, with traffic of known quality."""

    def __init__(self, url, name="worker", seed=0):
        self.store = GatewayStore(connect(url).redis)
        self.name, self.random = name, np.random.default_rng(seed)
        self.models = {name: entry(name) for name in ("support", "support-v2", "support-v3")}
        self.numbers, self.request_numbers = count(1), count()
        self.report()

    def routes(self):
        return {route.alias: route for route in self.store.routes()[0]}

    def report(self, **more):
        catalog = Catalog(models=self.models)
        revisions = {alias: route.revision for alias, route in self.routes().items()}
        facts = {
            "id": self.name,
            "reported_at": time.time(),
            "catalog": digest(catalog),
            "revisions": revisions,
            "capabilities": list(CAPABILITIES),
        }
        self.store.report(Worker(**facts | more), catalog)

    @contextmanager
    def reporting(self, every):
        """Keeps reporting for the length of the block."""
        done = threading.Event()

        def keep_reporting():
            while not done.wait(every):
                self.report()

        self.report()
        (thread := threading.Thread(target=keep_reporting)).start()
        try:
            yield self
        finally:
            done.set()
            thread.join()

    def emit(self, **rows):
        payload = encode(Batch(worker=self.name, number=next(self.numbers), sent_at=time.time(), **rows))
        self.store.append(payload)
        return payload

    def outcomes(self, n, route, errors=0.0, started=None):
        """`errors` is the candidate's error rate; the baseline never fails."""
        rows, now = [], started or time.time()
        for draw, luck, latency in self.random.random((n, 3)).tolist():
            candidate = draw < route.weight
            failed = candidate and luck < errors
            version = route.candidate if candidate else route.baseline
            rows.append(
                OutcomeRow(
                    alias=route.alias,
                    version=version.name,
                    rollout=route.rollout if route.candidate else "",
                    revision=route.revision,
                    weight=route.weight,
                    candidate=candidate,
                    started=now,
                    failure="provider_error" if failed else "",
                    latency=1 + latency / 10,
                    first_content=0.2,
                    input_tokens=100,
                    output_tokens=50,
                    cost=0.001,
                    request_id=f"request-{next(self.request_numbers)}" if failed else "",
                )
            )
        return rows

    def label(self, row, score, name="quality", request_id=None):
        request_id = request_id or f"request-{next(self.request_numbers)}"
        where = (row.alias, row.version, row.rollout, row.weight, row.candidate, row.started)
        return FeedbackRow(*where, name, score, request_id)

    def serve(self, n, alias="support", errors=0.0, started=None):
        rows = self.outcomes(n, self.routes()[alias], errors, started)
        self.emit(outcomes=rows)
        return rows


class ControllerHarness:
    def __init__(self, url):
        self.url, self.store = url, connect(url)
        self.worker = FakeWorker(url)
        self.ahead = 0.0  # of the wall clock
        self.deltas = []
        self.restart()

    def now(self):
        return time.time() + self.ahead

    def restart(self, name="controller"):
        """A new leader, from what Redis holds."""
        self.store.redis.call("DEL", keys.LEADER)
        leadership = Leadership.claim(self.store, name)
        self.loop = LeaderLoop(self.store, leadership, lambda delta, lag: self.deltas.append(delta), self.now)

    def step(self):
        """One turn of the loop, with its tick due, so that it never blocks and always commits."""
        self.ahead += TICK_SECONDS
        try:
            self.loop.step()
        except Superseded:
            self.restart()
            self.loop.step()

    def serve(self, n, **traffic):
        rows = self.worker.serve(n, started=self.now(), **traffic)
        self.step()
        return rows

    def serve_until(self, done, errors=0.0):
        for _ in range(200):
            self.serve(200, errors=errors)
            if done(self.state().rollout):
                return self.state().rollout
        raise AssertionError(self.state().rollout.reason)

    def queue(self, action, alias="support", at="*", **fields):
        fields = {"action": action, "alias": alias, **fields}
        return self.store.redis.call("XADD", keys.COMMANDS, at, *chain.from_iterable(fields.items())).decode()

    def reply(self, command_id):
        (found,) = [entry for entry in self.store.walk(keys.REPLIES) if entry.id == command_id]
        fields = text_fields(found)
        return Reply(fields["ok"] == "yes", fields["message"])

    def command(self, action, **fields):
        self.worker.report()
        command_id = self.queue(action, **fields)
        self.step()
        return self.reply(command_id)

    def start(self, candidate="support-v2", **policy):
        reply = self.command("start", candidate=candidate, policy=json.dumps(QUICK | policy))
        assert reply.ok, reply.message
        return reply

    def apply(self, **content):
        return apply_manifest(self.store, Actor("admin", verified=True), Manifest.parse(content))

    def state(self):
        return self.store.state("support")

    def route(self):
        return self.worker.routes()["support"]

    def events(self):
        return [step.event for step in self.store.history("support")][::-1]
