from litecanary.common.serialization import decode
from litecanary.errors import StoreError
from litecanary.models.events import Batch, OutcomeRow
from litecanary_gateway.sync.outbox import Outbox

ROW = OutcomeRow("support", "v2", "first", 1, 0.05, True, 1.0, "", 0.5)


class FlakyRedis:
    def __init__(self):
        self.batches, self.is_down, self.loses_replies = [], False, False

    def append(self, payload):
        if not self.is_down:
            self.batches.append(decode(payload, Batch))
        if self.is_down or self.loses_replies:
            raise StoreError("Redis: timed out")


def test_a_full_buffer_drops_its_oldest_batches_and_the_numbers_show_it():
    redis = FlakyRedis()
    outbox = Outbox("worker", redis.append, max_bytes=2000)
    redis.is_down = True
    for _ in range(100):
        outbox.put(ROW)
        assert not outbox.flush()
    redis.is_down = False

    assert outbox.flush()
    assert 80 < outbox.dropped < 100
    assert [batch.number for batch in redis.batches] == list(range(outbox.dropped + 1, 101))


def test_a_write_whose_reply_was_lost_is_sent_again_as_it_was():
    redis = FlakyRedis()
    outbox = Outbox("worker", redis.append)
    for redis.loses_replies in (True, False):
        outbox.put(ROW)
        outbox.flush()

    assert [batch.number for batch in redis.batches] == [1, 1, 2]
    assert redis.batches[0] == redis.batches[1]


def test_closing_sends_what_is_left():
    redis = FlakyRedis()
    outbox = Outbox("worker", redis.append)
    outbox.start()
    for _ in range(1200):
        outbox.put(ROW)
    outbox.close(timeout=10)

    assert sum(len(batch.outcomes) for batch in redis.batches) == 1200
