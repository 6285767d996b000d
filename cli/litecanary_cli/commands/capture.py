"""`litecanary capture`."""

import sys
from typing import Annotated

import msgspec
from typer import Option

from litecanary.client import open_client
from litecanary.common.durations import format_duration
from litecanary.services.capture import erase_capture, read_capture
from litecanary_cli.options import Alias
from litecanary_cli.output.terminal import printable, say, warn


def capture(
    alias: Alias,
    erase: Annotated[bool, Option("--erase", help="Erase the requests instead of printing them.")] = False,
) -> None:
    """Print an alias's captured requests, as JSON Lines."""
    if erase:
        say(open_client().call(erase_capture, alias))
        return
    requests = open_client().call(read_capture, alias)
    for request in requests:
        line = msgspec.json.encode(request)
        sys.stdout.buffer.write((printable(line.decode()).encode() if sys.stdout.isatty() else line) + b"\n")
    warn(
        f"{alias}: {len(requests):,} captured, over {format_duration(abs(requests[-1].at - requests[0].at))}"
    )
