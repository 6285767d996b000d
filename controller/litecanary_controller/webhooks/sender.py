"""Delivers every transition to each webhook: in order, at least once, and never on the loop's thread."""

import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

import httpx
import msgspec
import structlog

from litecanary.common.hashing import digest
from litecanary.common.serialization import decode
from litecanary.errors import InputError, StoreError
from litecanary.models.history import Transition
from litecanary.store import Store
from litecanary.store.connection import LONGEST_BLOCK_SECONDS, Entry
from litecanary.store.webhook_queue import Subscription
from litecanary_controller.election import STANDBY_SECONDS, Controller
from litecanary_controller.webhooks import payloads

TIMEOUT_SECONDS = 10.0
FIRST_RETRY_SECONDS = 0.5
LONGEST_RETRY_SECONDS = 30.0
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


class WebhookSender:
    """Serves one webhook, so that a dead one holds up no other."""

    def __init__(self, webhook: Webhook, store: Store, controller: Controller) -> None:
        self.name, self.failures = webhook.name, 0
        self._webhook, self._controller = webhook, controller
        self._subscription = Subscription(store, self.name, time.time() - CLOCK_SLACK_SECONDS)
        self._sent = ""

    def backlog_seconds(self) -> float:
        oldest = self._subscription.oldest_undelivered()
        return max(0.0, time.time() - oldest.at) if oldest else 0.0

    def run(self) -> None:
        log.info("has a webhook", webhook=self.name)
        stopping, pause = self._controller.stopping, FIRST_RETRY_SECONDS
        with httpx.Client(timeout=TIMEOUT_SECONDS) as client:
            while not stopping.is_set():
                try:
                    if not self._controller.leading:
                        stopping.wait(STANDBY_SECONDS)
                    elif self._deliver_next(client):
                        pause = FIRST_RETRY_SECONDS
                    else:
                        stopping.wait(pause)
                        pause = min(2 * pause, LONGEST_RETRY_SECONDS)
                except StoreError:  # the loop logs that Redis is away
                    stopping.wait(STANDBY_SECONDS)

    def _deliver_next(self, client: httpx.Client) -> bool:
        """False if the webhook did not take the oldest notice."""
        self._subscription.open()
        entry = self._subscription.oldest_undelivered(wait=LONGEST_BLOCK_SECONDS)
        if entry is None:
            return True
        if entry.id != self._sent and (cause := self._post(client, entry)):
            self.failures += 1
            log.warning("a webhook failed and will be retried", webhook=self.name, cause=cause)
            return False
        self._sent = entry.id  # not posted again while Redis refuses the write below
        self._subscription.mark_delivered(entry.id)
        return True

    def _post(self, client: httpx.Client, entry: Entry) -> str | None:
        """Why the notice must be sent again, if it must."""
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
                return None if reply.is_success else f"HTTP {reply.status_code}"
        except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
            return type(error).__name__  # its message may quote the URL
