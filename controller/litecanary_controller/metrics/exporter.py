"""The Prometheus collector, which combines the gauges and the counters."""

import time
from collections.abc import Iterator, Sequence

from prometheus_client.core import CounterMetricFamily, Metric

from litecanary.errors import StoreError
from litecanary.store import Store
from litecanary.store.release_records import read_open_exceptions
from litecanary_controller.election import Controller
from litecanary_controller.metrics import gauges
from litecanary_controller.metrics.counters import Counters
from litecanary_controller.webhooks.sender import WebhookSender


class Exporter:
    def __init__(
        self, store: Store, controller: Controller, counters: Counters, senders: Sequence[WebhookSender]
    ) -> None:
        self._store, self._controller, self._counters, self._senders = store, controller, counters, senders

    def collect(self) -> Iterator[Metric]:
        leading = self._controller.leading
        try:
            yield from gauges.families([("redis_up", {}, 1), ("leader", {}, leading), *self._read(leading)])
        except StoreError:
            yield from gauges.families([("redis_up", {}, 0), ("leader", {}, self._controller.leading)])
        yield from self._counters.families()
        failures = CounterMetricFamily(
            "litecanary_webhook_failures", "Attempts that a webhook did not take.", labels=["webhook"]
        )
        given_up = CounterMetricFamily(
            "litecanary_webhook_given_up", "Notices that a webhook refused for good.", labels=["webhook"]
        )
        for sender in self._senders:
            failures.add_metric([sender.name], sender.failures)
            given_up.add_metric([sender.name], sender.given_up)
        yield from (failures, given_up)

    def _read(self, leading: bool) -> Iterator[gauges.Reading]:
        states, unreadable = self._store.read_states()
        self._counters.learn(states)  # on a standby too, so that its first counts as leader show as a rise
        if not leading:
            return
        yield "lag_seconds", {}, self._controller.lag
        for alias in unreadable:
            yield "alias_unreadable", {"alias": alias}, 1
        for sender in self._senders:
            yield "webhook_backlog_seconds", {"webhook": sender.name}, sender.backlog_seconds()
        yield from gauges.of_fleet(self._store.fleet(), states)
        yield from gauges.of_aliases(states, read_open_exceptions(self._store, states, time.time()))
