"""`litecanary doctor`."""

from typer import Exit

from litecanary.client import open_client
from litecanary.services.doctor import examine
from litecanary_cli.options import AsJson
from litecanary_cli.output.formatting import columns
from litecanary_cli.output.terminal import say, say_json


def doctor(as_json: AsJson = False) -> None:
    """Check Redis, the controller, the workers and their models. Exits 1 on a fault."""
    findings = open_client().call(examine)
    if as_json:
        say_json(findings)
    else:
        say("\n".join(columns([(finding.level, finding.topic, finding.text) for finding in findings])))
    if any(finding.level == "fault" for finding in findings):
        raise Exit(1)
