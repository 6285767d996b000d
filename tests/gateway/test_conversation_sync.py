"""When a worker tells the others which version answered."""

from queue import Empty, SimpleQueue

import pytest

from litecanary.models.conversation import Origin
from litecanary_gateway.sync import conversation_sync
from litecanary_gateway.sync.conversation_sync import ConversationSync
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


@pytest.mark.parametrize(("batch_seconds", "is_urgent"), [(3600, True), (0.01, False)])
def test_a_row_is_shared_at_once_or_with_the_next_batch(monkeypatch, batch_seconds, is_urgent):
    monkeypatch.setattr(conversation_sync, "BATCH_SECONDS", batch_seconds)
    store = Store()
    sync = ConversationSync(store, "worker")
    sync.start()
    sync.put(SINGLE, False)
    sync.put(FOLLOW_UP, is_urgent)
    eventually(lambda: store.shared == [SINGLE, FOLLOW_UP])
    sync.close()
