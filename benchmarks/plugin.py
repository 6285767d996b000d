"""The CPU that the plugin adds to a request, beside stock LiteLLM's.

The real proxy runs in this process, with the plugin switched on and off from one request to the next.
That difference is noisy, so the plugin is also timed alone, on a recorded answer: "cold" straight after a
stock request, as the processor's caches are in service, and "warm" in a tight loop.
"""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import threading
import time
from collections import defaultdict
from copy import copy
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import yaml

from benchmarks.rows import Row
from litecanary_cli.demo.provider import scripted_provider
from litecanary_cli.local.litellm import OFFLINE
from tests.support.gateway_stack import ADMIN_KEY, Stack, deployment
from tests.support.manual_controller import Control
from tests.support.servers import redis_server

ROUNDS = int(os.environ.get("ROUNDS", "300"))
MODELS = {"support": "old", "support-v2": "new"}
TURNS = [{"role": role, "content": "Some words of a long talk. " * 40} for role in ("user", "assistant")]
QUESTION = {"role": "user", "content": "Where is my order?"}
# Messages, words in the answer, and whether it is streamed.
CASES = {
    "plain": ([QUESTION], 30, False),
    "streamed": ([QUESTION], 30, True),
    "plain, 41 turns": ([*TURNS * 20, QUESTION], 300, False),
    "streamed, 41 turns": ([*TURNS * 20, QUESTION], 300, True),
}


async def post(app, body):
    headers = [(b"content-type", b"application/json"), (b"authorization", f"Bearer {ADMIN_KEY}".encode())]
    scope = {"type": "http", "method": "POST", "path": "/v1/chat/completions", "headers": headers}
    scope |= {"query_string": b"", "scheme": "http", "server": ("127.0.0.1", 80), "client": ("127.0.0.1", 1)}
    incoming = asyncio.Queue()
    incoming.put_nowait({"type": "http.request", "body": body})

    async def send(message):
        assert message.get("status", 200) == 200, message

    await app(scope, incoming.get, send)


async def cpu_of(work, settle=0.002):
    """The event loop's CPU, until the logging that follows a request is done too."""
    started = time.thread_time()
    await work
    await asyncio.sleep(settle)
    return time.thread_time() - started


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
        chunks = [chunk async for chunk in response] if data.get("stream") else None
        self.recorded = SimpleNamespace(arguments=arguments, data=data, response=response, chunks=chunks)
        return self._replayed(None)

    async def _replayed(self, attempt):
        async def stream():
            for chunk in self.recorded.chunks:
                if attempt:
                    attempt.tap(chunk, "stop")
                yield chunk

        return stream() if self.recorded.chunks else self.recorded.response

    async def alone(self, body, *, on, settle=0.002):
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
                    await send({"type": "http.response.body"})

        self.replay = replay
        try:
            return await cpu_of(post(middleware.with_http_context(app, int) if on else app, body), settle)
        finally:
            self.replay = None


async def measure(switch, stack, control, name):
    messages, words, stream = CASES[name]
    answer = " ".join(f"word{number}" for number in range(words))
    stack.provider.script({model: {"answer": answer} for model in MODELS.values()})
    body = json.dumps({"model": "support", "messages": messages, "stream": stream}).encode()
    await switch.record(body)
    seconds, rounds = defaultdict(list), ROUNDS * 30 // words if stream else ROUNDS
    for _ in range(rounds):
        control.beat()
        for on in (True, False):
            switch.turn(on=False)
            seconds["stock"].append(await cpu_of(post(switch.app, body)))
            seconds["alone" if on else "idle"].append(await switch.alone(body, on=on))
        switch.turn(on=True)
        seconds["attached"].append(await cpu_of(post(switch.app, body)))
    for _ in range(rounds):
        for on in (True, False):
            seconds["warm" if on else "warm idle"].append(await switch.alone(body, on=on, settle=0))
    outcomes = control.rest()
    assert len(outcomes) == 3 * rounds
    assert all(row.rollout and not row.failure for row in outcomes)

    median = {kind: statistics.median(values) for kind, values in seconds.items()}
    stock, cold, warm = (
        median["stock"],
        median["alone"] - median["idle"],
        median["warm"] - median["warm idle"],
    )
    measured = (
        f"cold {cold * 1e6:.0f} µs ({cold / stock:.1%}), warm {warm * 1e6:.0f} µs ({warm / stock:.1%}), "
        f"whole proxy {median['attached'] / stock - 1:+.1%}"
    )
    return Row(f"Plugin's CPU, {name}", measured, f"stock {stock * 1000:.1f} ms", "≤ 1%", cold <= stock / 100)


async def measure_threads(switch, control):
    """Their work goes by the clock, ten batches a second at most, so it is set beside a busy worker's."""
    body = json.dumps({"model": "support", "messages": [QUESTION]}).encode()
    control.beat()
    switch.turn(on=True)
    threads, started = threads_cpu(), time.monotonic()
    while (seconds := time.monotonic() - started) < 10:
        await post(switch.app, body)
    share = (threads_cpu() - threads) / seconds
    return Row("Plugin's two threads, under load", f"{share:.1%}", "one core", "≤ 1%", share <= 0.01)


async def in_this_process(stack):
    from litellm.proxy import proxy_server

    async with proxy_server.app.router.lifespan_context(proxy_server.app):
        switch, control = Switch(), Control(stack)
        while not stack.workers():
            await asyncio.sleep(0.1)
        control.start(weight=0.25, answer_checks={"malformed": "enforce", "behaviour": "enforce"})
        for name in CASES:
            print("ROW", json.dumps(await measure(switch, stack, control, name)), flush=True)
        print("ROW", json.dumps(await measure_threads(switch, control)), flush=True)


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
