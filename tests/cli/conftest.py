import pytest

from tests.support.cli_process import controller_thread


@pytest.fixture
def controller(redis_url):
    with controller_thread(redis_url) as running:
        yield running
