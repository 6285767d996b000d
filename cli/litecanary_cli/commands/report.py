"""`litecanary report`."""

from enum import StrEnum
from typing import Annotated

from typer import Argument, Option

from litecanary.client import open_client
from litecanary.reporting.markdown import markdown_report
from litecanary.services.reports import rollout_report
from litecanary_cli.options import Alias
from litecanary_cli.output.terminal import say, say_json
from litecanary_controller.web.page.rendering import html_report


class ReportFormat(StrEnum):
    MARKDOWN = "markdown"
    HTML = "html"
    JSON = "json"


def report(
    alias: Alias,
    rollout: Annotated[
        str | None, Argument(help="The rollout's id, from `history`. By default, the latest.")
    ] = None,
    kind: Annotated[ReportFormat, Option("--format", help="The output format.")] = ReportFormat.MARKDOWN,
) -> None:
    """Print a report of one rollout. It suits a pull request or an auditor."""
    found = open_client().call(rollout_report, alias, rollout)
    if kind is ReportFormat.JSON:
        say_json(found)
    else:
        say(html_report(found) if kind is ReportFormat.HTML else markdown_report(found))
