"""Follows the tutorial in one shell, on free ports. test_installing.py covers its first step."""

import os
import re
from pathlib import Path

import pytest

from litecanary_cli.local.litellm import OFFLINE
from litecanary_cli.local.processes import free_port, running
from tests.support.cli_process import LITECANARY

TUTORIAL = Path(__file__).parents[2] / "docs/tutorial.md"
TRAPS = """
trap 'echo "exit $?: $BASH_COMMAND"' ERR
trap 'kill $(jobs -p) 2> /dev/null && wait' EXIT
"""


@pytest.mark.slow
def test_it_leads_to_a_rollback_and_a_promotion(tmp_path):
    gateway, log = free_port(), tmp_path / "shell.log"
    script = "".join(re.findall(r"^```sh\n(.*?)^```$", TUTORIAL.read_text(), re.MULTILINE | re.DOTALL))
    script = script.replace("8001", str(free_port())).replace(":4000", f":{gateway}")
    script = script.replace(
        "litecanary up", f"litecanary up --port {gateway} --controller-port {free_port()}"
    )
    env = {**OFFLINE, "PATH": f"{Path(LITECANARY).parent}{os.pathsep}{os.environ['PATH']}"}

    with running("the tutorial", ["bash", "-c", f"cd {tmp_path}{TRAPS}{script}"], env=env, log=log) as shell:
        shell.wait(timeout=400)

    output = log.read_text()
    failures = re.findall(r"^exit (\d+: .*)", output, re.MULTILINE)
    assert failures == ["1: litecanary start support support-cheap --wait"], output
    assert "rolled back support-cheap" in output
    assert "promoted support-v2" in output
    assert (tmp_path / "traffic.log").read_text().endswith("errors 0\n")
