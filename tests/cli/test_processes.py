import pytest

from litecanary_cli.local.processes import free_port, running


def test_a_slow_start_is_not_blamed_on_the_last_line_of_the_log(tmp_path):
    command, log = ["sh", "-c", "echo all is well; exec sleep 30"], tmp_path / "server.log"
    with (
        pytest.raises(ChildProcessError, match=r"still starting after 0\.1 s.*server\.log"),
        running("the server", command, ready=lambda: False, log=log, timeout=0.1),
    ):
        pass


def test_a_free_port_is_not_offered_again_before_its_server_has_started():
    assert len({free_port() for _ in range(500)}) == 500
