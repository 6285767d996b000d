"""Request ids: signed tokens, so that feedback and tracing need no row for each request."""

import hmac
from base64 import urlsafe_b64decode, urlsafe_b64encode
from functools import partial
from hashlib import blake2s, sha256
from random import Random

import msgspec

from litecanary.errors import InputError

PREFIX = "lc1_"  # holds the format number, and keeps an id from looking like a command-line option
MAX_LENGTH = 2048
_SIGNATURE_BYTES = 12

_nonce = partial(Random().getrandbits, 32)  # it only keeps ids apart; the signature keeps them unguessable


class RequestClaims(msgspec.Struct, array_like=True, kw_only=True, gc=False):
    """What a request id says."""

    alias: str
    rollout: str  # the alias's live rollout at the time, if any
    version: str  # the one that answered
    candidate: bool
    weight: float
    started: float
    unit: int = 0  # the session's salted hash; 0 without a session
    slice: str = ""
    evidence: bool = True  # false if the request was not randomised, or the baseline rescued it
    nonce: int = msgspec.field(default_factory=_nonce)
    excluded: bool = False  # the audience excludes its caller


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(RequestClaims).decode


def mint(served: RequestClaims, secret: bytes) -> str:
    return _sign(_encode(served), secret)


def read(token: str, secret: bytes) -> RequestClaims:
    if len(token) > MAX_LENGTH or not token.isascii() or not token.startswith(PREFIX):
        raise InputError(f"not a request id: x-litecanary-request-id starts with {PREFIX}")
    try:
        content = urlsafe_b64decode(token.removeprefix(PREFIX) + "==")[:-_SIGNATURE_BYTES]
    except ValueError:
        content = b""
    # Whole tokens are compared: base64 has several spellings of the same bytes, and each would count as new.
    if not hmac.compare_digest(token, _sign(content, secret)):
        raise InputError("the request id is cut short, altered, or from a gateway on another Redis")
    return _decode(content)


def _sign(content: bytes, secret: bytes) -> str:
    key = secret if len(secret) <= blake2s.MAX_KEY_SIZE else sha256(secret).digest()
    signature = blake2s(content, key=key, digest_size=_SIGNATURE_BYTES).digest()
    return PREFIX + urlsafe_b64encode(content + signature).decode().rstrip("=")
