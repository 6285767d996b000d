"""Creating, listing and revoking API tokens, and finding who holds one."""

import re
import secrets
import time
from hashlib import sha256

from msgspec import Struct
from msgspec.structs import replace

from litecanary.errors import InputError, NotFound, Unauthenticated
from litecanary.models.access import Permission, Role
from litecanary.models.actor import Actor
from litecanary.models.command import check_name
from litecanary.models.token import Token
from litecanary.services.use_cases import use_case
from litecanary.store.store import Store
from litecanary.store.tokens import read_token, read_tokens, save_token

PREFIX = "lct_"
MAX_LIFETIME = 10 * 366 * 86_400

# ASCII alone, so that no name can pass for another's.
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.@+:/-]{0,99}")


class CreatedToken(Struct, frozen=True):
    secret: str  # shown this once
    token: Token


@use_case(Permission.ADMINISTER)
def create_token(
    store: Store,
    actor: Actor,
    name: str,
    role: Role,
    aliases: list[str] | None = None,
    expires_at: float | None = None,
) -> CreatedToken:
    """Create a token. Tokens and a Redis user that have one name are one person."""
    now = time.time()
    if not _NAME.fullmatch(name):
        raise InputError(f"{name[:40]!r} cannot name a token: use up to 100 letters, digits and _.@+:/-")
    if name.casefold() == "controller":
        raise InputError("the history keeps the name controller for automatic steps: choose another")
    if aliases == []:
        raise InputError("aliases is empty: name some, or leave it out for a token that reaches all")
    if expires_at is not None and not now < expires_at <= now + MAX_LIFETIME:
        raise InputError("a token's expiry should be in the future, and within ten years")
    secret = PREFIX + secrets.token_hex(32)
    token = Token(
        id=_hash(secret)[:12],
        name=name,
        role=role.value,
        aliases=aliases and sorted({check_name("alias", alias) for alias in aliases}),
        created_by=actor.label,
        created_at=now,
        expires_at=expires_at,
    )
    save_token(store, _hash(secret), token)
    return CreatedToken(secret, token)


@use_case(Permission.ADMINISTER)
def list_tokens(store: Store) -> list[Token]:
    """List every token, oldest first, with those that have expired or were revoked."""
    return sorted(read_tokens(store).values(), key=lambda token: token.created_at)


@use_case(Permission.ADMINISTER)
def revoke_token(store: Store, name: str) -> list[Token]:
    """Revoke the token with this id, or every token with this name."""
    now = time.time()
    return [
        _change(store, hashed, token, revoked_at=token.revoked_at or now)
        for hashed, token in _named(store, name).items()
    ]


@use_case(Permission.ADMINISTER)
def expire_token(store: Store, name: str, expires_at: float) -> list[Token]:
    """Have the token with this id, or every token with this name, expire no later than this."""
    if not 0 < expires_at <= time.time() + MAX_LIFETIME:
        raise InputError("a token's expiry should be after 1970, and within ten years from now")
    return [
        _change(store, hashed, token, expires_at=min(expires_at, token.expires_at or expires_at))
        for hashed, token in _named(store, name).items()
    ]


@use_case(Permission.READ, filters=True)
def whoami(store: Store, actor: Actor) -> Actor:
    """The caller's name, role and aliases."""
    return actor


def authenticate(store: Store, secret: str) -> Actor:
    """Reads Redis every time, so that a revocation holds at once on every controller."""
    if not secret:
        raise Unauthenticated("this needs a token: send `Authorization: Bearer TOKEN`")
    token = read_token(store, _hash(secret))
    if token is None or token.role not in list(Role):
        raise Unauthenticated("the token is not known: an admin makes one with `litecanary token create`")
    if (condition := token.condition(time.time())) != "active":
        raise Unauthenticated(f"{token.name}'s token is {condition}: ask an admin for a new one")
    return Actor(token.name, verified=True, role=Role(token.role), aliases=token.aliases)


def has_limited_token(store: Store) -> bool:
    """Revoked ones count: revoking a team's token must not show it more than before."""
    return any(token.aliases is not None for token in read_tokens(store).values())


def _hash(secret: str) -> str:
    """A token is 256 random bits, so it needs no salt and no slow hash."""
    return sha256(secret.encode()).hexdigest()


def _named(store: Store, name: str) -> dict[str, Token]:
    found = {
        hashed: token
        for hashed, token in read_tokens(store).items()
        if name.casefold() in (token.id, token.name.casefold())
    }
    if not found:
        raise NotFound(f"no token has the name or id {name[:40]!r}: `litecanary token list` shows them")
    return found


def _change(store: Store, hashed: str, token: Token, **changes: float) -> Token:
    changed = replace(token, **changes)
    save_token(store, hashed, changed)
    return changed
