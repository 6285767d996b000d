"""An application that asks for sums with the OpenAI SDK, and says whether each answer was right.

python -m litecanary_cli.demo.traffic --url GATEWAY --key KEY [--seconds 600] [--rate 20]
"""

import json
import os
import random
import signal
import threading
import time
from argparse import ArgumentParser
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import openai

REPORT_SECONDS = 10


class Question(NamedTuple):
    messages: list[Any]
    is_right: Callable[[str], bool]
    response_format: Any = openai.omit


def a_sum() -> Question:
    first, second = random.randrange(1000), random.randrange(1000)
    messages = [{"role": "user", "content": f"What is {first} + {second}?"}]
    return Question(messages, lambda answer: answer == str(first + second))


def a_sum_in_json() -> Question:
    (message,), is_right, _ = a_sum()
    messages = [{**message, "content": f"{message['content']} Answer in JSON."}]
    # Like most applications, this one fails on anything but bare JSON.
    return Question(
        messages, lambda answer: is_right(str(json.loads(answer)["sum"])), {"type": "json_object"}
    )


class Served(NamedTuple):
    request_id: str  # empty, like the version, while litecanary does not know the alias
    version: str
    right: bool


class Application:
    """Thread-safe. It never retries, so that no error stays hidden."""

    def __init__(
        self,
        url: str,
        key: str,
        alias: str,
        question: Callable[[], Question] = a_sum,
        *,
        feedback: bool = True,
    ) -> None:
        self.alias, self.question, self.feedback = alias, question, feedback
        self.answers: Counter[str] = Counter()  # by version
        self.wrong: Counter[str] = Counter()
        self.errors = 0
        self.last_error = ""
        self._lock = threading.Lock()
        direct = openai.DefaultHttpxClient(trust_env=False)
        self._client = openai.OpenAI(base_url=url, api_key=key, max_retries=0, timeout=60, http_client=direct)

    def ask(self) -> Served:
        messages, is_right, response_format = self.question()
        response = self._client.chat.completions.with_raw_response.create(
            model=self.alias, messages=messages, response_format=response_format
        )
        return Served(
            request_id=response.headers.get("x-litecanary-request-id", ""),
            version=response.headers.get("x-litecanary-version", ""),
            right=is_right(response.parse().choices[0].message.content or ""),
        )

    def rate(self, answer: Served) -> None:
        feedback = {"request_id": answer.request_id, "score": answer.right}
        self._client.post("/litecanary/feedback", body=feedback, cast_to=object)

    @contextmanager
    def busy(self, users: int, pace: float = 0.0) -> Iterator[None]:
        """For the length of the block, each user asks again after an answer, at most every `pace` seconds."""
        done = threading.Event()
        threads = [threading.Thread(target=self._use, args=(done, pace), daemon=True) for _ in range(users)]
        try:
            for thread in threads:
                thread.start()
            yield
        finally:
            done.set()
            for thread in filter(threading.Thread.is_alive, threads):
                thread.join()

    def summary(self) -> str:
        with self._lock:
            versions = [
                f"{version} {count:,} ({self.wrong[version]:,} wrong)"
                for version, count in self.answers.items()
            ]
        errors = f"errors {self.errors:,}" + (f" (last: {self.last_error})" if self.errors else "")
        return "; ".join([*versions, errors])

    def _use(self, done: threading.Event, pace: float) -> None:
        next_at = time.monotonic() + random.uniform(0, pace)
        while not done.wait(max(0, next_at - time.monotonic())):
            next_at = time.monotonic() + pace
            try:
                self._ask_and_rate()
            except (openai.APIError, json.JSONDecodeError) as error:
                with self._lock:
                    self.errors, self.last_error = self.errors + 1, str(error)[:200]
                done.wait(0.5)

    def _ask_and_rate(self) -> None:
        answer = self.ask()
        with self._lock:
            self.answers[answer.version or self.alias] += 1
            self.wrong[answer.version or self.alias] += not answer.right
        if self.feedback and answer.request_id:
            self.rate(answer)


def main() -> None:
    parser = ArgumentParser(description="Asks a gateway for sums, and rates the answers.")
    for name, variable, about in (
        ("--url", "LITECANARY_GATEWAY_URL", "the gateway, such as http://127.0.0.1:4000"),
        ("--key", "LITECANARY_GATEWAY_KEY", "a key that it accepts"),
    ):
        preset = os.environ.get(variable)
        parser.add_argument(name, default=preset, required=not preset, help=f"{about}; or set {variable}")
    parser.add_argument("--alias", default="support")
    parser.add_argument("--seconds", type=float, default=600, help="default: %(default)s; inf for no end")
    parser.add_argument("--rate", type=int, default=20, help="requests a second; default: %(default)s")
    parser.add_argument("--no-feedback", dest="feedback", action="store_false")
    options = parser.parse_args()
    if not (1 <= options.rate <= 500 and options.seconds > 0):
        parser.error("--rate is from 1 to 500, and --seconds is above 0")
    if not options.url.startswith(("http://", "https://")):
        parser.error("--url starts with http:// or https://")

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    url = options.url.rstrip("/").removesuffix("/v1")
    application = Application(url, options.key, options.alias, a_sum_in_json, feedback=options.feedback)
    deadline = time.monotonic() + options.seconds
    with suppress(KeyboardInterrupt), application.busy(users=options.rate, pace=1.0):
        while deadline - time.monotonic() > REPORT_SECONDS:
            time.sleep(REPORT_SECONDS)
            print(application.summary(), flush=True)
        time.sleep(max(0, deadline - time.monotonic()))
    print(application.summary())
    raise SystemExit(0 if application.answers else 1)


if __name__ == "__main__":
    main()
