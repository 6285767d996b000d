"""Delivers every transition to each webhook: in order, at least once, and never on the loop's thread."""

import time
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from typing import Literal, NamedTuple

import httpx
import msgspec
import structlog

from litecanary.common.durations import HOUR
from litecanary.common.hashing import digest
from litecanary.common.serialization import decode
from litecanary.errors import InputError, StoreError
from litecanary.models.history import Transition
from litecanary.store import Store
from litecanary.store.connection import LONGEST_BLOCK_SECONDS, Entry, WrongType
from litecanary.store.webhook_queue import Subscription
from litecanary_controller.election import STANDBY_SECONDS, Controller
from litecanary_controller.webhooks import payloads

TIMEOUT_SECONDS = 10.0
FIRST_RETRY_SECONDS = 0.5
LONGEST_RETRY_SECONDS = 30.0
LONGEST_RETRY_AFTER_SECONDS = HOUR
TRANSIENT_STATUSES = (408, 409, 423, 425, 429)  # and every 5xx
CLOCK_SLACK_SECONDS = 60.0  # notices carry Redis's time, which may be behind ours

log = structlog.get_logger()


@dataclass(frozen=True)
class Webhook:
    kind: Literal["json", "slack"]
    url: str = field(repr=False)  # a secret: whoever has it can post

    def __post_init__(self) -> None:
        with suppress(httpx.InvalidURL, ValueError):
            url = httpx.URL(self.url)
            if url.scheme in ("http", "https") and url.host and 0 < (url.port or 80) < 2**16:
                return
        raise InputError(f"a {self.kind} webhook's address is not an http:// or https:// URL")

    @property
    def name(self) -> str:
        """Stands for the URL in Redis, logs and metrics."""
        return f"{self.kind}-{digest(self.url)[:12]}"


class FailedPost(NamedTuple):
    cause: str
    is_permanent: bool = False
    retry_after: float = 0.0  # seconds

    @classmethod
    def of(cls, reply: httpx.Response) -> "FailedPost":
        is_permanent = reply.status_code < 500 and reply.status_code not in TRANSIENT_STATUSES
        asked = _seconds_asked(reply.headers.get("Retry-After", ""))
        return cls(f"HTTP {reply.status_code}", is_permanent, min(asked, LONGEST_RETRY_AFTER_SECONDS))


def _seconds_asked(retry_after: str) -> float:
    """The header holds seconds or a date."""
    with suppress(ValueError):
        return max(0.0, float(retry_after))
    with suppress(ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    return 0.0


class WebhookSender:
    """Serves one webhook, so that a dead one holds up no other."""

    def __init__(self, webhook: Webhook, store: Store, controller: Controller) -> None:
        self.name, self.failures, self.given_up = webhook.name, 0, 0
        self._webhook, self._controller = webhook, controller
        self._subscription = Subscription(store, self.name, time.time() - CLOCK_SLACK_SECONDS)
        self._sent = self._refusal = ""

    def backlog_seconds(self) -> float:
        with suppress(WrongType, InputError):  # the other gauges are still wanted
            if oldest := self._subscription.oldest_undelivered():
                return max(0.0, time.time() - oldest.at)
        return 0.0

    def run(self) -> None:
        log.info("has a webhook", webhook=self.name)
        stopping, pause = self._controller.stopping, FIRST_RETRY_SECONDS
        with httpx.Client(timeout=TIMEOUT_SECONDS) as client:
            while not stopping.is_set():
                try:
                    if not self._controller.leading:
                        stopping.wait(STANDBY_SECONDS)
                    elif failure := self._deliver_next(client):
                        stopping.wait(max(pause, failure.retry_after))
                        pause = min(2 * pause, LONGEST_RETRY_SECONDS)
                    else:
                        pause = FIRST_RETRY_SECONDS
                except (StoreError, InputError):  # the loop and `doctor` report what is wrong with Redis
                    stopping.wait(STANDBY_SECONDS)

    def _deliver_next(self, client: httpx.Client) -> FailedPost | None:
        """Why the oldest notice must be sent again, if it must."""
        self._subscription.open()
        entry = self._subscription.oldest_undelivered(wait=LONGEST_BLOCK_SECONDS)
        if entry is None:
            return None
        if entry.id != self._sent:  # not posted again while Redis refuses the write below
            failure = self._post(client, entry)
            self.failures += bool(failure)
            if failure and not failure.is_permanent:
                log.warning("a webhook failed and will be retried", webhook=self.name, cause=failure.cause)
                return failure
            if failure:
                self.given_up += 1
                log.error("gave up a notice", webhook=self.name, notice=entry.id, cause=failure.cause)
            self._sent, self._refusal = entry.id, failure.cause if failure else ""
        self._subscription.mark_delivered(entry.id, self._refusal)
        return None

    def _post(self, client: httpx.Client, entry: Entry) -> FailedPost | None:
        try:
            step = decode(entry.fields.get(b"transition", b""), Transition)
        except InputError as error:
            log.warning("skipped an entry of the notices stream", entry=entry.id, cause=str(error))
            return None
        content = payloads.slack(step) if self._webhook.kind == "slack" else payloads.plain(entry.id, step)
        body, headers = msgspec.json.encode(content), {"Content-Type": "application/json"}
        try:
            # Streamed, so that a reply's body is never waited for.
            with client.stream("POST", self._webhook.url, content=body, headers=headers) as reply:
                return None if reply.is_success else FailedPost.of(reply)
        except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
            return FailedPost(type(error).__name__)  # its message may quote the URL
