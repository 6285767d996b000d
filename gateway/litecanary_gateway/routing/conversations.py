"""Tells which conversation a request belongs to, from its messages.

Each message is a node in a tree: the hash of everything up to it. A node at which many requests part ways,
or end, closes a template, such as a few-shot prompt. A conversation is named by its first input after that.
The answers that we gave are remembered too, by their hashes, and tell where a conversation has been.
"""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable
from hashlib import blake2b
from itertools import groupby, pairwise
from math import inf
from typing import TypeVar

from msgspec import Struct
from xxhash import xxh3_64_intdigest

from litecanary.models.conversation import Origin
from litecanary_gateway.protocols import history
from litecanary_gateway.protocols.request import SYSTEM_ROLES, Data, Request

UNITS = 2**63
TEMPLATE_USES = 5  # one conversation gives a node two, and an SDK's retries two more
SINGLE_REQUESTS = 100  # with no follow-up, after which a key is taken to hold no conversations
KEPT = 30_000  # entries in each table
_UNIQUE_ID = 16  # characters; some providers only number their tool calls
_UNIQUE_TEXT = 24  # characters, spaces aside; a label or a number is shorter
_SPACES = b" \t\n\r"  # clients trim and rewrap the answers that they send back

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class Recent(OrderedDict[K, V]):
    """Forgets the entry that was put in longest ago."""

    def put(self, key: K, value: V) -> None:
        self[key] = value
        self.move_to_end(key)
        if len(self) > KEPT:
            self.popitem(last=False)


class Conversation(Struct, gc=False):
    name: int = 0  # 0 for a request that may stand alone
    opening: int = 0  # the name that its follow-ups would have, if this worker has not had the request before
    origin: Origin | None = None  # its latest turn that some worker remembers
    is_follow_up: bool = False  # it holds answers that are no part of a template
    is_bound: bool = False  # only the provider that it began with can read all of its history
    may_go_on: bool = False  # its key may hold conversations, so a first turn counts with what follows
    is_template: bool = False  # all of it, so only its answer can tell it from others
    caller: int = 0
    end: int = 0  # the node of its last message
    last_answer: int = 0  # the key of the last answer in its history

    def answer_key(self, call_id: str, text: str) -> int:
        """How the next turn will show the answer to this one."""
        return _answer_key(self.caller, self.end, call_id, text)


class _Node(Struct, gc=False):
    hash: int  # also the key of its Origin, if it has one
    is_answer: bool = False
    is_bound: bool = False


class Conversations:
    def __init__(self, share: Callable[[Origin, bool], None] = lambda *_: None) -> None:
        """`share` tells the other workers, at once if it is urgent. Only the event loop calls the methods."""
        self._share = share
        self._uses: Recent[int, tuple[int, ...]] = Recent()  # the nodes that followed each; 0 for an end
        # Apart, so that a flood of single requests cannot push conversations out.
        self._origins: tuple[Recent[int, Origin], ...] = (Recent(), Recent())  # by `is_follow_up`
        self._single_requests: Recent[str, float] = Recent()  # by key; -inf once it has had a follow-up
        self._by_text: Recent[int, Origin | None] = Recent()  # None if several conversations got that answer
        self._branches: Recent[int, int] = Recent()  # how many separate histories began with each name

    def recognize(self, request: Request) -> Conversation:
        caller = _chained(0, f"{request.caller}\0{request.user}")
        if isinstance(follows := request.data.get("previous_response_id"), str):
            key = response_key(caller, follows)
            self._single_requests.put(request.caller, -inf)
            return Conversation(
                origin=self._recall(key), is_follow_up=True, is_bound=True, caller=caller, last_answer=key
            )
        turns = request.turns
        # Most requests are a system prompt and one question.
        has_history = len(turns) > 2 or any(map(history.is_answer, turns))
        start = self._last_known_call(turns, caller) if has_history else 0
        nodes = _nodes(turns[start:], caller, _chained(caller, request.session_id), has_begun=start > 0)
        if len(nodes) == 1 and not has_history:
            return self._first_turn(request, caller, nodes[0].hash)
        seen, origin = self._latest_known(nodes)
        if not origin and (origin := self._recall_by_text(turns, caller)):
            seen = max(len(nodes) - 2, 0)
        ended = [] if origin else [node for node in nodes if 0 in self._uses.get(node.hash, ())]
        start = self._after_template(nodes, seen, is_answered=bool(origin) and seen == len(nodes) - 2)
        if origin and seen < start and not (origin.is_bound or nodes[seen].is_bound):
            origin = None  # others share that turn, and nothing ties them to its version
        own = nodes[start:]
        answers = [node for node in own if node.is_answer]
        if origin:
            self._single_requests.put(request.caller, -inf)
        name = next((node.hash for node in own if not node.is_answer), 0)
        if answers and not origin:
            earlier = [node for node in ended if node in own]  # the requests that this one continues
            if self._is_shared(name, is_new=not earlier):
                name = (earlier[0] if earlier else own[-1]).hash
        return Conversation(
            name=name if answers or request.has_tools else 0,
            opening=0 if origin or nodes[-1:] == ended[-1:] else name,
            origin=origin,
            is_follow_up=bool(answers or origin),
            is_bound=bool(origin and origin.is_bound)
            or any(node.is_bound for node in (nodes if origin else own)),
            may_go_on=request.has_tools or self._may_hold_conversations(request.caller),
            is_template=not own,
            caller=caller,
            end=nodes[-1].hash if nodes else 0,
            last_answer=next((node.hash for node in reversed(nodes) if node.is_answer), 0),
        )

    def remember(self, origin: Origin, *, is_urgent: bool) -> None:
        self.learn([origin])
        self._share(origin, is_urgent)

    def learn(self, origins: Iterable[Origin]) -> None:
        for origin in origins:
            self._origins[not origin.is_follow_up].pop(origin.key, None)
            self._origins[origin.is_follow_up].put(origin.key, origin)
            if origin.text_key:
                other = self._by_text.get(origin.text_key, origin)
                self._by_text.put(origin.text_key, origin if other and other.unit == origin.unit else None)

    def _first_turn(self, request: Request, caller: int, question: int) -> Conversation:
        uses, has_tools = self._uses.get(question, ()), request.has_tools
        self._uses.put(question, (*uses, 0)[:TEMPLATE_USES])
        is_template = len(uses) == TEMPLATE_USES
        return Conversation(
            name=question if has_tools and not is_template else 0,
            opening=0 if uses else question,
            may_go_on=has_tools or self._may_hold_conversations(request.caller),
            is_template=is_template,
            caller=caller,
            end=question,
        )

    def _may_hold_conversations(self, key: str) -> bool:
        """Counts one request. A new key is assumed to, or its first conversations could change version."""
        count = self._single_requests.get(key, 0)
        self._single_requests.put(key, count + 1)
        return count < SINGLE_REQUESTS

    def _recall(self, key: int) -> Origin | None:
        return self._origins[True].get(key) or self._origins[False].get(key)

    def _latest_known(self, nodes: list[_Node]) -> tuple[int, Origin | None]:
        """The place and the origin of the last remembered node before the request's own question."""
        first_turns, follow_ups = self._origins
        for at in reversed(range(len(nodes) - 1)):
            if (key := nodes[at].hash) in follow_ups or key in first_turns:
                return at, self._recall(key)
        return -1, None

    def _recall_by_text(self, turns: list[Data], caller: int) -> Origin | None:
        """For an application that sends only the latest turns, or rewrites earlier ones."""
        runs = groupby(reversed(turns), history.is_answer)
        last = next((list(run) for is_answer, run in runs if is_answer), [])
        key = text_key(caller, "".join(map(history.turn_text, reversed(last))))
        origin = self._by_text.get(key)
        # An answer that turns up in many histories has become an example.
        return origin if origin and not self._is_shared(key, is_new=True) else None

    def _last_known_call(self, turns: list[Data], caller: int) -> int:
        """Where the last answer starts if it is a tool call that we remember, or else 0.

        Its id says all that the turns before it would, so an agent's long history need not be read.
        """
        end = next((at for at in reversed(range(len(turns))) if history.is_answer(turns[at])), 0)
        start = next((at + 1 for at in reversed(range(end)) if not history.is_answer(turns[at])), 0)
        call_id = history.first_call_id(turns[start : end + 1])
        return start if len(call_id) >= _UNIQUE_ID and self._recall(_chained(caller, call_id)) else 0

    def _after_template(self, nodes: list[_Node], seen: int, *, is_answered: bool) -> int:
        """Notes this use of the nodes from `seen` on. Returns where the request's own messages start."""
        start = next((at + 1 for at in reversed(range(len(nodes))) if self._is_template(nodes[at])), 0)
        hashes = [node.hash for node in nodes[max(start - 1, seen, 0) :]]
        # A known conversation that repeats a turn is only retrying.
        for node, following in pairwise(hashes if is_answered else [*hashes, 0]):
            uses = self._uses.get(node, ())
            if not (following and following in uses):
                uses = (*uses, following)[:TEMPLATE_USES]
            self._uses.put(node, uses)
        return start

    def _is_shared(self, name: int, *, is_new: bool) -> bool:
        """Whether many histories begin alike and part ways anywhere, as examples picked from a pool do."""
        self._branches.put(name, self._branches.get(name, 0) + is_new)
        return self._branches[name] >= TEMPLATE_USES

    def _is_template(self, node: _Node) -> bool:
        return len(self._uses.get(node.hash, ())) == TEMPLATE_USES


def hash_of(*parts: object) -> int:
    """The same on every worker, and never 0."""
    joined = "\0".join(map(str, parts)).encode(errors="replace")
    return int.from_bytes(blake2b(joined, digest_size=8).digest()) % UNITS or 1


def response_key(caller: int, response_id: str) -> int:
    return _chained(caller, response_id)


def text_key(caller: int, answer: str) -> int:
    """0 for an answer too short to tell a conversation by."""
    is_long = len("".join(answer[: 10 * _UNIQUE_TEXT].split())) >= _UNIQUE_TEXT
    return _chained(caller + 1, answer, _SPACES) if is_long else 0


def _chained(earlier: int, text: str, ignored: bytes = b"") -> int:
    """Like `hash_of`, but quick enough for every message of a long history."""
    encoded = text.encode(errors="replace")
    return xxh3_64_intdigest(encoded.translate(None, ignored) if ignored else encoded, earlier) % UNITS or 1


def _answer_key(caller: int, question: int, call_id: str, text: str) -> int:
    # An id still holds when the application rewrites earlier messages, as when it shortens a long history.
    if len(call_id) >= _UNIQUE_ID:
        return _chained(caller, call_id)
    return _chained(question + 1, call_id or text, _SPACES)


def _nodes(turns: list[Data], caller: int, latest: int, *, has_begun: bool) -> list[_Node]:
    """From the first question on. What comes before it, such as a greeting, is no turn.

    System prompts are left out: applications rewrite them for each turn, with the time or retrieved text.
    """
    nodes = []
    for is_answer, run in groupby(turns, history.is_answer):
        if is_answer:
            call_id, text, is_bound = history.read_answer(list(run))
            latest = _answer_key(caller, latest, call_id, text)
            if has_begun:
                nodes.append(_Node(latest, True, is_bound))
            continue
        for turn in run:
            if turn.get("role") not in SYSTEM_ROLES:
                latest, has_begun = _chained(latest, history.turn_text(turn)), True
                nodes.append(_Node(latest))
    return nodes
