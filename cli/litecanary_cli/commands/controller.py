"""`litecanary controller`."""

from typing import Annotated

from typer import Option

from litecanary.store import connect
from litecanary_controller.main import serve
from litecanary_controller.webhooks.sender import Webhook


def controller(
    port: Annotated[
        int, Option(min=1, max=65535, help="The port of the API, /metrics and the status page.")
    ] = 9464,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    webhook: Annotated[
        list[str] | None,
        Option(envvar="LITECANARY_WEBHOOKS", help="Post every event to this URL, as JSON. Repeatable."),
    ] = None,
    slack_webhook: Annotated[
        list[str] | None,
        Option(
            envvar="LITECANARY_SLACK_WEBHOOKS", help="Post every event to this Slack webhook. Repeatable."
        ),
    ] = None,
    private_metrics: Annotated[
        bool,
        Option(
            "--private-metrics",
            envvar="LITECANARY_PRIVATE_METRICS",
            help="Require a token for /metrics.",
        ),
    ] = False,
) -> None:
    """Run the controller. You can run several: one leads, and the others stand by."""
    webhooks = [Webhook("json", url) for url in webhook or ()]
    webhooks += [Webhook("slack", url) for url in slack_webhook or ()]
    serve(connect(), host, port, webhooks, private_metrics=private_metrics)
