import os
from pathlib import Path

import pytest
import structlog
from hypothesis import settings

from litecanary.store import Connection
from litecanary_cli.local.litellm import OFFLINE
from tests.support.cli_in_process import cli  # noqa: F401
from tests.support.controller_harness import ControllerHarness, FakeWorker
from tests.support.controller_process import Receiver
from tests.support.redis_layouts import LAYOUTS
from tests.support.startup import sitecustomize

os.environ |= OFFLINE  # or a test that imports LiteLLM would have it fetch its price list
os.environ["PYTHONPATH"] = str(Path(sitecustomize.__file__).parent)

# By default a logged exception is drawn with all its locals, which can outlast a controller's lease.
structlog.configure(
    processors=[
        structlog.dev.set_exc_info,
        structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback),
    ]
)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A folder's tests share their servers, so they go to one process unless they say otherwise."""
    for item in items:
        if not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(item.path.parent.name))


@pytest.fixture(scope="session")
def public_data():
    """Public data sets, which are kept beside the project under their own licences."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not here")
    return folder


@pytest.fixture(scope="session")
def shared_redis(tmp_path_factory):
    """LITECANARY_TEST_LAYOUT picks the topology, and LITECANARY_TEST_SERVER the program."""
    layout = LAYOUTS[os.environ.get("LITECANARY_TEST_LAYOUT", "single")]
    with layout(tmp_path_factory.mktemp("redis")) as deployment:
        yield deployment


@pytest.fixture
def redis_url(shared_redis, monkeypatch):
    """An empty, real Redis, which LITECANARY_REDIS_URL names."""
    Connection(shared_redis.url).call("FLUSHALL")
    monkeypatch.setenv("LITECANARY_REDIS_URL", shared_redis.url)
    return shared_redis.url


@pytest.fixture(params=["redis", "fakeredis"])
def store_url(request, monkeypatch):
    """An empty store of each kind, which LITECANARY_REDIS_URL names."""
    if request.param == "redis":
        yield request.getfixturevalue("redis_url")
        return
    from litecanary_cli.demo.fake_redis import fake_redis

    with fake_redis() as url:
        monkeypatch.setenv("LITECANARY_REDIS_URL", url)
        yield url


@pytest.fixture
def harness(store_url):
    return ControllerHarness(store_url)


@pytest.fixture
def real_harness(redis_url):
    return ControllerHarness(redis_url)


@pytest.fixture
def worker(redis_url):
    """A stand-in worker that keeps reporting."""
    with FakeWorker(redis_url).reporting(0.1) as reporting:
        yield reporting


@pytest.fixture
def receiver():
    with Receiver() as listening:
        yield listening
