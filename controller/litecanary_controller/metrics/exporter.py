"""A scrape, which combines the gauges and the counters."""

import time
from collections.abc import Iterator, Sequence

from litecanary.errors import StoreError
from litecanary.store import Store
from litecanary.store.release_records import aliases_with_waivers, read_open_exceptions
from litecanary_controller.election import Controller
from litecanary_controller.metrics import gauges
from litecanary_controller.metrics.counters import Counters
from litecanary_controller.metrics.exposition import Reading, exposition, labels
from litecanary_controller.webhooks.sender import WebhookSender

_WEBHOOK_COUNTERS = {
    "webhook_failures_total": "Attempts that a webhook did not take.",
    "webhook_given_up_total": "Notices that a webhook refused for good.",
}


class Exporter:
    def __init__(
        self, store: Store, controller: Controller, counters: Counters, senders: Sequence[WebhookSender]
    ) -> None:
        self._store, self._controller, self._counters, self._senders = store, controller, counters, senders

    def scrape(self) -> bytes:
        try:
            stored = exposition("gauge", gauges.MEANINGS, self._read())
        except StoreError:
            known = [("redis_up", "", False), ("leader", "", self._controller.leading)]
            stored = exposition("gauge", gauges.MEANINGS, known)
        webhooks = exposition("counter", _WEBHOOK_COUNTERS, self._of_webhooks())
        return b"".join((stored, *self._counters.expositions(), webhooks))

    def _read(self) -> Iterator[Reading]:
        yield "redis_up", "", 1
        yield "leader", "", (leading := self._controller.leading)
        if not leading:
            self._counters.learn(self._store.each_state({}))  # so that its first counts as leader are a rise
            return
        yield "lag_seconds", "", self._controller.lag
        for sender in self._senders:
            yield "webhook_backlog_seconds", labels(webhook=sender.name), sender.backlog_seconds()
        unreadable: dict[str, str] = {}
        revisions, routed, waived = {}, 0, aliases_with_waivers(self._store)
        for state in self._store.each_state(unreadable):
            self._counters.learn([state])
            revisions[state.alias] = state.revision
            routed += state.ownership != "released"
            yield from gauges.of_alias(state, read_open_exceptions(self._store, [state], time.time(), waived))
        yield "aliases", "", routed
        for alias in unreadable:
            yield "alias_unreadable", labels(alias=alias), 1
        yield from gauges.of_fleet(self._store.fleet(), revisions)

    def _of_webhooks(self) -> Iterator[Reading]:
        for sender in self._senders:
            yield "webhook_failures_total", labels(webhook=sender.name), sender.failures
            yield "webhook_given_up_total", labels(webhook=sender.name), sender.given_up
