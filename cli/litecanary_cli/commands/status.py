"""`litecanary status`."""

import time
from contextlib import suppress
from typing import Annotated

import msgspec
from typer import Argument, Option

from litecanary.client import BaseClient, open_client
from litecanary.errors import StoreError
from litecanary.reporting.status import summary
from litecanary.services.status import overview
from litecanary_cli.output.status import status_text
from litecanary_cli.output.terminal import console, printable, say, say_json

REFRESH_SECONDS = 1.0


def status(
    alias: Annotated[str | None, Argument(help="The alias to show. By default, all.")] = None,
    as_json: Annotated[
        bool, Option("--json", help="Print JSON: an object for one alias, or a list for all.")
    ] = False,
    watch: Annotated[bool, Option("--watch", help="Refresh every second, until Ctrl-C.")] = False,
) -> None:
    """Show what an alias serves and what its rollout waits for."""
    client = open_client()
    if watch:
        with suppress(KeyboardInterrupt):
            (_stream_json if as_json else _watch)(client, alias)
    elif as_json:
        say_json(_summaries(client, alias))
    else:
        say(status_text(client.call(overview, alias)))


def _summaries(client: BaseClient, alias: str | None) -> object:
    summaries = [summary(one.state, one.notes) for one in client.call(overview, alias)]
    return summaries if alias is None else summaries[0]


def _stream_json(client: BaseClient, alias: str | None) -> None:
    while True:
        print(msgspec.json.encode(_summaries(client, alias)).decode(), flush=True)
        time.sleep(REFRESH_SECONDS)


def _watch(client: BaseClient, alias: str | None) -> None:
    from rich.live import Live
    from rich.text import Text

    screen, shown = console(), ""
    text = status_text(client.call(overview, alias))
    with Live(console=screen, auto_refresh=False) as live:
        while True:
            if screen.is_terminal:
                drawn = Text(printable(text))
                for word, colour in (("PASS", "green"), ("BLOCK", "bold red"), ("INCONCLUSIVE", "yellow")):
                    drawn.highlight_words([word], colour)
                live.update(drawn, refresh=True)
            elif text != shown:
                say(text + "\n")
            time.sleep(REFRESH_SECONDS)
            try:
                shown, text = text, status_text(client.call(overview, alias))
            except StoreError as error:
                shown, text = text, str(error)
