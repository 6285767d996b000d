"""A provider that gives recorded answers. A model is named SUITE--MODEL, under the folder in $RECORDINGS."""

import asyncio
import json
import os
from functools import cache
from pathlib import Path

from aiohttp import web

from litecanary_cli.demo.provider import Provider, completion, main


def lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


@cache
def answers(model):
    suite, name = model.split("--")
    return lines(Path(os.environ["RECORDINGS"], suite, "answers", f"{name}.jsonl"))


class RecordedProvider(Provider):
    async def chat(self, request):
        """`seed` is the number of the recorded request. Every answer takes as long, and costs as much."""
        body = await request.json()
        await asyncio.sleep(0.05)
        message = answers(body["model"])[body["seed"]]["message"]
        return web.json_response(completion(body["model"], message, 100, 50))


if __name__ == "__main__":
    main(RecordedProvider)
