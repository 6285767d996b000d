import pytest

from tests.support.gateway_stack import ADMIN_KEY


@pytest.fixture
def stack(shared_stack, monkeypatch, tmp_path):
    """The module's own `shared_stack`, with the CLI pointed at it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LITECANARY_REDIS_URL", shared_stack.redis_url)
    monkeypatch.setenv("LITECANARY_GATEWAY_URL", shared_stack.url)
    monkeypatch.setenv("LITECANARY_ADMIN_KEY", ADMIN_KEY)
    shared_stack.provider.script({"support": {}, "support-v2": {}})
    shared_stack.provider_requests()
    return shared_stack
