import os
import subprocess

import pytest

from tests.support.cli_process import LITECANARY


@pytest.mark.parametrize("arguments", ["status", "status --json", "history"])
def test_a_command_ends_quietly_when_its_reader_has_gone(real_harness, arguments):
    real_harness.start()
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as output:
        done = subprocess.run(
            [LITECANARY, *arguments.split()],
            env={"LITECANARY_REDIS_URL": real_harness.url},
            stdout=output,
            stderr=subprocess.PIPE,
            timeout=120,
        )

    assert (done.returncode, done.stderr) == (141, b"")
