"""A scripted, OpenAI-compatible provider of chat completions. It can add two numbers.

    python -m litecanary_cli.demo.provider --port 8001 [--script FILE] [--seed N]

A script is JSON that gives each model's `Behaviour`; `PUT /script` changes it while the provider runs.
"""

import asyncio
import random
import re
import sys
import time
from argparse import ArgumentParser
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx
import msgspec
from aiohttp import web

from litecanary_cli.local.processes import free_port, is_listening, running

REFUSAL = "I'm sorry, but I can't help with that."
_SUM = re.compile(r"(\d{1,9}) ?(?:\+|plus) ?(\d{1,9})")

Script = Mapping[str, Mapping[str, Any]]


class Behaviour(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    error_rate: float = 0.0
    error_status: int = 500
    refusal_rate: float = 0.0
    wrong_rate: float = 0.0
    fence_rate: float = 0.0  # of answers in JSON: these come in a code fence
    delay: float = 0.0  # seconds before the answer
    jitter: float = 0.0  # σ of the lognormal noise on the delay
    answer: str = "Happy to help."  # to anything but a sum
    wrong_answer: str = "Bananas."
    output_tokens: int | None = None  # as reported; the answer's words unless set
    when: "dict[str, Behaviour]" = {}  # takes over when a message, such as the system prompt, has this text


class Provider:
    def __init__(self, seed: int | None = None) -> None:
        self.script: dict[str, Behaviour] = {}
        self.calls: Counter[str] = Counter()
        self.random = random.Random(seed)

    def app(self) -> web.Application:
        app = web.Application(client_max_size=2**25)
        app.router.add_post("/v1/chat/completions", self.chat)
        app.router.add_put("/script", self.put_script)
        app.router.add_get("/calls", self.get_calls)
        return app

    def load(self, script: bytes) -> None:
        self.script |= msgspec.json.decode(script, type=dict[str, Behaviour])

    async def put_script(self, request: web.Request) -> web.Response:
        try:
            self.load(await request.read())
        except msgspec.DecodeError as error:
            raise http_error(400, str(error)) from None
        return web.Response(status=204)

    async def get_calls(self, _: web.Request) -> web.Response:
        return web.json_response(self.calls)

    async def chat(self, request: web.Request) -> web.StreamResponse:
        body = msgspec.json.decode(await request.read())
        texts = [str(message.get("content")) for message in body["messages"]]
        answer, tokens_in, tokens_out = await self.reply(body["model"], texts)
        if not body.get("stream"):
            return web.json_response(completion(body["model"], {"content": answer}, tokens_in, tokens_out))
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        for chunk in chunks(body["model"], answer, tokens_in, tokens_out):
            await response.write(b"data: %b\n\n" % msgspec.json.encode(chunk))
        await response.write(b"data: [DONE]\n\n")
        return response

    async def reply(self, model: str, texts: list[str]) -> tuple[str, int, int]:
        """The answer, and the tokens in and out."""
        self.calls[model] += 1
        behaviour = self.script.get(model, Behaviour())
        behaviour = next((then for cue, then in behaviour.when.items() if cue in "\n".join(texts)), behaviour)
        await asyncio.sleep(behaviour.delay * self.random.lognormvariate(0, behaviour.jitter))
        if self.random.random() < behaviour.error_rate:
            raise http_error(behaviour.error_status, "the script says to fail")
        answer = self.answer(behaviour, texts[-1] if texts else "")
        tokens_in = sum(len(text.split()) for text in texts)
        return answer, tokens_in, behaviour.output_tokens or len(answer.split())

    def answer(self, behaviour: Behaviour, question: str) -> str:
        if self.random.random() < behaviour.refusal_rate:
            return REFUSAL
        wrong = self.random.random() < behaviour.wrong_rate
        if terms := _SUM.search(question):
            total = int(terms[1]) + int(terms[2]) + wrong
            if "JSON" not in question:
                return str(total)
            plain = f'{{"sum": {total}}}'
            return f"```json\n{plain}\n```" if self.random.random() < behaviour.fence_rate else plain
        return behaviour.wrong_answer if wrong else behaviour.answer


def http_error(status: int, message: str, code: str | None = None) -> web.HTTPException:
    kind = "invalid_request_error" if status == 400 else "scripted_error"
    body = msgspec.json.encode({"error": {"message": message, "type": kind, "code": code}})
    error = web.HTTPInternalServerError(text=body.decode(), content_type="application/json")
    error.set_status(status)
    return error


def completion(model: str, message: dict[str, Any], tokens_in: int, tokens_out: int) -> dict[str, Any]:
    choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": "stop"}
    return {**_head(model, "chat.completion"), "choices": [choice], "usage": _usage(tokens_in, tokens_out)}


def chunks(model: str, answer: str, tokens_in: int, tokens_out: int) -> Iterator[dict[str, Any]]:
    head = _head(model, "chat.completion.chunk")
    words = [{"content": word} for word in re.findall(r"\s*\S+", answer)]
    for delta in [{"role": "assistant", "content": ""}, *words]:
        yield {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield {**head, "choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}
    yield {**head, "choices": [], "usage": _usage(tokens_in, tokens_out)}


def _head(model: str, kind: str) -> dict[str, Any]:
    return {"id": f"chatcmpl-{time.time_ns():x}", "object": kind, "created": int(time.time()), "model": model}


def _usage(tokens_in: int, tokens_out: int) -> dict[str, int]:
    total = tokens_in + tokens_out
    return {"prompt_tokens": tokens_in, "completion_tokens": tokens_out, "total_tokens": total}


class RunningProvider:
    """A handle on a provider in another process."""

    def __init__(self, port: int, client: httpx.Client) -> None:
        self.api_base = f"http://127.0.0.1:{port}/v1"
        self.client = client

    def script(self, script: Script) -> None:
        """Replaces the behaviour of the models that it names."""
        self.client.put("/script", json=script).raise_for_status()

    def calls(self) -> Counter[str]:
        return Counter(self.client.get("/calls").json())


@contextmanager
def scripted_provider(
    script: Script | None = None, *, seed: int | None = None, log: Path | None = None, module: str = __name__
) -> Iterator[RunningProvider]:
    """Runs the provider on a free loopback port for the length of the block."""
    port = free_port()
    command = [sys.executable, "-m", module, "--port", str(port)]
    command += [] if seed is None else ["--seed", str(seed)]
    with (
        running("the scripted provider", command, ready=lambda: is_listening(port), log=log),
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=30) as client,
    ):
        provider = RunningProvider(port, client)
        provider.script(script or {})
        yield provider


def main(kind: type[Provider] = Provider) -> None:
    parser = ArgumentParser(description="A scripted, OpenAI-compatible provider.")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--script", type=Path, help="a JSON file of each model's behaviour")
    parser.add_argument("--seed", type=int)
    options = parser.parse_args()
    provider = kind(options.seed)
    if options.script:
        provider.load(options.script.read_bytes())
    web.run_app(
        provider.app(),
        host=options.host,
        port=options.port,
        print=None,
        access_log=None,
        handler_cancellation=True,
        shutdown_timeout=0.1,
    )


if __name__ == "__main__":
    main()
