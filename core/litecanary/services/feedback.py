"""Scores in bulk, by whichever ids an application has kept."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from secrets import token_hex

from msgspec import Struct

from litecanary.common.serialization import encode
from litecanary.errors import InputError, TooLarge
from litecanary.models.access import Permission
from litecanary.models.events import Batch, FeedbackRow
from litecanary.models.request_id import PREFIX, read
from litecanary.models.scores import ANSWER_IDS, ID_FIELDS, NotTaken, Score, for_session, scored
from litecanary.services.status import known_state
from litecanary.services.use_cases import use_case
from litecanary.store.gateway import GatewayStore
from litecanary.store.served_ids import KnownId, Match, ServedIds, team_owner
from litecanary.store.store import Store

MAX_SCORES = 10_000  # in one call
BATCH_ROWS = 500


class Receipt(Struct, frozen=True):
    taken: int
    evidence: int  # of those, the ones that count for the live rollout
    not_taken: dict[NotTaken, int]
    positions: dict[NotTaken, list[int]]  # of those scores in the list, from 0
    signals: list[str]  # the names that the alias takes


@use_case(Permission.RELEASE, "feedback")
def submit_scores(store: Store, alias: str, scores: list[Score], team: str | None = None) -> Receipt:
    """Takes scores, oldest first. With `team`, an id is looked up only among that team's requests."""
    from litecanary.config.policy import FEEDBACK_WINDOW

    if len(scores) > MAX_SCORES:
        raise TooLarge(f"{len(scores):,} scores are more than the limit of {MAX_SCORES:,} in one call")
    state, gateway, now = known_state(store, alias), GatewayStore(store.redis), time.time()
    secret = gateway.required_secret()
    signals = list(state.gateway_policy().user_signals)
    wanted = list({known for score in scores for known in _ids(alias, score)})
    found = ServedIds(store.redis, secret).find(wanted, team_owner(team or ""))
    matches = {
        known: one for known, one in zip(wanted, found, strict=True) if one and (one.is_own or not team)
    }

    rows: dict[tuple[str, str], tuple[int, FeedbackRow]] = {}
    positions: dict[NotTaken, list[int]] = {}
    for position, score in enumerate(scores):
        row = _row(alias, score, matches, secret) if score.name in signals else NotTaken.UNKNOWN_NAME
        if isinstance(row, NotTaken) or now - row.started > FEEDBACK_WINDOW:
            positions.setdefault(row if isinstance(row, NotTaken) else NotTaken.TOO_OLD, []).append(position)
            continue
        if earlier := rows.get((row.request_id, row.name)):
            positions.setdefault(NotTaken.REPLACED, []).append(earlier[0])
        rows[row.request_id, row.name] = position, row

    taken, sender = [row for _, row in rows.values()], f"scores-{token_hex(8)}"
    for number, start in enumerate(range(0, len(taken), BATCH_ROWS), 1):
        batch = Batch(worker=sender, number=number, sent_at=now, feedback=taken[start : start + BATCH_ROWS])
        gateway.append(encode(batch))
    evidence = Counter(row.rollout for row in taken)[state.live.id] if state.live else 0
    return Receipt(len(taken), evidence, {why: len(at) for why, at in positions.items()}, positions, signals)


def _ids(alias: str, score: Score) -> Iterator[KnownId]:
    """The narrowest first."""
    yield from (KnownId(alias, text) for field in ANSWER_IDS if (text := getattr(score, field)))
    # LiteLLM may file a whole session as one trace. One answer's score never goes to a session.
    if not (score.request_id or score.response_id or score.call_id) and (
        text := score.trace_id or score.session_id
    ):
        yield KnownId(alias, text, is_session=True)


def _row(alias: str, score: Score, matches: dict[KnownId, Match], secret: bytes) -> FeedbackRow | NotTaken:
    if not any(getattr(score, field) for field in ID_FIELDS):
        return NotTaken.NO_ID
    if not (isinstance(score.score, int | float) and 0 <= score.score <= 1):
        return NotTaken.BAD_SCORE
    for known in _ids(alias, score):
        match = matches.get(known)
        if match and match.is_shared and not match.is_own:
            return NotTaken.SHARED_ID
        if match or known.text.startswith(PREFIX):
            request_id = match.request_id if match else known.text
            with suppress(InputError):
                if (claims := read(request_id, secret)).alias == alias:
                    claims = for_session(claims) if known.is_session else claims
                    return scored(claims, request_id, score.name, float(score.score))
    return NotTaken.UNKNOWN_ID
