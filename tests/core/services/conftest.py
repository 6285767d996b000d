import pytest


@pytest.fixture
def harness(real_harness):
    return real_harness
