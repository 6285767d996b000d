"""The CPU that the plugin adds to a request, beside stock LiteLLM's.

The real proxy runs in this process. The plugin is timed alone, on a recorded answer, straight after a stock
request: so the processor's caches are as cold as they are in production.
"""

import asyncio
import json
import os
import subprocess
import sys
import threading
import time
from collections import defaultdict
from copy import copy
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import yaml

from benchmarks.rows import Row
from litecanary_cli.demo.provider import scripted_provider
from litecanary_cli.local.litellm import OFFLINE
from tests.support.gateway_stack import ADMIN_KEY, Stack, deployment
from tests.support.manual_controller import Control
from tests.support.servers import redis_server

BLOCK, BLOCKS = 25, int(os.environ.get("BLOCKS", "6"))
MODELS = {"support": "old", "support-v2": "new"}
TURNS = [{"role": role, "content": "Some words of a long talk. " * 40} for role in ("user", "assistant")]
QUESTION = {"role": "user", "content": "Where is my order?"}
FIELDS = {"order": {"type": "integer"}, "status": {"enum": ["sent", "late"]}, "note": {"type": "string"}}
SCHEMA = {"type": "object", "properties": FIELDS, "required": list(FIELDS), "additionalProperties": False}
FORMAT = {"type": "json_schema", "json_schema": {"name": "order", "schema": SCHEMA, "strict": True}}
TOOLS = [
    {
        "type": "function",
        "function": {"name": f"tool_{n}", "description": "Does a job. " * 9, "parameters": SCHEMA},
    }
    for n in range(20)
]
CHUNK = b'{"id":"chatcmpl-0123456789","object":"chat.completion","choices":[]}'
SHORT, LONG = (" ".join(f"word{number}" for number in range(words)) for words in (30, 300))
ORDER = json.dumps({"order": 7, "status": "sent", "note": SHORT})
# What the request has besides one question, and what the provider answers.
CASES = {
    "plain": ({}, {"answer": SHORT}),
    "streamed": ({"stream": True}, {"answer": SHORT}),
    "41 turns": ({"messages": [*TURNS * 20, QUESTION]}, {"answer": LONG}),
    "with a schema": ({"response_format": FORMAT}, {"answer": ORDER}),
    "with 20 tools": ({"tools": TOOLS}, {"answer": ORDER}),
}


class Cpu(NamedTuple):
    until_sent: float
    in_all: float


async def post(app, body):
    """Returns the event loop's CPU clock at the moment when the last of the response was sent."""
    headers = [(b"content-type", b"application/json"), (b"authorization", f"Bearer {ADMIN_KEY}".encode())]
    scope = {"type": "http", "method": "POST", "path": "/v1/chat/completions", "headers": headers}
    scope |= {"query_string": b"", "scheme": "http", "server": ("127.0.0.1", 80), "client": ("127.0.0.1", 1)}
    incoming = asyncio.Queue()
    incoming.put_nowait({"type": "http.request", "body": body})
    sent = []

    async def send(message):
        assert message.get("status", 200) == 200, message
        if message["type"] == "http.response.body" and not message.get("more_body"):
            sent.append(time.thread_time())

    await app(scope, incoming.get, send)
    return sent[0]


def threads_cpu():
    ours = [thread for thread in threading.enumerate() if thread.name.startswith("litecanary")]
    return sum(time.clock_gettime(time.pthread_getcpuclockid(thread.ident)) for thread in ours)


class Switch:
    """Attaches the plugin, and can take it out of LiteLLM again."""

    def __init__(self):
        import litellm
        from litellm.proxy import common_request_processing, proxy_server

        self.app, self.routing, self.litellm = proxy_server.app, common_request_processing, litellm
        self.app.middleware_stack = self.app.build_middleware_stack()
        self.seams = [
            (self.app, "middleware_stack"),
            (self.routing, "route_request"),
            (litellm.CustomStreamWrapper, "chunk_creator"),
        ]
        self.stock = [getattr(*seam) for seam in self.seams]
        self.routing.route_request = self._route
        import litecanary_gateway

        self.hooks = litecanary_gateway.plugin
        self.attached = [getattr(*seam) for seam in self.seams]
        self.recorded = self.replay = None
        self.batches = 0.0  # CPU seconds
        self._time_batches()

    def _time_batches(self):
        """Deferred work runs during some later request, where a median would miss it."""
        from litecanary_gateway.serving.deferred import DeferredWork

        run = DeferredWork.run

        def timed(work):
            started = time.thread_time()
            run(work)
            self.batches += time.thread_time() - started

        DeferredWork.run = timed

    async def cpu_of(self, work):
        """The event loop's CPU, until the logging that follows a request is done too. Without batches."""
        started, batches = time.thread_time(), self.batches
        sent = await work
        await asyncio.sleep(0.002)
        return Cpu(sent - started, time.thread_time() - started - (self.batches - batches))

    def turn(self, *, on):
        for seam, value in zip(self.seams, self.attached if on else self.stock, strict=True):
            setattr(*seam, value)
        for name in ("callbacks", "success_callback", "_async_success_callback", "input_callback"):
            listed = getattr(self.litellm, name)
            listed[:] = [callback for callback in listed if callback is not self.hooks]
        if on:
            self.litellm.callbacks.append(self.hooks)

    async def _route(self, **arguments):
        return self.replay(arguments["data"]) if self.replay else await self.stock[1](**arguments)

    async def record(self, body):
        """Keeps what LiteLLM hands to its router for this request, and what it gets back."""
        self.turn(on=False)
        self.routing.route_request = self._recording
        await post(self.app, body)

    async def _recording(self, **arguments):
        data = dict(arguments["data"])
        response = await (await self.stock[1](**arguments))
        if data.get("tools"):  # the scripted provider calls none, so its answer is made into a call
            (choice,) = response.choices
            function = {"name": "tool_9", "arguments": choice.message.content}
            choice.message = self.litellm.Message(
                tool_calls=[{"id": f"call_{'0' * 24}", "function": function}]
            )
        chunks = None
        if data.get("stream"):
            chunks = [(chunk, chunk.choices[0].finish_reason) async for chunk in response]
        self.recorded = SimpleNamespace(arguments=arguments, data=data, response=response, chunks=chunks)
        return self._replayed(None)

    async def _replayed(self, attempt):
        async def stream():
            for chunk, reason in self.recorded.chunks:
                if attempt:
                    attempt.tap(chunk, reason)
                yield chunk

        return stream() if self.recorded.chunks else self.recorded.response

    async def alone(self, body, *, on):
        """The CPU of a request in which everything of LiteLLM's is a recording."""
        from litecanary_gateway.litellm_adapter import internals, middleware

        recorded = self.recorded
        data = {**recorded.data, "litellm_logging_obj": copy(recorded.data["litellm_logging_obj"])}

        async def replay(data):
            if not on:
                return await self._replayed(None)
            await self.hooks.async_pre_call_deployment_hook(data, None)
            return await self._replayed(getattr(data["litellm_logging_obj"], internals.ATTEMPT))

        async def app(scope, receive, send):
            await receive()
            route = self.attached[1] if on else self._route
            response = await (await route(**{**recorded.arguments, "data": data}))
            await asyncio.sleep(0)
            await send({"type": "http.response.start", "headers": []})
            if recorded.chunks:
                async for _ in response:
                    await send({"type": "http.response.body", "body": CHUNK, "more_body": True})
            await send({"type": "http.response.body", "body": b"" if recorded.chunks else CHUNK})

        self.replay = replay
        try:
            return await self.cpu_of(post(middleware.with_http_context(app, int) if on else app, body))
        finally:
            self.replay = None


async def measure(switch, stack, control, name):
    asked, script = CASES[name]
    stack.provider.script(dict.fromkeys(MODELS.values(), script))
    body = json.dumps({"model": "support", "messages": [QUESTION], **asked}).encode()
    await switch.record(body)
    switch.turn(on=False)
    seconds, switch.batches = defaultdict(list), 0.0
    # In blocks, so that the plugin's batches fill as they do in a busy worker.
    for on in ([True] * BLOCK + [False] * BLOCK) * BLOCKS:
        control.beat()
        seconds["stock"].append(await switch.cpu_of(post(switch.app, body)))
        seconds["plugin" if on else "idle"].append(await switch.alone(body, on=on))
    await asyncio.sleep(0.4)
    outcomes = control.rest()
    assert len(outcomes) == BLOCK * BLOCKS
    assert all(row.rollout and not row.failure and not row.defect for row in outcomes)
    assert all(row.traits is not None and row.billed_cost for row in outcomes)

    stock, plugin, idle = (np.median(seconds[kind], axis=0) for kind in ("stock", "plugin", "idle"))
    whole, (before, in_all) = Cpu(*stock).in_all, plugin - idle
    in_all += switch.batches / len(outcomes)
    measured = (
        f"{before * 1e6:.0f} µs ({before / whole:.1%}) before the response, "
        f"{in_all * 1e6:.0f} µs ({in_all / whole:.1%}) in all"
    )
    is_met = bool(before <= 0.01 * whole and in_all <= 0.02 * whole)
    return Row(f"Plugin's CPU, {name}", measured, f"stock {whole * 1000:.1f} ms", "≤ 1%; ≤ 2%", is_met)


async def measure_threads(switch, control, name, asked):
    """They send in batches, so their work is measured beside a busy worker and not for each request."""
    body = json.dumps({"model": "support", "messages": [QUESTION], **asked}).encode()
    control.beat()
    switch.turn(on=True)
    threads, started = threads_cpu(), time.monotonic()
    while (seconds := time.monotonic() - started) < 10:
        await post(switch.app, body)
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
        control.start(weight=0.25, answer_checks={"malformed": "enforce", "behaviour": "enforce"})
        for name, asked in (("single questions", {}), ("agents", {"tools": TOOLS[:1]})):
            print("ROW", json.dumps(await measure_threads(switch, control, name, asked)), flush=True)
        for name in CASES:
            print("ROW", json.dumps(await measure(switch, stack, control, name)), flush=True)


def run(folder):
    import uvloop  # as the proxy does

    with redis_server(folder) as redis, scripted_provider() as provider:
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
