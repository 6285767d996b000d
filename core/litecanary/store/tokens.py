"""API tokens, by their hashes."""

from contextlib import suppress

from litecanary.common.serialization import decode_readable, encode
from litecanary.errors import InputError
from litecanary.models.token import Token
from litecanary.store import keys
from litecanary.store.store import Store


def read_token(store: Store, hashed: str) -> Token | None:
    with suppress(InputError):  # one that cannot be read permits nothing
        return store.field(keys.TOKENS, hashed, Token)
    return None


def read_tokens(store: Store) -> dict[str, Token]:
    return decode_readable(store.redis.hash(keys.TOKENS), Token)


def save_token(store: Store, hashed: str, token: Token) -> None:
    store.redis.call("HSET", keys.TOKENS, hashed, encode(token))
