"""The CPU that the plugin adds to a request, beside stock LiteLLM's.

The real proxy runs in this process, and the plugin is put in and taken out between requests. So the figure
includes what the plugin makes LiteLLM do, and any of LiteLLM's logging that it lets run before the response.
"""

import asyncio
import gc
import json
import os
import random
import subprocess
import sys
import threading
import time
from collections import defaultdict
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import yaml

from benchmarks.rows import Row
from litecanary_cli.local.litellm import OFFLINE
from litecanary_gateway.routing.conversations import SINGLE_REQUESTS
from tests.support.gateway_stack import ADMIN_KEY, Stack, deployment, faulty_provider
from tests.support.manual_controller import Control
from tests.support.servers import redis_server

ROUNDS = int(os.environ.get("ROUNDS", "300"))
MODELS = {"support": "old", "support-v2": "new"}
ARMS = {"support": "baseline", "support-v2": "candidate"}
TURNS = [{"role": role, "content": "Some words of a long talk. " * 40} for role in ("user", "assistant")]
FIELDS = {"city": {"type": "string"}, "status": {"enum": ["sent", "late"]}, "note": {"type": "string"}}
SCHEMA = {"type": "object", "properties": FIELDS, "required": ["city"], "additionalProperties": False}
FORMAT = {"type": "json_schema", "json_schema": {"name": "order", "schema": SCHEMA}}
TOOLS = [
    {"type": "function", "function": {"name": name, "description": "Does a job. " * 9, "parameters": SCHEMA}}
    for name in ("weather", *(f"tool_{number}" for number in range(19)))
]
SHORT, LONG = (" ".join(f"word{number}" for number in range(words)) for words in (30, 300))
# What the request has besides one question, and what the provider answers.
CASES = {
    "plain": ({}, SHORT),
    "streamed": ({"stream": True}, SHORT),
    "41 turns": ({"messages": TURNS * 20}, LONG),
    "with a schema": (
        {"response_format": FORMAT},
        json.dumps({"city": "Oslo", "status": "sent", "note": SHORT}),
    ),
    "with 20 tools": ({"tools": TOOLS}, "<tool>"),
}

_orders = count()


class Cpu(NamedTuple):
    until_sent: float
    in_all: float


def body_of(asked):
    question = {"role": "user", "content": f"Where is order {next(_orders)}?"}
    return json.dumps(
        {**asked, "model": "support", "messages": [*asked.get("messages", ()), question]}
    ).encode()


async def post(app, body):
    """Returns the version that answered, if any is named, and the loop's CPU clock at the last byte."""
    headers = [(b"content-type", b"application/json"), (b"authorization", f"Bearer {ADMIN_KEY}".encode())]
    scope = {"type": "http", "method": "POST", "path": "/v1/chat/completions", "headers": headers}
    scope |= {"query_string": b"", "scheme": "http", "server": ("127.0.0.1", 80), "client": ("127.0.0.1", 1)}
    incoming, sent = asyncio.Queue(), []
    incoming.put_nowait({"type": "http.request", "body": body})

    async def send(message):
        if not message.get("more_body"):
            sent.append((message, time.thread_time()))

    await app(scope, incoming.get, send)
    (start, _), (_, ended) = sent
    assert start["status"] == 200, sent
    return dict(start["headers"]).get(b"x-litecanary-version", b"").decode(), ended


def threads_cpu():
    ours = [thread for thread in threading.enumerate() if thread.name.startswith("litecanary")]
    return sum(time.clock_gettime(time.pthread_getcpuclockid(thread.ident)) for thread in ours)


class Switch:
    """Attaches the plugin, and can take it out of LiteLLM again."""

    def __init__(self):
        import litellm
        from litellm.integrations.custom_logger import CustomLogger
        from litellm.proxy import common_request_processing, proxy_server

        self.app, self.litellm = proxy_server.app, litellm
        self.app.middleware_stack = self.app.build_middleware_stack()
        self.seams = [
            (self.app, "middleware_stack"),
            (common_request_processing, "route_request"),
            (litellm.CustomStreamWrapper, "chunk_creator"),
            (litellm.Router, "async_function_with_fallbacks"),
        ]
        stock = [getattr(*seam) for seam in self.seams]
        from litecanary_gateway import plugin

        self.callbacks = {"plugin": plugin, "empty callback": CustomLogger()}
        self.values = defaultdict(lambda: stock, plugin=[getattr(*seam) for seam in self.seams])
        self.batches = 0.0  # CPU seconds
        self._time_batches()

    def _time_batches(self):
        """Deferred work runs during some later request, where a median would miss it."""
        from litecanary_gateway.serving.deferred import DeferredWork

        run = DeferredWork.run

        def timed(work):
            gc.disable()  # a full collection of LiteLLM's heap would outweigh all the batches
            started = time.thread_time()
            run(work)
            self.batches += time.thread_time() - started
            gc.enable()

        DeferredWork.run = timed

    def turn_to(self, mode):
        for seam, value in zip(self.seams, self.values[mode], strict=True):
            setattr(*seam, value)
        for name in ("callbacks", "success_callback", "_async_success_callback", "input_callback"):
            listed = getattr(self.litellm, name)
            listed[:] = [callback for callback in listed if callback not in self.callbacks.values()]
        if mode in self.callbacks:
            self.litellm.callbacks.append(self.callbacks[mode])

    async def serve(self, body):
        """The version, and the event loop's CPU until the logging is done too. Without batches."""
        started, batches = time.thread_time(), self.batches
        version, sent = await post(self.app, body)
        await asyncio.sleep(0.002)
        return version, Cpu(sent - started, time.thread_time() - started - (self.batches - batches))


async def measure(switch, stack, control, name):
    asked, answer = CASES[name]
    stack.provider.script({model: {"answer": answer} for model in MODELS.values()})
    added, stock, switch.batches = defaultdict(list), [], 0.0
    for _ in range(ROUNDS):
        control.beat()
        served = []
        for mode in random.sample(["stock", "empty callback", "plugin", "plugin"], 4):
            switch.turn_to(mode)
            version, cpu = await switch.serve(body_of(asked))
            served.append((ARMS.get(version, mode), cpu))
        stock.append(dict(served)["stock"])
        for kind, cpu in served:  # within a round, since the machine's speed drifts
            added[kind].append(np.subtract(cpu, stock[-1]))
    await asyncio.sleep(0.4)
    stack.provider_requests()
    outcomes = control.rest()
    assert len(outcomes) == 2 * ROUNDS
    assert all(row.rollout and not row.failure and not row.defect for row in outcomes)
    assert all(row.traits is not None and row.billed_cost for row in outcomes)

    whole = Cpu(*np.median(stock, axis=0)).in_all
    empty = Cpu(*np.median(added["empty callback"], axis=0)).in_all
    for arm in ARMS.values():
        before, in_all = np.median(added[arm], axis=0)
        in_all += switch.batches / len(outcomes)
        yield Row(
            f"Plugin's CPU, {name}, {arm}",
            f"{before * 1e6:.0f} µs ({before / whole:.1%}); {in_all * 1e6:.0f} µs ({in_all / whole:.1%})",
            f"stock {whole * 1000:.1f} ms; an empty callback adds {empty / whole:.1%}",
            "≤ 1%; ≤ 2%",
            bool(before <= 0.01 * whole and in_all <= 0.02 * whole),
        )


async def measure_threads(switch, control, name, asked):
    """They send in batches, so their work is measured beside a busy worker and not for each request."""
    control.beat()
    switch.turn_to("plugin")
    for _ in range(SINGLE_REQUESTS):  # until then, a new key's questions may open conversations
        await post(switch.app, body_of(asked))
    threads, started = threads_cpu(), time.monotonic()
    while (seconds := time.monotonic() - started) < 10:
        await post(switch.app, body_of(asked))
    share = (threads_cpu() - threads) / seconds
    await asyncio.sleep(0.4)
    control.rest()
    return Row(f"Plugin's threads under load, {name}", f"{share:.1%}", "one core", "≤ 1%", share <= 0.01)


async def in_this_process(stack):
    from litellm.proxy import proxy_server

    async with proxy_server.app.router.lifespan_context(proxy_server.app):
        switch, control = Switch(), Control(stack)
        while not stack.workers():
            await asyncio.sleep(0.1)
        control.start(weight=0.5, answer_checks={"malformed": "enforce", "behaviour": "enforce"})
        for name, asked in (("single questions", {}), ("agents", {"tools": TOOLS[:1]})):
            print("ROW", json.dumps(await measure_threads(switch, control, name, asked)), flush=True)
        for name in CASES:
            async for row in measure(switch, stack, control, name):
                print("ROW", json.dumps(row), flush=True)


def run(folder):
    import uvloop  # as the proxy does

    with redis_server(folder) as redis, faulty_provider(folder) as provider:
        stack = Stack(folder, provider, redis.url, workers=1)
        models = [
            deployment(name, provider.api_base, model=f"openai/{model}") for name, model in MODELS.items()
        ]
        stack.config.write_text(
            yaml.safe_dump({"model_list": models, "general_settings": {"master_key": ADMIN_KEY}})
        )
        os.environ.update(OFFLINE, CONFIG_FILE_PATH=str(stack.config))
        os.environ.update(LITECANARY_REDIS_URL=redis.url, LITECANARY_DATA_DIR=str(folder))
        uvloop.run(in_this_process(stack))


def rows():
    """In a process of its own, which LiteLLM takes over."""
    with TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "benchmarks.plugin", folder]
        output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    for line in output.splitlines():
        if line.startswith("ROW "):
            yield Row(*json.loads(line.removeprefix("ROW ")))


if __name__ == "__main__":
    if sys.argv[1:]:
        run(Path(sys.argv[1]))
    else:
        for row in rows():
            print(row, flush=True)
