import threading

import pytest

from tests.cli.run import controller_thread
from tests.rig import FakeWorker


@pytest.fixture
def worker(redis_url):
    """A stand-in worker that keeps reporting."""
    worker, done = FakeWorker(redis_url), threading.Event()

    def keep_reporting():
        while not done.wait(0.1):
            worker.report()

    thread = threading.Thread(target=keep_reporting)
    thread.start()
    yield worker
    done.set()
    thread.join()


@pytest.fixture
def controller(redis_url):
    with controller_thread(redis_url) as running:
        yield running
