"""`litecanary controller`."""

from typing import Annotated

from typer import Option

from litecanary.store import connect
from litecanary_controller.service import serve


def controller(
    port: Annotated[int, Option(min=1, max=65535, help="For /metrics, /healthz and the status page.")] = 9464,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
) -> None:
    """Run the controller. Several may run: one leads and the others stand by."""
    serve(connect(), host, port)
