"""Groups requests by conversation, and puts the conversations in a random order that a rerun finds again."""

from collections import defaultdict
from collections.abc import Container, Sequence
from hashlib import blake2b

import msgspec

from litecanary.grading.judge import text_of
from litecanary_gate.comparison.requests import PastRequest

MAX_PER_CLUSTER = 5  # a conversation is one observation, so more of its requests would add little


def reading_order(
    requests: Sequence[PastRequest], earlier: Sequence[Sequence[str]] = (), asked: Container[str] = ()
) -> list[list[PastRequest]]:
    """What was `asked` already stays first, in the `earlier` order. The rest go by their content's hash."""
    places = {key: place for place, keys in enumerate(earlier) for key in keys if key in asked}

    def rank(request: PastRequest) -> tuple[int, bytes]:
        return places.get(request.key, len(earlier)), _hash(request.key.encode())

    clusters = [sorted(cluster, key=rank)[:MAX_PER_CLUSTER] for cluster in _conversations(requests)]
    # Not by the lowest of its requests' hashes, which would put long conversations first.
    return sorted(clusters, key=lambda cluster: (rank(cluster[0])[0], _hash(rank(cluster[0])[1])))


def _conversations(requests: Sequence[PastRequest]) -> list[list[PastRequest]]:
    """Requests of one session, or of which one has another's messages as its history."""
    sessions: dict[object, list[PastRequest]] = defaultdict(list)
    for request in requests:
        sessions[request.session or (request.key,)].append(request)
    # A session may be only part of a conversation: LiteLLM makes one up for each request that has none,
    # and the gateway knows a chat only from its second request on.
    parts = [(sorted(map(_prefixes, part), key=len), part) for part in sessions.values()]
    clusters: list[list[PastRequest]] = []
    # Each part is continued once at most, so that all who open with "Hi" are not one conversation.
    ends: dict[bytes, list[list[PastRequest]]] = defaultdict(list)
    for prefixes, part in sorted(parts, key=lambda one: len(one[0][0])):
        history = prefixes[0][:-1]
        continued = next((ends[prefix] for prefix in reversed(history) if ends.get(prefix)), None)
        cluster = continued.pop() if continued else []
        if not cluster:
            clusters.append(cluster)
        cluster.extend(part)
        ends[prefixes[-1][-1]].append(cluster)
    return clusters


def _prefixes(request: PastRequest) -> list[bytes]:
    """A hash of the messages up to each one."""
    hashes = [b""]
    for message in request.conversation():
        hashes.append(_hash(hashes[-1] + msgspec.json.encode((message.get("role"), text_of(message)))))
    return hashes[1:]


def _hash(content: bytes) -> bytes:
    return blake2b(content, digest_size=12).digest()
