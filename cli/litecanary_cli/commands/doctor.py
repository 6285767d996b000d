"""`litecanary doctor`."""

from typing import Annotated

from typer import Exit, Option

from litecanary.store import connect
from litecanary.store.examination import examine
from litecanary_cli.terminal import say, say_json
from litecanary_cli.wording import columns


def doctor(as_json: Annotated[bool, Option("--json", help="Print a list of findings.")] = False) -> None:
    """Check Redis, the controller, the workers and their models. Exits 1 on a fault."""
    findings = list(examine(connect()))
    if as_json:
        say_json(findings)
    else:
        say("\n".join(columns([(finding.level, finding.topic, finding.text) for finding in findings])))
    if any(finding.level == "fault" for finding in findings):
        raise Exit(1)
