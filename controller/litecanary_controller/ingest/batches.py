"""Opens the gateways' batches: each counts once, and a gap in the numbers shows a loss."""

from dataclasses import dataclass, field

import structlog

from litecanary.common.durations import HOUR
from litecanary.common.serialization import decode
from litecanary.errors import InputError
from litecanary.models.events import Batch, CallRow, FeedbackRow, PairRow
from litecanary.store.connection import Entry
from litecanary.store.cursor import Sender
from litecanary_controller.ingest.outcomes import OutcomePacker

MAX_SENDERS = 10_000

log = structlog.get_logger()


@dataclass
class Delivery:
    outcomes: OutcomePacker = field(default_factory=OutcomePacker)
    feedback: list[FeedbackRow] = field(default_factory=list)
    pairs: list[PairRow] = field(default_factory=list)
    calls: list[CallRow] = field(default_factory=list)
    losses: list[tuple[float, float]] = field(default_factory=list)  # when the missing batches were sent
    lost_batches: int = 0
    unreadable: int = 0


def open_batches(entries: list[Entry], senders: dict[str, Sender], heartbeat_at: float) -> Delivery:
    """Moves `senders` on. `heartbeat_at` bounds a loss from a worker that has sent nothing before."""
    delivery = Delivery()
    for entry in entries:
        try:
            batch = decode(entry.fields.get(b"batch", b""), Batch)
        except InputError as error:
            delivery.unreadable += 1
            log.warning("skipped an entry of the outcomes stream", entry=entry.id, cause=str(error))
            continue
        sender = senders.get(batch.worker) or senders.setdefault(batch.worker, Sender(0, heartbeat_at))
        if batch.number <= sender.number:
            continue
        if batch.number > sender.number + 1:
            delivery.lost_batches += batch.number - sender.number - 1
            delivery.losses.append((min(sender.sent_at, batch.sent_at), batch.sent_at))
        sender.number, sender.sent_at = batch.number, batch.sent_at
        delivery.outcomes.add(batch.outcomes)
        delivery.feedback += batch.feedback
        delivery.pairs += batch.pairs
        delivery.calls += batch.calls
    return delivery


def forget_senders(senders: dict[str, Sender], alive: set[str], now: float) -> None:
    """Forgets workers that have been gone for an hour, and the oldest of any beyond the cap."""
    gone = sorted((sender.sent_at, name) for name, sender in senders.items() if name not in alive)
    for sent_at, name in gone:
        if sent_at < now - HOUR or len(senders) > MAX_SENDERS:
            del senders[name]
