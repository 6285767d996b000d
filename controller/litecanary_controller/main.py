"""The controller as a process."""

import signal
import sys
import threading
from collections.abc import Iterable
from http import HTTPStatus

import structlog
from starlette.responses import PlainTextResponse, Response

from litecanary.store import Store
from litecanary_controller.election import Controller
from litecanary_controller.metrics.counters import Counters
from litecanary_controller.metrics.exporter import Exporter
from litecanary_controller.metrics.exposition import CONTENT_TYPE
from litecanary_controller.web.api import api_routes
from litecanary_controller.web.app import metrics_route, page_routes, probe_route
from litecanary_controller.web.page.views import page_views
from litecanary_controller.web.server import listening
from litecanary_controller.webhooks.sender import Webhook, WebhookSender


def serve(
    store: Store, host: str, port: int, webhooks: Iterable[Webhook] = (), *, private_metrics: bool = False
) -> None:
    """Runs until SIGTERM or Ctrl-C."""
    _configure_logs()
    counters = Counters(store)
    controller = Controller(store, counters.count)
    senders = [WebhookSender(webhook, store, controller) for webhook in dict.fromkeys(webhooks)]
    exporter = Exporter(store, controller, counters, senders)
    routes = [
        probe_route("/healthz", lambda: _health(controller)),
        metrics_route(store, lambda query: _metrics(exporter), private_metrics),
        *page_routes(store, page_views),
        *api_routes(store),
    ]
    for stop_signal in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop_signal, lambda *_: controller.stopping.set())
    with listening(host, port, routes):
        for sender in senders:
            threading.Thread(target=sender.run, name=sender.name, daemon=True).start()
        controller.run()


def _metrics(exporter: Exporter) -> Response:
    return Response(exporter.scrape(), headers={"Content-Type": CONTENT_TYPE})


def _health(controller: Controller) -> Response:
    if not controller.healthy:
        return PlainTextResponse("not in touch with Redis\n", HTTPStatus.SERVICE_UNAVAILABLE)
    return PlainTextResponse("leading\n" if controller.leading else "standing by\n")


def _configure_logs() -> None:
    """JSON lines, or key=value pairs on a terminal. Both escape what users typed."""
    pairs = structlog.processors.KeyValueRenderer(key_order=["timestamp", "level", "event"])
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            structlog.processors.format_exc_info,
            pairs if sys.stderr.isatty() else structlog.processors.JSONRenderer(),
        ],
        logger_factory=structlog.PrintLoggerFactory(sys.stderr),
    )
