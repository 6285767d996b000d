import pytest

from tests.support.full_system import whole_system


@pytest.fixture(scope="package")
def shared_system(tmp_path_factory):
    with whole_system(tmp_path_factory.mktemp("system")) as system:
        yield system


@pytest.fixture
def system(shared_system):
    """One real gateway worker and two controllers. Each test takes an alias of its own."""
    shared_system.heal()
    yield shared_system
    assert "litecanary: unexpected" not in shared_system.gateway.log.read_text()
    assert not [part for part in shared_system.controllers if "Traceback" in part.log.read_text()]
