"""Grants: a signed, short-lived permission to name some versions of one alias at the gateway."""

import hmac
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Iterable

import msgspec

from litecanary.errors import Forbidden

GRANT_HEADER = "x-litecanary-grant"
# On a judge's call: an alias and versions of it, percent-encoded and with commas between them.
GUARDRAILS_HEADER = "x-litecanary-guardrails-of"
GRANT_SECONDS = 600


class Grant(msgspec.Struct, frozen=True):
    alias: str
    versions: list[str]
    judge: str | None  # a model_name, which may be named as a version of itself
    by: str
    expires_at: float

    def covers(self, alias: str, version: str) -> bool:
        return (alias == self.alias and version in self.versions) or alias == version == self.judge

    def sign(self, secret: bytes) -> str:
        content = urlsafe_b64encode(msgspec.json.encode(self)).decode()
        return f"{content}.{_signature(content, secret)}"

    @classmethod
    def verify(cls, signed: str, secrets: Iterable[bytes], now: float) -> "Grant":
        content, _, signature = signed.partition(".")
        if not signed.isascii() or not any(
            hmac.compare_digest(signature, _signature(content, secret)) for secret in secrets
        ):
            raise Forbidden("the grant is altered, or from a controller on another Redis")
        grant = msgspec.json.decode(urlsafe_b64decode(content), type=cls)
        if grant.expires_at <= now:
            raise Forbidden("the grant has expired: check this gateway's clock")
        return grant


def _signature(content: str, secret: bytes) -> str:
    return hmac.new(secret, f"grant:{content}".encode(), "sha256").hexdigest()
