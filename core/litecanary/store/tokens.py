"""API tokens, by their hashes."""

from contextlib import suppress

from litecanary.common.serialization import decode, encode
from litecanary.errors import InputError
from litecanary.models.token import Token
from litecanary.store import keys
from litecanary.store.store import Store


def read_token(store: Store, hashed: str) -> Token | None:
    with suppress(InputError):  # one that cannot be read permits nothing
        return store.field(keys.TOKENS, hashed, Token)
    return None


def read_tokens(store: Store) -> dict[str, Token]:
    found = {}
    for hashed, payload in store.redis.hash(keys.TOKENS).items():
        with suppress(InputError):
            found[hashed] = decode(payload, Token)
    return found


def save_token(store: Store, hashed: str, token: Token) -> None:
    store.redis.call("HSET", keys.TOKENS, hashed, encode(token))
