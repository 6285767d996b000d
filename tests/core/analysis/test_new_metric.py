"""Adds a rate check as docs/architecture.md says: with one definition, and a flag on the rows."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import litecanary

DEFINITION = '    Metric("links", "broken_link"),\n'


def test_one_definition_makes_a_whole_check(tmp_path):
    package = shutil.copytree(Path(litecanary.__file__).parent, tmp_path / "litecanary")
    registry = package / "config" / "metrics.py"
    last = '    Metric("output_length"'
    registry.write_text(registry.read_text().replace(last, DEFINITION + last))

    run = subprocess.run(
        [sys.executable, "-m", "tests.support.new_metric"],
        cwd=Path(__file__).parents[3],
        env={**os.environ, "PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
        check=False,
    )

    assert run.returncode == 0, run.stderr
