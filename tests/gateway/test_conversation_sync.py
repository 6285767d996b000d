"""When a worker tells the others which version answered."""

from queue import Empty, SimpleQueue

import pytest

from litecanary.models.conversation import Origin
from litecanary_gateway.sync import conversation_sync
from litecanary_gateway.sync.conversation_sync import SINGLE_REQUESTS, ConversationSync
from tests.support.servers import eventually

SINGLE = Origin(1, "support", "support", "rollout")
FOLLOW_UP = Origin(2, "support", "support", "rollout", is_follow_up=True)


class Store:
    def __init__(self):
        self.shared, self.from_others = [], SimpleQueue()

    def share_origins(self, worker, origins):
        self.shared += origins

    def origins(self, worker, position, wait):
        try:
            return [self.from_others.get(timeout=wait)], position
        except Empty:
            return [], position


@pytest.fixture
def past_its_first_requests(monkeypatch):
    monkeypatch.setattr(conversation_sync, "BATCH_SECONDS", 3600)
    store = Store()
    sync = ConversationSync(store, "worker")
    sync.start()
    for _ in range(SINGLE_REQUESTS):
        sync.put(SINGLE)
    eventually(lambda: len(store.shared) == SINGLE_REQUESTS)
    store.shared.clear()
    yield sync, store
    sync.close()


def test_once_a_rollout_has_a_follow_up_every_turn_is_shared_at_once(past_its_first_requests):
    sync, store = past_its_first_requests
    sync.put(FOLLOW_UP)
    eventually(lambda: store.shared == [FOLLOW_UP])
    sync.put(SINGLE)
    eventually(lambda: store.shared == [FOLLOW_UP, SINGLE])


def test_a_follow_up_on_another_worker_counts_too(past_its_first_requests):
    sync, store = past_its_first_requests
    store.from_others.put(FOLLOW_UP)
    eventually(lambda: list(sync.received()))
    sync.put(SINGLE)
    eventually(lambda: store.shared == [SINGLE])


def test_single_requests_are_still_shared_in_batches(monkeypatch):
    monkeypatch.setattr(conversation_sync, "SINGLE_REQUESTS", 0)
    monkeypatch.setattr(conversation_sync, "BATCH_SECONDS", 0.01)
    store = Store()
    sync = ConversationSync(store, "worker")
    sync.start()
    sync.put(SINGLE)
    eventually(lambda: store.shared == [SINGLE])
    sync.close()
