import pytest

from tests.cli.conftest import worker  # noqa: F401
from tests.monitoring.running import Receiver


@pytest.fixture
def receiver():
    with Receiver() as listening:
        yield listening
