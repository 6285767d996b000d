"""An API token, as it is stored and listed. The token itself is kept nowhere."""

from litecanary.common.serialization import Stored


class Token(Stored, kw_only=True):
    id: str  # the start of its hash
    name: str
    role: str  # a Role; stored as text, so that one from a later release can be listed
    aliases: list[str] | None  # None stands for all
    created_by: str
    created_at: float
    expires_at: float | None = None
    revoked_at: float | None = None

    def condition(self, now: float) -> str:
        if self.revoked_at is not None:
            return "revoked"
        return "expired" if self.expires_at is not None and self.expires_at <= now else "active"
