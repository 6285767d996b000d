import gc
import sys

import pytest

from litecanary_cli.main import main


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs a command in this process, which saves its imports, and returns what it printed."""

    def run(*arguments, code=0, redis=None):
        capsys.readouterr()
        with monkeypatch.context() as patch, pytest.raises(SystemExit) as ended:
            patch.setattr(sys, "argv", ["litecanary", *map(str, arguments)])
            if redis:
                patch.setenv("LITECANARY_REDIS_URL", redis)
            main()
        gc.unfreeze()  # this process goes on
        printed = "".join(capsys.readouterr())
        assert ended.value.code == code, printed
        return printed

    return run
