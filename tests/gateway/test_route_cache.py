import pytest

from litecanary_gateway.routing.route_table import RouteTable
from litecanary_gateway.sync.route_cache import RouteCache

URL = "redis://127.0.0.1:6379"


def snapshot(secret):
    table = RouteTable(None)
    table.offer_secret(secret)
    return table.snapshot()


@pytest.fixture
def blocked_cache(tmp_path, monkeypatch):
    """A folder stands where its file belongs."""
    monkeypatch.setenv("LITECANARY_DATA_DIR", str(tmp_path))
    cache = RouteCache(URL)
    cache.path.mkdir(parents=True)
    return cache


def test_a_failed_save_leaves_no_file_behind_and_is_logged_once(blocked_cache, caplog):
    for secret in (b"one", b"two", b"three"):
        blocked_cache.save(snapshot(secret))

    assert list(blocked_cache.path.parent.iterdir()) == [blocked_cache.path]
    assert caplog.text.count("cannot save the routes") == 1


def test_a_failed_save_is_tried_again_though_the_routes_have_not_changed(blocked_cache):
    blocked_cache.save(snapshot(b"one"))
    blocked_cache.path.rmdir()
    blocked_cache.save(snapshot(b"one"))

    assert RouteCache(URL).load() == snapshot(b"one")
